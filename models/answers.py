"""Taking a recommendation from code that we did not write."""

import math
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

from tagstream.posts.errors import TagstreamError
from tagstream.posts.post import clean_name, normalize_tag

Ranked = dict[str, float | None]
"""Tags, best first, each with its score if the model gave one."""


class CallFailed(TagstreamError):
    """A call that is counted by its `cause` and scores 0, where other exceptions end the run."""

    def __init__(self, cause: str, detail: str = "") -> None:
        super().__init__(detail or cause)
        self.cause = cause


def clean_answer(answer: Any, top: int) -> Ranked:
    """The first `top` distinct, normalised tags of a list, or the best of a dict of scores.

    Of scores only the order counts, so logits do as well as probabilities. `False` is a no.
    """
    if type(answer) is not list:
        if answer is None:
            return {}
        if isinstance(answer, Mapping) or _is_series_of_scores(answer):
            return _best(answer.items(), top)
        if isinstance(answer, str | bytes | Set) or not isinstance(answer, Iterable):
            kind = type(answer).__name__
            raise TypeError(f"expected a list of tags, best first, but got a {kind}")
    ranked: Ranked = {}
    for tag in answer:
        if text := _text(tag):
            ranked[text] = None
            if len(ranked) == top:
                break
    return ranked


def clean_ranking(answer: object, top: int) -> list[str]:
    """The tags of `clean_answer`."""
    return list(clean_answer(answer, top))


def _is_series_of_scores(answer: Any) -> bool:
    """A pandas series iterates over its values, which would pass for numeric tags."""
    return (
        type(answer).__name__ == "Series" and hasattr(answer, "index") and answer.dtype.kind != "O"
    )


def _best(scores: Iterable[tuple[object, Any]], top: int) -> Ranked:
    pairs = []
    for tag, score in scores:
        if math.isnan(score):
            raise ValueError(f"the score of the tag {tag!r} is NaN")
        if score is not False and score is not np.False_:
            pairs.append((-float(score), _text(tag)))
    ranked: Ranked = {}
    for negated, text in sorted(pairs):
        if text:
            ranked.setdefault(text, -negated)
            if len(ranked) == top:
                break
    return ranked


def _text(tag: object) -> str:
    return normalize_tag(tag if isinstance(tag, str) else clean_name(tag, "a tag"))
