"""The accuracy metrics, each written once, over *outcomes*.

An outcome is all that they need to know about one recommendation, in one integer: which
ranks were hits, whether anything was recommended, and how many tags were true. A stream has few
distinct outcomes, so they are counted, and a figure is exact however the counts were added up.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.models.native import compiled
from tagstream.posts.errors import InputError
from tagstream.posts.post import MAX_TOP

REPORTED = (
    "f1@5",
    "mrr@10",
    "map@10",
    "ndcg@10",
    "precision@5",
    "recall@5",
    "precision@10",
    "recall@10",
    "first_hit_mrr@10",
    "f1_breakeven",
    "coverage",
)

Floats = NDArray[np.float64]


@compiled
def pack_outcome(hits: int, recommended: int, true_tags: int) -> int:
    """Bit r − 1 of `hits` says that the tag at rank r was true."""
    return hits | (recommended > 0) << MAX_TOP | true_tags << MAX_TOP + 1


def outcome_of(recommended: Collection[str], true_tags: Collection[str]) -> int:
    """The outcome of a list of at most `MAX_TOP` distinct tags."""
    hits, bit = 0, 1
    for tag in recommended:
        if tag in true_tags:
            hits |= bit
        bit <<= 1
    return pack_outcome(hits, len(recommended), len(true_tags))


class Outcomes:
    """Outcomes, unpacked. `top` is how many tags a model was allowed."""

    def __init__(self, outcomes: NDArray[np.int64], top: int) -> None:
        self.outcomes, self.top = outcomes, top
        self.ranks = np.arange(1, top + 1)
        self.n = outcomes >> MAX_TOP + 1

    @cached_property
    def hit(self) -> NDArray[np.int64]:
        return self.outcomes[:, None] >> self.ranks - 1 & 1

    def within(self, k: int, gain: Floats | float = 1.0) -> Floats:
        """The sum of the gains of the hits in the first k."""
        return np.asarray((self.hit * gain)[:, :k].sum(axis=1))

    def precision(self, k: int) -> Floats:
        return self.within(k) / k

    def recall(self, k: int) -> Floats:
        return self.within(k) / self.n

    def f1(self, k: int) -> Floats:
        return 2 * self.within(k) / (k + self.n)

    def mrr(self, k: int) -> Floats:
        return self.within(k, 1 / self.ranks) / self.n

    def first_hit_mrr(self, k: int) -> Floats:
        return np.asarray((self.hit / self.ranks)[:, :k].max(axis=1))

    def map(self, k: int) -> Floats:
        return self.within(k, self.hit.cumsum(axis=1) / self.ranks) / self.n

    def ndcg(self, k: int) -> Floats:
        discount = 1 / np.log2(np.arange(MAX_TOP) + 2)
        ideal = discount.cumsum()[np.minimum(self.n, k) - 1]
        return np.asarray(np.minimum(self.within(k, discount[: self.top]) / ideal, 1.0))

    def f1_breakeven(self) -> Floats:
        k = np.minimum(self.n, self.top)
        return np.asarray(self.within(self.top, self.ranks <= k[:, None]) / k)

    def coverage(self) -> Floats:
        return (self.outcomes >> MAX_TOP & 1).astype(float)


AT_K = ("precision", "recall", "f1", "mrr", "first_hit_mrr", "map", "ndcg")
WHOLE = ("f1_breakeven", "coverage")
OF_MEANS = "f1_of_means"


@cache
def parse_metric(name: str) -> Callable[[Outcomes], Floats]:
    """The function for a name such as `f1@5` or `coverage`."""
    if name in WHOLE:
        return getattr(Outcomes, name)  # type: ignore[no-any-return]
    match = re.fullmatch(r"(\w+)@(\d+)", name)
    if not match or match[1] not in AT_K or not 1 <= int(match[2]) <= MAX_TOP:
        known = ", ".join([*(f"{kind}@K" for kind in AT_K), *WHOLE])
        raise InputError(
            f"{name!r} is not one of the metrics {known}, with K from 1 to {MAX_TOP}; "
            "any other measure must be named before the run, with --metric, and not in a group"
        )
    return lambda outcomes: getattr(outcomes, match[1])(int(match[2]))


def parts_of(metric: str) -> tuple[str, ...]:
    """The metrics whose means give this one: itself, or two of which it is the harmonic mean."""
    kind, _, k = metric.partition("@")
    return (f"precision@{k}", f"recall@{k}") if kind == OF_MEANS else (metric,)


def harmonic_mean(precision: Any, recall: Any) -> Floats:
    return np.asarray(2 * precision * recall / np.where(precision + recall, precision + recall, 1))


def check_k(name: str, top: int) -> None:
    """Refuse a measure that was asked for, but looks further down than any list goes."""
    if name not in REPORTED and (k := int(name.partition("@")[2])) > top:
        raise InputError(f"{name} needs lists of {k} tags: give --top {k}")


def check_depth(metric: str, top: int) -> None:
    """Refuse what counts of outcomes cannot give."""
    parse_metric(parts_of(metric)[0])
    check_k(metric, top)


def per_post(metric: str, outcomes: NDArray[np.int64], top: int) -> Floats:
    """A metric's value for each outcome."""
    encoded = pa.array(outcomes, pa.int64()).dictionary_encode()  # hashes, where np.unique sorts
    values = parse_metric(metric)(Outcomes(np.asarray(encoded.dictionary), top))
    return values.take(np.asarray(encoded.indices, np.intp))


class Scores:
    """How often each outcome occurred, from which any metric follows."""

    def __init__(self, top: int) -> None:
        self.top = top
        self.counts: Counter[int] = Counter()

    @property
    def scored(self) -> int:
        return self.counts.total()

    def add(self, outcomes: NDArray[np.int64], sign: int = 1) -> None:
        """Count outcomes, or with a `sign` of -1 take them back."""
        distinct, counts = np.unique(outcomes, return_counts=True)
        for outcome, count in zip(distinct.tolist(), counts.tolist(), strict=True):
            self.counts[outcome] += sign * count
            if not self.counts[outcome]:
                del self.counts[outcome]

    def sums(self, metrics: Sequence[str] = REPORTED) -> dict[str, float]:
        table = np.array(sorted(self.counts.items()), np.int64).reshape(-1, 2)
        outcomes = Outcomes(table[:, 0], self.top)
        return {name: float((parse_metric(name)(outcomes) * table[:, 1]).sum()) for name in metrics}

    def means(self, metrics: Sequence[str] = REPORTED) -> dict[str, float | None]:
        """Each metric's mean, or `None` if no post was scored."""
        sums = self.sums([part for name in metrics for part in parts_of(name)])
        if not (scored := self.scored):
            return dict.fromkeys(metrics)
        means = {name: [sums[part] / scored for part in parts_of(name)] for name in metrics}
        return {n: float(harmonic_mean(*m)) if len(m) > 1 else m[0] for n, m in means.items()}

    def mean(self, metric: str) -> float | None:
        return self.means([metric])[metric]
