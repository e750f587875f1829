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
_RULES = ("top", "mid", "bottom")
_LATEX_MARKS = str.maketrans(
    {"±": r"$\pm$", "*": "$^{*}$", "†": r"$^{\dagger}$", "‡": r"$^{\ddagger}$"}
)
_BEYOND_PDFLATEX = re.compile(r"[^ -~µ±†‡–—’“”…À-ÏÑ-Ýß-ïñ-ýÿĆćČčĚěŁłŃńŐőŘřŚśŠšŰűŹ-ž]+")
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

    unranked: Collection[tuple[int, int]] = ()
    """The rows and columns of the cells that are never set in bold."""

    booktabs: bool = False
    """Whether its LaTeX uses the rules of that package."""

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

    def spelled(
        self, escape: Callable[[str], str] = str, bold: str = "%s", marks: Mapping[int, str] = {}
    ) -> list[list[str]]:
        """The cells as they are shown. `escape` is for text, and `marks` for figures."""
        rows, columns = self.rows[: self.shown], []
        for place, column in enumerate(self.columns):
            values = [row[place] for row in rows]
            if not (spell := column.spell):
                columns.append(list(map(escape, values)))
                continue
            cells = ["-" if value is None else spell(value).translate(marks) for value in values]
            ranked = {n: v for n, v in enumerate(values) if (n, place) not in self.unranked}
            figures = {n: float(value) for n, value in ranked.items() if value is not None}
            if column.best and any(figures.values()):
                best = spell(column.best(list(figures.values())))
                for number in (n for n, figure in figures.items() if spell(figure) == best):
                    cells[number] = bold % cells[number]
            columns.append(cells)
        return list(map(list, zip(*columns, strict=True)))

    def csv(self) -> str:
        """Figures in full. Text that a spreadsheet would compute gets an apostrophe before it."""
        text = io.StringIO()
        csv.writer(text).writerows(map(_inert, row) for row in [self.header, *self.rows])
        return text.getvalue()

    def markdown(self) -> str:
        rule = ["---:" if column.spell else "---" for column in self.columns]
        rows = [
            map(_markdown, self.header),
            rule,
            *self.spelled(_markdown, "**%s**", {ord("*"): r"\*"}),
        ]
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
        """A `table` environment that needs no package, unless it is set with `booktabs`."""
        rows = [
            map(latex_text, self.header),
            *self.spelled(latex_text, r"\textbf{%s}", _LATEX_MARKS),
        ]
        top, middle, bottom = (rf"\{n}rule" if self.booktabs else r"\hline" for n in _RULES)
        header, *body = (" & ".join(row) + r" \\" for row in rows)
        alignment = "".join("r" if column.spell else "l" for column in self.columns)
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{latex_text(' '.join([f'{self.title}.', *self.notes]))}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
            *(top, header, middle, *body, bottom),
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


def latex_text(text: str) -> str:
    """Characters that would stop pdfLaTeX are code points there, and stay in XeLaTeX."""

    def guarded(found: re.Match[str]) -> str:
        points = "".join(f"(U+{ord(mark):04X})" for mark in found[0])
        return rf"\ifdefined\Umathcode {found[0]}\else {points}\fi{{}}"

    escaped = _LIGATURE.sub(r"\1{}", visible(text).translate(_LATEX))
    return _BEYOND_PDFLATEX.sub(guarded, escaped)
