"""`tagstream replay`"""

from typing import Any

import click

from tagstream.cli.flags import Printing, takes
from tagstream.cli.lifetime import INTERRUPTED
from tagstream.cli.printing import notice, print_json
from tagstream.replay.spec import ReplaySpec


@takes(ReplaySpec, Printing, arguments=["file"], main=["kafka", "topic", "rate", "speed"])
def command(spec: ReplaySpec, printing: Printing) -> None:
    """Send FILE's posts to a Kafka topic in time order, for `tagstream evaluate` or anyone else.

    \b
    Examples:
      tagstream replay posts.csv --kafka 127.0.0.1:9092 --topic posts --rate 5000
      tagstream replay posts.csv --kafka 127.0.0.1:9092 --topic live --speed 1 --shift-to-now
    """
    from tagstream.replay.api import send_spec

    def show(outcome: dict[str, Any]) -> None:
        posts = f"{outcome['sent']:,} {'synthetic posts' if outcome['synthetic'] else 'posts'}"
        click.echo(f"Sent {posts} to topic {outcome['topic']}; all were acknowledged.")

    outcome = send_spec(spec, show=print_json if printing.as_json else show)
    if not (outcome["finished"] or spec.pace.loop):
        notice("The replay was interrupted; --resume goes on with it.")
        raise click.exceptions.Exit(INTERRUPTED)
