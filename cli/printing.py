"""Results go to standard output, notices to standard error. Users' text is never markup."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout

import click
import orjson


def notice(message: str) -> None:
    logging.getLogger("tagstream").info(message)


def aside() -> AbstractContextManager[object]:
    """Keep what is printed meanwhile, as by a user's model, out of the results."""
    return redirect_stdout(sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int | None], None]]:
    """A function that shows how many of a total are done, if standard error is a terminal."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def print_json(value: object) -> None:
    click.echo(orjson.dumps(value, repr, orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1
) -> None:
    """Align text to the left and figures to the right. Nothing is ever cut to fit."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, title in enumerate(header):
        table.add_column(title, justify="left" if position < text_columns else "right")
    for row in rows:
        table.add_row(*(_printable(cell) for cell in row))
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]
