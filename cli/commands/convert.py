"""`tagstream convert`"""

from pathlib import Path

import click

from tagstream.cli.options.group import seed_option
from tagstream.cli.options.reading import Reading, reading_options
from tagstream.cli.printing import notice


@click.command("convert")
@click.argument("file")
@click.argument("output")
@click.option(
    "--to",
    type=click.Choice(["jsonl", "parquet", "tagrec"]),
    help="The format to write, if OUTPUT does not end in .jsonl, .parquet or .txt (TagRec).",
)
@seed_option
@reading_options
def command(file: str, output: str, to: str | None, seed: int, reading: Reading) -> None:
    """Write the posts of FILE to OUTPUT, cleaned and in stream order.

    OUTPUT is compressed if it ends in .gz, .bz2 or .xz; - is standard output.
    """
    from tagstream.replay.files.writer import format_for, write

    to = format_for(output, to)
    if reading.save_bad and reading.save_bad.resolve() == Path(output).resolve():
        raise click.UsageError("--save-bad must name another file than OUTPUT.")
    dataset = reading.open(file, seed=seed)
    count = write(dataset, output, to)
    notice(f"Posts written to {'standard output' if output == '-' else output}: {count:,}")
    for caveat in dataset.caveats:
        notice(caveat)
