"""The metrics as River's `progressive_val_score` takes them."""

from collections.abc import Iterable
from typing import Any

from river import metrics

from tagstream.models.answers import clean_ranking
from tagstream.models.base import TOP
from tagstream.posts.post import clean_tags
from tagstream.stream.scoring.metrics import Scores, outcome_of, parse_metric


class RankingMetric(metrics.base.Metric):
    """The mean of any of tagstream's metrics, such as `ndcg@10`. It is 0 before the first post."""

    _fmt = ".4f"
    requires_labels = True

    def __init__(self, name: str) -> None:
        parse_metric(name)
        self.name = name
        self._scores = Scores(max(TOP, int(name.partition("@")[2] or 0)))

    def update(self, y_true: Iterable[str], y_pred: object, w: float = 1) -> None:
        self._count(y_true, y_pred, w)

    def revert(self, y_true: Iterable[str], y_pred: object, w: float = 1) -> None:
        self._count(y_true, y_pred, -w)

    def get(self) -> float:
        return self._scores.mean(self.name) or 0.0

    @property
    def bigger_is_better(self) -> bool:
        return True

    @property
    def works_with_weights(self) -> bool:
        return True

    def works_with(self, model: object) -> bool:
        return hasattr(model, "predict_one")

    def __add__(self, other: "RankingMetric") -> Any:
        return metrics.base.Metrics([self, other])

    def _count(self, y_true: Iterable[str], y_pred: object, weight: Any) -> None:
        if tags := clean_tags(y_true):
            self._scores.counts[outcome_of(clean_ranking(y_pred, self._scores.top), tags)] += weight


class F1(RankingMetric):
    """F1 of the first k tags."""

    def __init__(self, k: int = 5) -> None:
        super().__init__(f"f1@{k}")
        self.k = k


class MRR(RankingMetric):
    """The true tags' mean reciprocal rank within the first k."""

    def __init__(self, k: int = 10) -> None:
        super().__init__(f"mrr@{k}")
        self.k = k
