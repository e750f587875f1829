"""Giving measures the past exactly as each prediction could see it."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.posts.errors import TagstreamError
from tagstream.posts.role import LEARN
from tagstream.stream.engine.lane import RoundPlan
from tagstream.stream.observer import Observer, Step
from tagstream.stream.scoring.measures import Measure
from tagstream.stream.scoring.metrics import Floats
from tagstream.stream.scoring.past import Past
from tagstream.stream.scoring.tally import Arrays, packed, unpacked


class PastScorer(Observer):
    """Learns tag counts by the queue's plan, as a model would, and measures each answer in turn.

    After a round, `values[measure]` has a row for each post and a column for each model.
    """

    saved_as = "the past's tag counts"

    def __init__(self, measures: Sequence[Measure]) -> None:
        self._measures = [measure for measure in measures if measure.of_a_post]
        self._past = Past()
        self._waiting: dict[int, Sequence[str]] = {}  # posts' tags, by their serials
        self._due: list[int] = []
        self._learned = 0  # of those that are due
        self._known_tags = 0
        self.values: dict[str, Floats] = {}

    @property
    def vocabulary(self) -> list[str]:
        """The tags that had been learned when the latest scored post was predicted."""
        return list(islice(self._past, self._known_tags))

    def follow(self, plan: RoundPlan) -> None:
        self._learn_until(len(self._due))
        self._tags = list(map(tuple, plan.batch.columns["tags"].to_pylist()))
        self._due_before = plan.entries["due"].tolist()
        for (role, serial), tags in zip(
            plan.entries[["role", "serial"]].tolist(), self._tags, strict=True
        ):
            if role & LEARN:
                self._waiting[serial] = tags
        self._due, self._learned = plan.learned.tolist(), 0

    def observe(self, step: Step) -> None:
        rows = np.flatnonzero(step.scored | step.late)
        answers: list[Any] = [
            output.recommended(slice(None)).take(rows).to_pylist() if self._measures else []
            for output in step.outputs.values()
        ]
        values = []
        for place, (row, is_scored) in enumerate(
            zip(rows.tolist(), step.scored[rows].tolist(), strict=True)
        ):
            self._learn_until(self._due_before[row])
            if is_scored:
                self._known_tags = len(self._past)
            for measure in self._measures:
                for lists in answers:
                    values.append(self._value(measure, lists[place][: measure.k], step, row))
        found = np.full((len(step.batch), len(self._measures), len(answers)), np.nan)
        found[rows] = np.reshape(values, (len(rows), *found.shape[1:]))
        self.values = {m.name: found[:, place] for place, m in enumerate(self._measures)}

    def save(self) -> Arrays:
        self._learn_until(len(self._due))
        return {
            "counts": packed(self._past.items()),
            "waiting": packed(self._waiting.items()),
            "sizes": np.array([self._past.posts, self._known_tags]),
        }

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        posts, self._known_tags = arrays["sizes"].tolist()
        self._past = Past(unpacked(arrays["counts"]), posts)
        self._waiting = dict(unpacked(arrays["waiting"]))

    def _learn_until(self, count: int) -> None:
        for serial in self._due[self._learned : count]:
            self._past.learn(self._waiting.pop(serial))
        self._learned = count

    def _value(self, measure: Measure, recommended: list[str], step: Step, row: int) -> float:
        assert measure.of_a_post
        try:
            value = measure.of_a_post(recommended, self._tags[row], self._past)
            if value is not None and math.isinf(value):
                raise ValueError(f"it gave {value}")
        except Exception as error:
            [post] = step.batch[row : row + 1]
            raise TagstreamError(
                f"measure {measure.name} failed on the post of user {post.user!r} on resource "
                f"{post.resource!r}: {type(error).__name__}: {error}"
            ) from error
        return math.nan if value is None else float(value)
