"""`tagstream download`"""

from pathlib import Path

import click

from tagstream.cli.printing import print_table


@click.command("download")
@click.argument("name", required=False)
@click.option(
    "--cache",
    type=click.Path(file_okay=False, path_type=Path),
    help="Folder to keep it in.  [default: the user's cache]",
)
@click.option(
    "--mirror", metavar="URL", help="A server with the publisher's paths, to use instead."
)
def command(name: str | None, cache: Path | None, mirror: str | None) -> None:
    """Fetch the public dataset NAME and print its path. Without NAME, list the datasets.

    The archive is read as it is: tagstream run "$(tagstream download ml-latest-small)"
    """
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

    from tagstream.replay.files.download import CATALOGUE, download

    if name is None:
        rows = [(key, f"{entry.host}/{entry.path}") for key, entry in CATALOGUE.items()]
        print_table(["Name", "Address"], rows, text_columns=2)
        return
    console = Console(stderr=True)
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        path = download(name, cache, mirror, lambda n, of: bar.update(task, completed=n, total=of))
    click.echo(path)
