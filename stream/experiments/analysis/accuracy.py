"""The figures that come from evaluating: Kowald's Fig. 3, and Yin's Fig. 1(b)."""

import math

from tagstream.models.lz import Window
from tagstream.models.mp import MPU
from tagstream.models.registry import Models
from tagstream.posts.source import Source
from tagstream.stream.api import evaluate
from tagstream.stream.findings.splits import REGULARS, Splits
from tagstream.stream.findings.table import Column, Table, count_column, figure_column
from tagstream.stream.findings.titles import metric_title

LENGTHS = range(1, 11)
WINDOW_DAYS = (1 / 24, 0.25, 1, 3, 7, 14, 30, 60, 90, 180, 365, 730, 1825)


def precision_and_recall(source: Source, models: Models, protocol: str, ties: str) -> Table:
    """For lists of 1 to 10 tags, over all users and over those with 20 posts."""
    metrics = [f"{kind}@{k}" for k in LENGTHS for kind in ("recall", "precision")]
    splits = Splits([REGULARS], metrics)
    result = evaluate(source, models, protocol=protocol, ties=ties, observers=[splits])
    everyone = {name: scores.means(metrics) for name, scores in result.scores.items()}
    regulars = result.extras["splits"][REGULARS.name][REGULARS.groups[-1]]
    groups = {"All users": everyone}
    if regulars["scored"]:
        groups["Users with 20 posts or more"] = regulars["models"]
    return Table(
        f"Recall against precision for 1 to 10 tags, {protocol}",
        [
            *map(Column, ["Users", "Model"]),
            count_column("k"),
            *map(figure_column, ["Recall", "Precision"]),
        ],
        [
            [users, name, k, figures[f"recall@{k}"], figures[f"precision@{k}"]]
            for users, group in groups.items()
            for name, figures in group.items()
            for k in LENGTHS
        ],
        result.caveats,
    )


def accuracy_by_window(source: Source, ties: str) -> Table:
    """The short-term model, online. The window without end is the long-term model."""
    metrics = ("f1_breakeven", "f1@5")
    rows = []
    for days in (*WINDOW_DAYS, math.inf):
        model = MPU() if days == math.inf else Window(days)
        [scores] = evaluate(source, model, ties=ties).scores.values()
        rows.append([days, *scores.means(metrics).values()])
    columns = [Column("Days", "{:.3g}".format), *(figure_column(metric_title(m)) for m in metrics)]
    return Table("Accuracy by window size", columns, rows)
