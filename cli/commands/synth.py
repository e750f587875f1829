"""`tagstream synth`"""

from typing import Any

import click

from tagstream.cli.options.group import DURATION, seed_option
from tagstream.cli.printing import notice


@click.command("synth")
@click.argument("out", default="-")
@click.option("--posts", default=100_000, metavar="N", help="How many posts.")
@click.option("--users", type=int, metavar="N", help="Users; by default one for 80 posts.")
@click.option("--tags", type=int, metavar="N", help="Tags; by default one for 20 posts.")
@click.option(
    "--resources", type=int, metavar="N", help="Shared resources; by default one for 10 posts."
)
@click.option("--shared", default=0.4, help="The share of posts that are on a shared resource.")
@click.option("--words", default=7, metavar="N", help="Words in a title.")
@click.option("--days", default=1000.0, help="About how long the stream lasts.")
@click.option("--resolution", type=DURATION, default="1s", help="Of times; 1d gives long ties.")
@seed_option
def command(out: str, **shape: Any) -> None:
    """Write seeded synthetic posts to OUT: JSON Lines, gzip or Parquet by its name, or - ."""
    from tagstream import replay

    source = replay.Synthetic(**shape)
    replay.write(source, out)
    notice(f"Wrote {source.posts:,} synthetic posts (seed {source.seed}).")
