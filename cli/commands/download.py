"""`tagstream download`"""

from dataclasses import dataclass
from pathlib import Path

import click

from tagstream.cli.flags import MAIN, takes
from tagstream.cli.printing import print_table, progress_bar
from tagstream.posts.options import NAME, Options, option, path, text


@dataclass(frozen=True)
class Download(Options):
    heading = MAIN

    name: str | None = option(None, NAME, "The dataset.")
    cache: Path | None = option(
        None, path("DIR"), "Folder to keep it in.  [default: the user's cache]"
    )
    mirror: str | None = option(
        None, text("URL"), "A server with the publisher's paths, to use instead."
    )


@takes(Download, arguments=["name"])
def command(options: Download) -> None:
    """Fetch the public dataset NAME and print its path. Without NAME, list the datasets.

    The archive is read as it is: tagstream run "$(tagstream download ml-latest-small)"
    """
    from tagstream.replay.files.download import CATALOGUE, download

    if options.name is None:
        rows = [(key, f"{entry.host}/{entry.path}") for key, entry in CATALOGUE.items()]
        print_table(["Name", "Address"], rows, text_columns=2)
        return
    with progress_bar() as progress:
        file = download(options.name, options.cache, options.mirror, progress)
    click.echo(file)
