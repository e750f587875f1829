"""Taking a recommendation from code that we did not write."""

import math
from collections.abc import Iterable, Mapping, Set
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from tagstream.posts.errors import TagstreamError
from tagstream.posts.post import clean_name, normalize_tag

Ranked = dict[str, float | None]
"""Tags, best first, each with its score if the model gave one."""

_SCORE = itemgetter(1)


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
            return _best(list(answer.items()), top)
        if isinstance(answer, str | bytes | Set) or not isinstance(answer, Iterable):
            kind = type(answer).__name__
            raise TypeError(f"expected a list of tags, best first, but got a {kind}")
    ranked: Ranked = {}
    for tag in answer:
        if text := normalize_tag(tag) if type(tag) is str else _text(tag):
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


def _best(scores: list[tuple[object, Any]], top: int) -> Ranked:
    """A model may score thousands of tags, so only those that can get in are normalised."""
    if any(map(math.isnan, map(_SCORE, scores))):
        tag = next(tag for tag, score in scores if math.isnan(score))
        raise ValueError(f"the score of the tag {tag!r} is NaN")
    ranked: Ranked = {}
    for score, tied in groupby(sorted(scores, key=_SCORE, reverse=True), _SCORE):
        texts = [_text(tag) for tag, own in tied if own is not False and own is not np.False_]
        for text in sorted(filter(None, texts)):
            ranked.setdefault(text, float(score))
            if len(ranked) == top:
                return ranked
    return ranked


def _text(tag: object) -> str:
    return normalize_tag(tag if isinstance(tag, str) else clean_name(tag, "a tag"))
