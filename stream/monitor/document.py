"""A report of any tables and line charts, such as a load test's or a study's."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from os import PathLike
from pathlib import Path
from typing import Literal

from tagstream.stream.findings.table import Table
from tagstream.stream.monitor import page

Unit = Literal["number", "count", "duration", "date", "percentile"]
"""Durations are in seconds, and dates in Unix time. Percentiles, below 100, spread out the tail."""


@dataclass(frozen=True)
class Line:
    """A `y` of `None` or NaN breaks the line."""

    label: str
    x: Sequence[float]
    y: Sequence[float | None]


@dataclass(frozen=True)
class LineChart:
    title: str
    lines: Sequence[Line]
    x_unit: Unit = "number"
    y_unit: Unit = "number"
    log_y: bool = False
    note: str = ""
    """Says what the axes are."""


def write_report(
    path: str | PathLike[str],
    title: str,
    parts: Iterable[Table | LineChart],
    verdict: str = "",
    record: Mapping[str, str | None] | None = None,
) -> None:
    """Write one self-contained HTML file: the verdict, the parts in order, and the record.

    `record` has what is needed to repeat the work, such as `{"Command": ...}`. All text is shown
    as it is given, so mask secrets first.
    """
    cards, charts = [], []
    for part in parts:
        if isinstance(part, LineChart):
            charts.append(part)
            cards.append(
                f'<section class="card scripted"><h2>{escape(part.title)}</h2>'
                f'<p>{escape(part.note)}</p><div class="legend"></div>'
                f'<div class="chart tall" role="img" aria-label="{escape(part.title)}"></div>'
                "</section>"
            )
        else:
            cards.append(page.table_card(part))
    body = (
        f'<header><h1>{escape(title)}</h1></header><p id="verdict">{escape(verdict)}</p>'
        "<noscript>The charts need JavaScript.</noscript>"
        f"{''.join(cards)}{page.record_card(record or {})}"
    )
    page.write(Path(path), page.assemble(title, body, charts, ("document.js",)))
