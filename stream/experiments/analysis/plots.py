"""Each figure, drawn from nothing but its table."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from tagstream.posts.durations import DAY, format_duration, parse_duration
from tagstream.stream.experiments.analysis.drawing import legend, line_style, styled_figure
from tagstream.stream.findings.table import Table, visible

HIGHLIGHTED_TAGS = 3

_DURATIONS = {
    "second": "1s",
    "minute": "1m",
    "hour": "1h",
    "day": "1d",
    "month": "30d",
    "year": "1y",
}


def draw(name: str, table: Table, data: str, titles: bool) -> Figure:
    with styled_figure(7.5, 4.8) as figure:
        _DRAWERS[name](figure, table)
        if titles:
            figure.suptitle(f"{visible(table.title)}\n{visible(data)}")
            figure.supxlabel("\n".join(table.notes), fontsize="small", color="0.4")
    return figure


def _similarity(figure: Figure, table: Table) -> None:
    axes = figure.subplots()
    lags, _, *series = np.array(table.rows, float).reshape(-1, len(table.columns)).T
    for name, values in zip(table.header[2:], series, strict=True):
        axes.plot(lags, values, ".-", markersize=4, label=name)
    axes.set(xlabel="Posts before the last", ylabel="Mean cosine", ylim=0)
    figure.legend(loc="outside right center")


def _precision_recall(figure: Figure, table: Table) -> None:
    groups = _grouped(table.rows, 0)
    figure.set_size_inches(2.5 + 4.5 * len(groups), 5.5)
    [panels] = figure.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)
    lines = {}
    for axes, (users, rows) in zip(panels, groups.items(), strict=True):
        for place, (model, points) in enumerate(_grouped(rows, 1).items()):
            recall, precision = np.array([point[3:] for point in points], float).T
            [lines[model]] = axes.plot(recall, precision, **line_style(place))
        axes.set(title=users, xlabel="Recall")
    panels[0].set(ylabel="Precision", xlim=0, ylim=0)
    legend(figure, lines)


def _users(figure: Figure, table: Table) -> None:
    axes = figure.subplots()
    posts, tags = np.array([row[1:3] for row in table.rows]).T
    axes.scatter(posts, tags, s=12, alpha=0.35, linewidths=0, rasterized=len(posts) > 10_000)
    axes.set(xlabel="Posts", ylabel="Distinct tags")
    _logarithmic(axes, "x")
    _logarithmic(axes, "y")


def _window(figure: Figure, table: Table) -> None:
    axes = figure.subplots()
    days, *series = np.array(table.rows, float).T
    for name, values in zip(table.header[1:], series, strict=True):
        [line] = axes.plot(days[:-1], values[:-1], "o-", markersize=4, label=name)
        axes.axhline(
            values[-1], color=line.get_color(), linestyle=":", label=f"{name}, all history"
        )
    axes.set(xlabel="Window", ylabel="Mean over posts")
    axes.set_ylim(0, max(np.max(series) * 1.1, 0.01))
    _logarithmic(axes, "x")
    _mark_durations(axes)
    figure.legend(loc="outside right center")


def _lifetimes(figure: Figure, table: Table) -> None:
    axes = figure.subplots()
    days = np.array([row[2] for row in table.rows])
    lasting = days[days > 0]
    if len(lasting):
        edges = np.geomspace(lasting.min() / 1.5, lasting.max() * 1.5, 31)
        axes.hist(
            lasting, edges.tolist(), weights=np.full(len(lasting), 100 / len(days)), rwidth=0.9
        )
        _logarithmic(axes, "x")
        _mark_durations(axes)
        axes.set_title(
            f"Median {format_duration(float(np.median(lasting)) * DAY)}; "
            f"not shown: the {1 - len(lasting) / len(days):.0%} of users whose lifetimes are all 0"
        )
    else:
        axes.set_title("Every lifetime is 0")
    axes.set(xlabel="Mean lifetime", ylabel="Users, %")


def _interests(figure: Figure, table: Table) -> None:
    groups = _grouped(table.rows, 1)
    figure.set_size_inches(9, 1.5 + 2 * len(groups))
    panels = figure.subplots(len(groups), sharex=True, squeeze=False)[:, 0]
    lines = {}
    for axes, (epsilon, rows) in zip(panels, groups.items(), strict=True):
        for place, (tag, points) in enumerate(_grouped(rows, 0).items()):
            seconds, shares = np.array([point[2:] for point in points]).T
            dates = (seconds * 1000).astype("datetime64[ms]")
            if place < HIGHLIGHTED_TAGS:
                [lines[tag]] = axes.plot(dates, shares, linewidth=1.4, zorder=3)
            else:
                axes.plot(dates, shares, linewidth=0.6, color="0.75")
        axes.set(title=f"ε = {epsilon:g} day{'s' * (epsilon != 1)}", ylabel="P(tag)", ylim=0)
    legend(figure, lines)


def _grouped(rows: Sequence[Sequence[Any]], column: int) -> dict[Any, list[Sequence[Any]]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column]].append(row)
    return groups


def _logarithmic(axes: Axes, which: str) -> None:
    """The usual labels of such an axis are set as mathematics, which is turned off."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())


def _mark_durations(axes: Axes) -> None:
    """Name the ticks of a horizontal axis that is in days."""
    low, high = axes.get_xlim()
    days = {name: parse_duration(span) / DAY for name, span in _DURATIONS.items()}
    marks = {name: place for name, place in days.items() if low <= place <= high}
    axes.set_xticks(list(marks.values()), list(marks))
    axes.minorticks_off()


_DRAWERS = {
    "similarity": _similarity,
    "precision-recall": _precision_recall,
    "users": _users,
    "window": _window,
    "lifetimes": _lifetimes,
    "interests": _interests,
}
