"""Running totals over scored posts, from which any measure follows, by post or by user."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tagstream.stream.scoring.measures import Measure
from tagstream.stream.scoring.metrics import Floats, harmonic_mean

Arrays = dict[str, NDArray[Any]]
Integers = NDArray[np.int64]

FOLDS = 100
"""Users fall into this many folds by a hash of their names, the same in every run."""


@dataclass(frozen=True)
class ScoredPosts:
    """Columns for some scored posts."""

    users: pa.Array
    outcomes: Integers  # by post and model
    values: Floats  # by post, model and part of a measure; NaN where the post is left out
    recommended: Sequence[pa.Array]  # for each model, if they were asked for

    def __getitem__(self, mask: NDArray[np.bool_]) -> "ScoredPosts":
        lists = [column.filter(mask) for column in self.recommended]
        return ScoredPosts(self.users.filter(mask), self.outcomes[mask], self.values[mask], lists)


class Tally:
    """`sums` and `counts` of the values, by row, model and part.

    With `per_user` there is a row for each of `users`, and else one for all. Values are added in
    stream order, so the sums do not depend on where batches are cut.
    """

    def __init__(self, measures: Sequence[Measure], models: int, per_user: bool) -> None:
        self.measures, self.per_user = measures, per_user
        self.parts = [part.name for part in parts_of(measures)]
        # By name, because the evaluator's numbers change when it forgets idle users.
        self.users: dict[str, int] = {}
        self._posts = np.zeros(0, np.int64)
        self._sums, self._counts = np.zeros((2, 0, models, len(self.parts)))
        depths = sorted({measure.k or 0 for measure in measures if measure.of_exposure})
        self._exposure = {(model, k): Counter[Any]() for model in range(models) for k in depths}

    @property
    def posts(self) -> Integers:
        return self._posts[: len(self.users)]

    def add(self, posts: ScoredPosts) -> None:
        names, places = [""], np.zeros(len(posts.users), np.int64)
        if self.per_user:
            encoded = posts.users.dictionary_encode()
            names, places = encoded.dictionary.to_pylist(), np.asarray(encoded.indices, np.int64)
        rows = np.array([self.users.setdefault(name, len(self.users)) for name in names], np.int64)
        rows = rows[places]
        if len(self.users) > len(self._posts):
            more = [(0, len(self.users) * 3 // 2 - len(self._posts)), (0, 0), (0, 0)]
            self._posts = np.pad(self._posts, more[0])
            self._sums, self._counts = np.pad(self._sums, more), np.pad(self._counts, more)
        np.add.at(self._posts, rows, 1)
        for place in np.ndindex(self._sums.shape[1:]):
            values = posts.values[:, *place]
            counted = ~np.isnan(values)
            np.add.at(self._sums[:, *place], rows[counted], values[counted])
            np.add.at(self._counts[:, *place], rows[counted], 1.0)
        for (model, k), exposure in self._exposure.items():
            owners, _, tags = first_tags(posts.recommended[model], k)
            folds = _folds(names)[places[owners]]
            exposure.update(zip(folds.tolist(), tags.to_pylist(), strict=True))

    def weighted(self, average: str) -> tuple[Floats, Floats]:
        """Each row's total and weight, by model and part. A mean is the ratio of their sums."""
        sums, counts = self._sums[: len(self.users)], self._counts[: len(self.users)]
        return (sums, counts) if average == "post" else (sums / counts.clip(1), counts.clip(0, 1))

    def figures(self, average: str, vocabulary: Sequence[str]) -> Floats:
        """By model and measure. One that does not exist is NaN."""
        totals, weights = (_added_up(column) for column in self.weighted(average))
        return self._figures(totals[None], weights[None], [-1], vocabulary)[0, :]

    def folds(self) -> list[int]:
        """Those that have users."""
        return sorted(set(_folds(list(self.users)).tolist()))

    def without_each_fold(self, average: str, vocabulary: Sequence[str]) -> tuple[Floats, Floats]:
        """`figures` without the users of each of `folds`, and those folds' weights."""
        folds, places = np.unique(_folds(list(self.users)), return_inverse=True)
        rest = []
        for column in self.weighted(average):
            by_fold = np.zeros((len(folds), *column.shape[1:]))
            np.add.at(by_fold, places, column)
            rest.append(_added_up(by_fold) - by_fold)
        sizes = np.bincount(places, self.posts if average == "post" else None).astype(float)
        return self._figures(rest[0], rest[1], folds.tolist(), vocabulary), sizes

    def combined(self, measure: Measure, means: Floats) -> Floats:
        """A measure from the means of its parts, which are along the last axis."""
        first, *others = (means[..., self.parts.index(part.name)] for part in measure.parts)
        return harmonic_mean(first, *others) if others else first

    def save(self) -> Arrays:
        sums, counts = self.weighted("post")
        return {
            "users": packed(self.users),
            "posts": self.posts.copy(),
            "sums": sums.copy(),
            "counts": counts.copy(),
            "exposure": packed(list(counts.items()) for counts in self._exposure.values()),
        }

    def load(self, saved: Mapping[str, NDArray[Any]]) -> None:
        self.users = {name: row for row, name in enumerate(unpacked(saved["users"]))}
        self._posts, sums = np.array(saved["posts"]), saved["sums"]
        # In version 1 every post counted, and no measure was of exposure.
        counts = np.zeros_like(sums) + saved.get("counts", self._posts[:, None, None])
        joined = [(0, 0), (0, self._sums.shape[1] - sums.shape[1]), (0, 0)]
        self._sums, self._counts = np.pad(sums, joined), np.pad(counts, joined)
        stored = unpacked(saved["exposure"]) if self._exposure else []
        for key, items in zip(self._exposure, stored, strict=False):
            self._exposure[key] = Counter({tuple(place): count for place, count in items})

    def _figures(
        self, totals: Floats, weights: Floats, left_out: Sequence[int], vocabulary: Sequence[str]
    ) -> Floats:
        means = ratio(totals, weights)
        found = np.empty((*means.shape[:2], len(self.measures)))
        numbers = {tag: number for number, tag in enumerate(vocabulary)}
        for place, measure in enumerate(self.measures):
            if not measure.of_exposure:
                found[..., place] = self.combined(measure, means)
                continue
            for model in range(means.shape[1]):
                items = self._exposure[model, measure.k or 0].items()
                known = [(fold, numbers[tag], n) for (fold, tag), n in items if tag in numbers]
                folds, tags, counts = np.array(known, np.int64).reshape(-1, 3).T
                for row, fold in enumerate(left_out):
                    exposure = np.bincount(tags, counts * (folds != fold), len(numbers))
                    found[row, model, place] = measure.of_exposure(exposure.astype(float))
        return found if self.posts.any() else np.full_like(found, np.nan)


def parts_of(measures: Sequence[Measure]) -> list[Measure]:
    return list({part.name: part for measure in measures for part in measure.parts}.values())


def ratio(totals: Floats, weights: Floats) -> Floats:
    """NaN where there is no weight."""
    return np.asarray(totals / np.where(weights > 0, weights, np.nan))


def figure(value: Any) -> float | None:
    """As a result holds it."""
    return None if np.isnan(value) else float(value)


def first_tags(lists: pa.Array, k: int) -> tuple[Integers, Integers, pa.Array]:
    """The first k tags of each list, each with its list's row and its own place from 0."""
    lengths = np.asarray(pc.list_value_length(lists), np.int64)
    rows = np.repeat(np.arange(len(lengths)), lengths)
    places = np.arange(len(rows)) - (lengths.cumsum() - lengths)[rows]
    return rows[places < k], places[places < k], lists.flatten().filter(places < k)


def packed(values: Any) -> NDArray[np.uint8]:
    """Names, or any JSON values, as an array that keeps every character."""
    return np.frombuffer(orjson.dumps(list(values)), np.uint8)


def unpacked(array: NDArray[np.uint8]) -> list[Any]:
    return list(orjson.loads(array.tobytes()))


def _added_up(rows: Floats) -> Floats:
    """Row by row, so that a column's sum does not depend on how many columns there are."""
    return np.asarray(rows.cumsum(axis=0)[-1] if len(rows) else rows.sum(axis=0))


def _folds(users: Sequence[str]) -> Integers:
    return np.array([zlib.crc32(user.encode()) % FOLDS for user in users], np.int64)
