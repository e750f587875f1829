"""Every measure by its name: the accuracy metrics, those beyond accuracy, and users' own.

A new one is a function here and its line in `OF_A_POST` or `OF_EXPOSURE`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tagstream.models.registry import find_class
from tagstream.posts.errors import InputError
from tagstream.posts.post import MAX_TOP
from tagstream.stream.scoring import metrics
from tagstream.stream.scoring.metrics import Floats
from tagstream.stream.scoring.past import Past
from tagstream.stream.specs.measures import MEASURE, NamedFunction

PostFunction = Callable[[Sequence[str], Sequence[str], Past], float | None]
"""Of the recommended tags, best first, the true tags and the past. `None` leaves the post out."""


def novelty(recommended: Sequence[str], tags: Sequence[str], past: Past) -> float | None:
    return sum(map(past.surprise, recommended)) / len(recommended) if recommended else None


def recall_on(
    popularity: str, recommended: Sequence[str], tags: Sequence[str], past: Past
) -> float | None:
    found = [tag in recommended for tag in tags if past.popularity(tag) == popularity]
    return sum(found) / len(found) if found else None


def vocabulary_coverage(exposure: Floats) -> float:
    return np.count_nonzero(exposure) / len(exposure) if len(exposure) else np.nan


def gini(exposure: Floats) -> float:
    if not exposure.any():
        return np.nan
    tags = len(exposure)
    weights = 2 * np.arange(1, tags + 1) - tags - 1
    return float((weights * np.sort(exposure)).sum() / (tags * exposure.sum()))


OF_A_POST: dict[str, PostFunction] = {
    "novelty": novelty,
    "head_recall": partial(recall_on, "head"),
    "tail_recall": partial(recall_on, "tail"),
    "unseen_recall": partial(recall_on, "unseen"),
}
"""Named `NAME@K`, and given the first K recommended tags."""

OF_EXPOSURE: dict[str, Callable[[Floats], float]] = {
    "vocabulary_coverage": vocabulary_coverage,
    "gini": gini,
}
"""Named `NAME@K`, and given how often each tag of the vocabulary was among the first K."""

LOWER_IS_BETTER = {gini}


@dataclass(frozen=True)
class Measure:
    """With neither function, it follows from the outcomes. `k` is how many tags it looks at."""

    name: str
    k: int | None = None
    of_a_post: PostFunction | None = None
    of_exposure: Callable[[Floats], float] | None = None

    @property
    def needs_past(self) -> bool:
        return bool(self.of_a_post or self.of_exposure)

    @property
    def lower_is_better(self) -> bool:
        declared = getattr(self.of_a_post, "lower_is_better", False)
        return bool(declared) or self.of_exposure in LOWER_IS_BETTER

    @property
    def parts(self) -> tuple["Measure", ...]:
        """What it is made from, each with a value for a post. A measure of exposure has none."""
        if self.needs_past:
            return (self,) if self.of_a_post else ()
        return tuple(Measure(name, self.k) for name in metrics.parts_of(self.name))

    @property
    def is_a_mean(self) -> bool:
        """Whether each post has a value, of which the figure is the mean."""
        return len(self.parts) == 1


def measure_of(given: Any, top: int = MAX_TOP) -> Measure:
    """From a name, a function, or a function's dotted path. Lists have at most `top` tags."""
    if isinstance(given, Measure):
        return given
    name = MEASURE.parse(given)
    if isinstance(name, NamedFunction):
        return Measure(str(name), of_a_post=name.function)
    kind, _, depth = name.partition("@")
    if "." in kind:
        return Measure(name, of_a_post=find_class(name))
    at_k = [*metrics.AT_K, metrics.OF_MEANS, *OF_A_POST, *OF_EXPOSURE]
    k = int(depth) if depth.isdecimal() and len(depth) < 4 else None
    if name not in metrics.WHOLE and not (kind in at_k and k and k <= MAX_TOP):
        known = ", ".join([*(f"{one}@K" for one in at_k), *metrics.WHOLE])
        raise InputError(
            f"{name!r} is not one of the metrics {known}, with K from 1 to {MAX_TOP}, "
            "or the dotted path of a function"
        )
    metrics.check_k(name, top)
    return Measure(name, k, OF_A_POST.get(kind), OF_EXPOSURE.get(kind))


def measures_of(given: Any, top: int = MAX_TOP) -> list[Measure]:
    """One or several, each once."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    found: dict[str, Measure] = {}
    for measure in (measure_of(one, top) for one in ([given] if is_one else given)):
        if found.setdefault(measure.name, measure) != measure:
            raise InputError(f"two measures are called {measure.name}: rename a function")
    return list(found.values())


def of_outcomes(given: Any) -> list[str]:
    """The names of those that `per_post` can work out, as rolling figures and charts need."""
    return [m.name for m in measures_of(given) if m.is_a_mean and not m.needs_past]
