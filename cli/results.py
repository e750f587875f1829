"""Printing what an evaluation found."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import click

from tagstream.cli.printing import aside, notice, print_json, print_table
from tagstream.stream.findings.table import Table, visible

if TYPE_CHECKING:
    from tagstream.stream.result import Result


def print_result(result: "Result", as_json: bool, style: str = "text") -> None:
    from tagstream.stream.findings.summary import tables  # brings in Numba

    if as_json:
        print_json(result.to_dict())
    else:
        print_tables(tables(result).values(), style)


def print_tables(found: Iterable[Table], style: str = "text") -> None:
    """As `text`, `markdown` or `latex`. A `csv` holds the first table, and the rest is a notice."""
    first, *others = found
    if style == "csv":
        click.echo(first.csv().encode(), nl=False)
        for line in (first.title, *first.notes):
            notice(visible(line))
        with aside():
            for table in others:
                _print_text(table, "\n")
    elif style == "text":
        _print_text(first)
        for before, table in pairwise([first, *others]):
            _print_text(replace(table, notes=()) if table.notes == before.notes else table, "\n")
    else:
        click.echo("\n".join(getattr(table, style)() for table in (first, *others)), nl=False)


def _print_text(table: Table, before: str = "") -> None:
    click.echo(f"{before}{visible(table.title)}\n")
    print_table(list(map(visible, table.header)), table.spelled(), table.text_columns)
    if table.notes:
        click.echo("\n" + "\n".join(map(visible, table.notes)))
