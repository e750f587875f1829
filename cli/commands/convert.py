"""`tagstream convert`"""

from dataclasses import dataclass
from pathlib import Path

from tagstream.cli.flags import MAIN, takes
from tagstream.cli.printing import notice
from tagstream.posts.errors import InputError
from tagstream.posts.options import one_of, option, path
from tagstream.replay.spec import DataSpec


@dataclass(frozen=True)
class ConvertSpec(DataSpec):
    heading = MAIN

    output: Path | None = option(None, path("OUTPUT"), "Where the posts are written.")
    to: str | None = option(
        None,
        one_of("jsonl", "parquet", "tagrec"),
        "The format to write, if OUTPUT does not end in .jsonl, .parquet or .txt (TagRec).",
    )


@takes(ConvertSpec, arguments=["file", "output"])
def command(spec: ConvertSpec) -> None:
    """Write the posts of FILE to OUTPUT, cleaned and in stream order.

    OUTPUT is compressed if it ends in .gz, .bz2 or .xz; - is standard output.
    """
    from tagstream.replay.api import open_posts
    from tagstream.replay.files.writer import format_for, write

    if spec.output is None:
        raise InputError("name a FILE of posts and an OUTPUT")
    spec.refuse("is not for `convert`: OUTPUT would not say to withhold the tags", "settle")
    output = str(spec.output)
    to = format_for(output, spec.to)
    dataset = open_posts(spec)
    count = write(dataset, output, to)
    notice(f"Posts written to {'standard output' if output == '-' else output}: {count:,}")
    for caveat in dataset.caveats:
        notice(caveat)
