"""What an evaluation found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module, metadata
from typing import Any

import pyarrow as pa

from tagstream.posts.errors import InputError
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.scoring.metrics import Scores, check_depth
from tagstream.stream.scoring.scoreboard import Scoreboard

NO_NEW_POSTS = ("duplicates", "edits", "deletes")


@cache
def _version() -> str:
    return metadata.version("tagstream")


@dataclass
class Result:
    """`result["bll_c"]["f1@5"]` is a figure, and `result.metric("bll_c", "recall@3")` any other."""

    data: str
    posts: int
    rejected: int
    late: int
    synthetic: bool
    interrupted: bool
    caveats: list[str]
    settings: dict[str, Any]
    models: dict[str, dict[str, Any]]
    scores: Mapping[str, Scores] = field(repr=False)

    duplicates: int = 0
    edits: int = 0
    deletes: int = 0
    """Records that were no new post. A source's other `counts` are among the `extras`."""

    error: str | None = None
    """Why the run was cut short, if it failed. The figures are those of the posts until then."""

    spec: dict[str, Any] | None = field(default=None, repr=False)
    """Every option of the run, without secrets. `--config` takes it."""

    fingerprint: str | None = None
    version: str = field(default_factory=_version)
    extras: dict[str, Any] = field(default_factory=dict)

    predictions: pa.Table | None = field(default=None, repr=False)
    """With `keep_predictions=True`, a row for each scored post and model."""

    by_user: dict[str, Any] | None = field(default=None, repr=False)
    """With `save_result` or `keep_predictions`, each user's sums, which `compare` tests."""

    def __getitem__(self, model: str) -> dict[str, Any]:
        return self.models[redacted(model)]

    def metric(self, model: str, name: str) -> float | None:
        if name in self[model]:
            return self[model][name]  # type: ignore[no-any-return]
        if "average" in self.settings:
            raise InputError(f"to average {name} by user, name it before the run with --metric")
        scores = self.scores[redacted(model)]
        check_depth(name, scores.top)
        return scores.mean(name)

    def add_metrics(self, metrics: Sequence[str]) -> None:
        """Put these among each model's figures, and have the tables show them."""
        for name in self.models:
            self.models[name] |= {metric: self.metric(name, metric) for metric in metrics}
        self.settings |= {"metrics": list(metrics)} if metrics else {}

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        left_out = ("scores", "extras", "predictions", "by_user")
        return {
            key: value for key, value in vars(self).items() if key not in left_out
        } | self.extras

    def to_arrow(self) -> pa.Table:
        """A row for each model, with its figures over all scored posts."""
        rows = [
            {"model": name} | {k: v for k, v in figures.items() if not isinstance(v, dict)}
            for name, figures in self.models.items()
        ]
        table = pa.Table.from_pylist(rows)
        kinds = [f.with_type(pa.float64()) if f.type == pa.null() else f for f in table.schema]
        return table.cast(pa.schema(kinds))

    def _repr_html_(self) -> str:
        """In a notebook, the tables that the command prints. They are made of results."""
        tables = import_module("tagstream.stream.findings.summary").tables(self)
        return "\n".join(table.html() for table in tables.values())


def counted(counts: Mapping[str, int]) -> dict[str, Any]:
    """A source's `counts`, as keywords of `Result`."""
    extras = dict(counts)
    return {name: extras.pop(name, 0) for name in NO_NEW_POSTS} | {"extras": extras}


def figures_of(board: Scoreboard) -> dict[str, Any]:
    """A model's entry in a result. A mean over no posts is `None`."""

    def summary(scores: Scores) -> dict[str, Any]:
        return {"scored": scores.scored, **scores.means()}

    figures = summary(board.total) | {"seconds": board.seconds, "rolling": summary(board.rolling)}
    return figures | {"late": summary(board.late)} if board.late.scored else figures


class Interrupted(KeyboardInterrupt):
    """A `KeyboardInterrupt` that carries the results so far."""

    def __init__(self, result: Result, is_endless: bool = False) -> None:
        self.result = result
        self.is_endless = is_endless
        """Whether the stream has no end, so that this is the normal way for a run to end."""
