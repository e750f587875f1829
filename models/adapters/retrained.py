"""A model that is trained afresh every so often, as a weekly batch job would."""

import copy
import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import orjson

from tagstream.models.adapters.base import (
    Adapter,
    Answer,
    Query,
    Tags,
    ask,
    clean_answers,
    has_batch_method,
    teach,
    with_parts,
)
from tagstream.models.adapters.combined import as_part
from tagstream.models.adapters.service import Service
from tagstream.models.answers import CallFailed
from tagstream.models.parameters import in_days
from tagstream.models.registry import instantiate
from tagstream.posts.durations import DAY
from tagstream.posts.errors import InputError
from tagstream.posts.post import clean_tags, clean_time


class Retrained(Adapter):
    """Any model, trained only every so often in event time, on the posts before then.

    Training falls on whole multiples of `every` since 1970, or with `--delay` that much later,
    when the period's last tags are known. Until the first, nothing is recommended.

    Parameters
    ----------
    model
        One with `fit(xs, ys)` and `predict(xs)`, or any that learns post by post. It is copied
        for each training, and never changed itself.
    every
        The time between trainings, in days or with a unit.
    window
        How far back a training looks. Without it, all posts are kept and used.

    Examples
    --------
    >>> model = Retrained("mp", every="1h")
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["python"])
    >>> model.predict_one({"user": "u1", "resource": "r2", "time": 3599})
    []
    >>> model.predict_one({"user": "u1", "resource": "r2", "time": 3600})
    ['python']
    """

    name = "retrained"

    def __init__(
        self,
        model: Any = None,
        every: float | str = "7d",
        window: float | str | None = None,
        seed: int | None = None,
    ) -> None:
        if model is None:
            raise InputError("name the model, as in retrained:model=bll_c,every=7d")
        self.model = instantiate(model, seed) if isinstance(model, str) else model
        self.parts = [self.model]
        self.every, self.window, self.seed = every, window, seed
        self.period = round(in_days("every", every) * DAY, 9)
        self._reach = math.inf if window is None else round(in_days("window", window) * DAY, 9)
        self._fits = callable(getattr(self.model, "fit", None))
        if isinstance(self.model, type) or not self._fits:
            as_part(self.model, seed)
        if any(isinstance(part, Service) for part in with_parts(self.model)):
            raise InputError("a service cannot be copied, so cannot be trained afresh")
        self._times: list[float] = []
        self._xs: list[Query] = []
        self._ys: list[Tags] = []
        self._trained: Any = None
        self._trained_on = range(0)  # places in those lists

    def learners(self) -> list[Any]:
        return [self]

    def age(self, time: Any) -> Any:
        """How long before a time, or each of an array, the latest training was due."""
        return (time - self.delay) % self.period

    def rank_many(self, xs: Sequence[Query]) -> list[Answer]:
        answers: list[Answer] = []
        for posts, group in groupby(xs, self._training_set):
            asked = list(group)
            answers += self._ask(self._train(posts), asked) if posts else [{} for _ in asked]
        return answers

    def absorb_many(self, xs: Sequence[Query], ys: Sequence[Tags]) -> list[CallFailed]:
        for x, y in zip(xs, ys, strict=True):
            if tags := clean_tags(y):
                self._times.append(max(clean_time(x["time"]), self._clock))
                self._xs.append(dict(x, time=self._times[-1]))
                self._ys.append(tags)
        if self._times:
            self._drop_before(self._start_of_period(self._clock) - self._reach)
        return []

    def save(self, path: Path) -> None:
        """The posts are saved, and the model is trained from them again."""
        Path(path).write_bytes(orjson.dumps([self._times, self._xs, self._ys]))

    def load(self, path: Path) -> None:
        self._times, self._xs, self._ys = orjson.loads(Path(path).read_bytes())
        self._trained, self._trained_on = None, range(0)

    @property
    def _clock(self) -> float:
        return self._times[-1] if self._times else -math.inf

    def _start_of_period(self, time: float) -> float:
        return time // self.period * self.period

    def _training_set(self, x: Query) -> range:
        """It depends on nothing but the posts and the time asked, so asking changes nothing."""
        end = self._start_of_period(max(clean_time(x["time"]) - self.delay, self._clock))
        return range(bisect_left(self._times, end - self._reach), bisect_left(self._times, end))

    def _train(self, posts: range) -> Any:
        before = self._trained_on
        if posts == before:
            return self._trained
        # Learning the new posts gives what learning all of them again would.
        goes_on = before and posts.start == before.start and posts.stop > before.stop
        goes_on = goes_on and not (self._fits or has_batch_method(self.model, "learn_many"))
        model = self._trained if goes_on else copy.deepcopy(self.model)
        rows = slice(before.stop if goes_on else posts.start, posts.stop)
        self._trained, self._trained_on = None, range(0)
        if self._fits:
            model.fit(list(map(dict, self._xs[rows])), list(map(list, self._ys[rows])))
        else:
            for failure in teach(model, self._xs[rows], self._ys[rows]):
                raise failure
        self._trained, self._trained_on = model, posts
        return model

    def _ask(self, model: Any, xs: list[Query]) -> list[Answer]:
        if isinstance(model, Adapter):
            model.begin(self.top, self.delay)
        if self._fits and hasattr(model, "predict"):
            return clean_answers(model.predict(list(map(dict, xs))), len(xs), self.top)
        return ask(model, xs, self.top)

    def _drop_before(self, time: float) -> None:
        if count := bisect_left(self._times, time):
            del self._times[:count], self._xs[:count], self._ys[:count]
            self._trained_on = range(self._trained_on.start - count, self._trained_on.stop - count)
