"""What an evaluation found."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tagstream.stream.scoring.metrics import Scores, check_depth
from tagstream.stream.scoring.scoreboard import Scoreboard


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
    extras: dict[str, Any] = field(default_factory=dict)

    def __getitem__(self, model: str) -> dict[str, Any]:
        return self.models[model]

    def metric(self, model: str, name: str) -> float | None:
        check_depth(name, self.scores[model].top)
        return self.scores[model].mean(name)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {k: v for k, v in vars(self).items() if k not in ("scores", "extras")} | self.extras


def figures_of(board: Scoreboard) -> dict[str, Any]:
    """A model's entry in a result. A mean over no posts is `None`."""

    def summary(scores: Scores) -> dict[str, Any]:
        return {"scored": scores.scored, **scores.means()}

    figures = summary(board.total) | {"seconds": board.seconds, "rolling": summary(board.rolling)}
    return figures | {"late": summary(board.late)} if board.late.scored else figures


class Interrupted(KeyboardInterrupt):
    """A `KeyboardInterrupt` that carries the results so far."""

    def __init__(self, result: Result) -> None:
        self.result = result
