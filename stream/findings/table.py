"""A table of figures, written as CSV, Markdown or LaTeX so that names stay text."""

import csv
import html
import io
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from tagstream.posts.errors import InputError

SUFFIXES = {"csv": ".csv", "markdown": ".md", "latex": ".tex"}

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])")
_LIGATURE = re.compile(r"([-',])(?=\1)")
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "{}$&#_%"}
    | {mark: f"{{{mark}}}" for mark in "[*"}  # after a row's end, they would be arguments
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
    }
)


@dataclass(frozen=True)
class Column:
    title: str
    spell: Callable[[Any], str] | None = None
    """How a number is shown. A column without this holds text."""

    best: Callable[[list[Any]], Any] | None = None
    """`max` or `min`, if the best of its figures is set in bold."""


def figure_column(title: str, best: Callable[[list[Any]], Any] | None = None) -> Column:
    return Column(title, "{:.4f}".format, best)


def count_column(title: str) -> Column:
    return Column(title, "{:,}".format)


@dataclass(frozen=True)
class Table:
    """Columns of text come first. A figure that does not exist is `None`."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    notes: Sequence[str] = ()

    shown: int | None = None
    """How many rows are shown, if CSV alone is to have all of them."""

    quotes_posts: bool = False
    """Whether it holds users' posts, which a report leaves out unless it is told."""

    unranked: Collection[int] = ()
    """The rows that are never set in bold."""

    def __post_init__(self) -> None:
        note = f"These are {self.shown} of {len(self.rows):,} rows. CSV and --json have all."
        if self.shown and len(self.rows) > self.shown and note not in self.notes:
            object.__setattr__(self, "notes", [*self.notes, note])

    @property
    def header(self) -> list[str]:
        return [column.title for column in self.columns]

    @property
    def text_columns(self) -> int:
        return sum(column.spell is None for column in self.columns)

    def records(self) -> list[dict[str, Any]]:
        """A dict for each row, as `pandas.DataFrame` takes them."""
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    def spelled(self, escape: Callable[[str], str] = str, bold: str = "%s") -> list[list[str]]:
        """The cells as they are shown."""
        rows = [
            [self._cell(*cell, escape) for cell in enumerate(row)]
            for row in self.rows[: self.shown]
        ]
        ranked = [number for number in range(len(rows)) if number not in self.unranked]
        for place, column in enumerate(self.columns):
            figures = [self.rows[n][place] for n in ranked if self.rows[n][place] is not None]
            if column.best and any(figures):
                best = self._cell(place, column.best(figures), escape)
                for row in (rows[n] for n in ranked if rows[n][place] == best):
                    row[place] = bold % best
        return rows

    def _cell(self, place: int, value: Any, escape: Callable[[str], str]) -> str:
        spell = self.columns[place].spell
        return escape(value) if spell is None else "-" if value is None else spell(value)

    def csv(self) -> str:
        """Figures in full. Text that a spreadsheet would compute gets an apostrophe before it."""
        text = io.StringIO()
        csv.writer(text).writerows(map(_inert, row) for row in [self.header, *self.rows])
        return text.getvalue()

    def markdown(self) -> str:
        rule = ["---:" if column.spell else "---" for column in self.columns]
        rows = [map(_markdown, self.header), rule, *self.spelled(_markdown, "**%s**")]
        body = "\n".join(f"| {' | '.join(row)} |" for row in rows)
        title = f"**{_markdown(self.title.strip())}**"
        return "\n\n".join([title, body, *map(_markdown, self.notes)]) + "\n"

    def html(self) -> str:
        header = "".join(f"<th>{html.escape(title)}</th>" for title in self.header)
        rows = ("</td><td>".join(row) for row in self.spelled(html.escape, "<b>%s</b>"))
        body = "".join(f"<tr><td>{row}</td></tr>" for row in rows)
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        caption = f"<caption>{html.escape(self.title)}</caption>"
        return (
            f"<table>{caption}<thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>{notes}"
        )

    _repr_html_ = html

    def latex(self) -> str:
        """A `table` environment that needs no package."""
        rows = [map(_latex, self.header), *self.spelled(_latex, r"\textbf{%s}")]
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        alignment = "".join("r" if column.spell else "l" for column in self.columns)
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_latex(' '.join([f'{self.title}.', *self.notes]))}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(r"\hline", header, r"\hline", *body, r"\hline"),
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def save(
        self, stem: Path, formats: Iterable[str] = SUFFIXES, inputs: Sequence[os.stat_result] = ()
    ) -> None:
        """Write `stem.csv`, `stem.md` and `stem.tex`, but never over one of `inputs`."""
        from tagstream.replay.files.output import replacing  # brings in DuckDB

        for name in formats:
            with replacing(stem.with_name(stem.name + SUFFIXES[name]), inputs) as file:
                file.write(getattr(self, name)().encode())


def make_folder(folder: Path | None) -> None:
    """Find out before a long run whether its tables can be written."""
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None


def save_tables(
    tables: Mapping[str, Table], folder: Path, inputs: Sequence[os.stat_result]
) -> None:
    for name, table in tables.items():
        table.save(folder / name, inputs=inputs)


def visible(text: str) -> str:
    """The text on one line, with its control characters spelled out."""
    return "".join(mark if mark.isprintable() else repr(mark)[1:-1] for mark in text)


def _inert(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", visible(text))


def _latex(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", visible(text).translate(_LATEX))
