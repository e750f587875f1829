"""The Python half of a built-in model: a River estimator around a compiled kernel."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from river import base

from tagstream.models import host
from tagstream.models.native import State
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.words import fold
from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.errors import InputError
from tagstream.posts.post import clean_name, clean_tags, clean_text, clean_time, clean_topics

Scope = Literal["user", "shared", "whole"]

TOP = 10
_NO_WEIGHTS = np.empty(0)


class CompiledModel(base.Estimator):
    """An estimator whose state is a `Kernel`. The state is made when it is first needed."""

    scope: Scope = "shared"
    """What a worker must learn to score some users: only their posts (`user`), also the shared
    parts of everyone's (`shared`), or all of every post, so that one worker runs it (`whole`)."""

    reads_text: bool = False
    """Whether the kernel is given words, text, link and topics."""

    @abstractmethod
    def describe(self) -> Kernel:
        """Describe the kernel for this model's parameters."""

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """The ids in use. Models can share one, if it is set before they have any state."""
        return Vocabulary()

    @cached_property
    def state(self) -> State:
        names = self.vocabulary.state
        return State(
            host.Host(
                kernel=self.describe(), names=names, reads_text=self.reads_text, clock=-math.inf
            )
        )

    @property
    def has_state(self) -> bool:
        return "state" in vars(self)

    def learn_one(self, x: Mapping[str, Any], y: Iterable[str]) -> None:
        """Learn that the post `x` has the tags `y`.

        A post that is older than one already learned is learned at that one's time.
        """
        tags = clean_tags(y)
        arguments = self._pack(x, tags)
        if tags:
            self._learn_one(self.state, *arguments)

    def _pack(
        self, x: Mapping[str, Any], tags: tuple[str, ...] = ()
    ) -> tuple[bytes, float, NDArray[np.float64]]:
        try:
            fields = [clean_name(x["user"], "user"), clean_name(x["resource"], "resource")]
            time = clean_time(x["time"])
        except KeyError as missing:
            raise InputError(
                f"x needs a user, a resource and a time; it has no {missing}"
            ) from None
        weights = _NO_WEIGHTS
        if self.reads_text:
            fields.append(fold(clean_text(x.get("text"))))
            if topics := dict(clean_topics(x.get("topics"))):
                fields += topics
                weights = np.array(list(topics.values()))
        return host.SEPARATOR.join(map(str.encode, (*fields, *tags, ""))), time, weights

    @cached_property
    def _learn_one(self) -> Any:
        return host.learn_one.specialized(self.state)

    @property
    def _raw_memory_usage(self) -> int:
        return self.state.nbytes + self.vocabulary.state.nbytes

    def __getstate__(self) -> dict[str, Any]:
        cached = ("vocabulary", "state", "_learn_one", "_predict_one")
        kept = {name: value for name, value in vars(self).items() if name not in cached}
        if self.has_state:
            kept["_arrays"] = self.vocabulary.state.to_arrays(), self.state.to_arrays()
        return kept

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if arrays := vars(self).pop("_arrays", None):
            self.vocabulary.state.restore(arrays[0])
            self.state.restore(arrays[1])


class Recommender(CompiledModel):
    """A built-in tag recommender."""

    name: ClassVar[str]
    """What `-m` calls it."""

    def predict_one(self, x: Mapping[str, Any], top: int = TOP) -> list[str]:
        """Up to `top` tags for the post `x`, best first. Asking changes no later answer."""
        if top < 1:
            raise InputError(f"top must be at least 1, not {top}")
        tags = np.empty(top, np.int32)
        count = self._predict_one(self.state, *self._pack(x), tags)
        return list(map(self.vocabulary.__getitem__, tags.tolist()[:count]))

    def score_one(self, x: Mapping[str, Any], top: int = TOP) -> dict[str, float]:
        """The tags of `predict_one`, in order, with their scores."""
        tags = self.predict_one(x, top)
        return dict(zip(tags, self.state["ranking.best"]["score"].tolist(), strict=True))

    @cached_property
    def _predict_one(self) -> Any:
        return host.predict_one.specialized(self.state)
