"""The Python half of a built-in model: a River estimator around a compiled kernel."""

import copy
import inspect
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from river import base

from tagstream.models.live import LiveKernel
from tagstream.models.native import State, entry
from tagstream.models.native.compiler import compiling
from tagstream.models.native.fingerprint import is_ours
from tagstream.models.native.state import Arrays
from tagstream.models.packing import pack, pack_tags
from tagstream.models.parameters import whole
from tagstream.models.parts.kernel import Kernel
from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.errors import InputError

Scope = Literal["user", "shared", "whole"]

TOP = 10
_MAX_TOP = 2**63 - 1


class CompiledModel(base.Estimator):
    """An estimator whose state is a `Kernel`. The state is made when it is first needed.

    Any thread may call it: calls take turns. Its parameters are fixed once it has state.
    """

    scope: Scope = "shared"
    """What a worker must learn to score some users: only their posts (`user`), also the shared
    parts of everyone's (`shared`), or all of every post, so that one worker runs it (`whole`)."""

    reads_text: bool = False
    """Whether the kernel is given words, text, body, link and topics."""

    @property
    def needs_supplies(self) -> bool:
        """Whether the kernel needs work done in Python before each call."""
        return False

    @property
    def parts(self) -> Sequence[Any]:
        """The models that it asks and teaches from Python."""
        return ()

    @property
    def caveats(self) -> Sequence[str]:
        """What a result should say about this model's figures."""
        return ()

    @abstractmethod
    def describe(self) -> Kernel:
        """Describe the kernel for this model's parameters."""

    def own_kernel(self) -> Kernel:
        """`describe`, for this model's own state and not as a part of another kernel."""
        return self.describe()

    def save_parts(self, folder: Path) -> None:
        """Write what its `parts` have learned."""

    def load_parts(self, folder: Path) -> None:
        """Go on from what `save_parts` wrote, once the state has been restored."""

    def _supply(self, x: Mapping[str, Any], tags: bytes = b"") -> None:
        """Under the lock, get ready to predict `x`, or to learn it with these packed tags."""

    def learn_one(self, x: Mapping[str, Any], y: Iterable[str]) -> None:
        """Learn that the post `x` has the tags `y`.

        A post that is older than one already learned is learned at that one's time.
        """
        live, tags = self._live, pack_tags(y)
        user, resource, time, content = pack(x, live.reads_text)
        if tags:
            try:  # as in `predict_one`
                live.lock.acquire()
                if live.needs_supplies:
                    self._supply(x, tags)
                (live.learn or live.bind_learn())(user, resource, time, content, tags)
            finally:
                live.lock.release()

    @property
    def state(self) -> State:
        return self._live.state

    @property
    def has_state(self) -> bool:
        return "_live" in vars(self)

    @property
    def lock(self) -> AbstractContextManager[Any]:
        """Hold this to read `state`, or to make several calls with no other thread's between."""
        return self._live.lock

    @property
    def parts_lock(self) -> AbstractContextManager[Any]:
        """Hold this to call its `parts`, which may be slow. Do not wait for `lock` meanwhile."""
        return self._live.parts_lock

    @property
    def vocabulary(self) -> Vocabulary:
        """The ids in use. Models can share one, if it is set before they have any state."""
        if not self.has_state:
            with compiling():
                if not self.has_state:
                    return vars(self).setdefault("_vocabulary", Vocabulary())  # type: ignore[no-any-return]
        return self._live.vocabulary

    @vocabulary.setter
    def vocabulary(self, shared: Vocabulary) -> None:
        with compiling():
            if not self.has_state:
                vars(self)["_vocabulary"] = shared
            elif shared is not self.vocabulary:
                raise InputError(f"{self} is in use already, so it keeps its vocabulary")

    def to_arrays(self) -> tuple[Arrays, Arrays]:
        """A copy of the names and of the state, taken at one moment."""
        with self.lock:
            return self.vocabulary.state.to_arrays(), self.state.to_arrays()

    def restore(self, names: Arrays, state: Arrays, is_checked: bool = False) -> None:
        """Take what `to_arrays` gave. Arrays from outside need code that `is_checked`."""
        self._live.restore(names, state, is_checked)

    def detach(self) -> None:
        """Go on with ids that no other model shares, so that changing them harms none."""
        with self.lock:
            self.restore(*self.to_arrays())

    def clone(self, new_params: Any = None, include_attributes: bool = False) -> Self:
        """River's `clone`. With `include_attributes`, an independent copy of what was learned."""
        clone = super().clone(new_params)
        if include_attributes:
            parameters = clone._get_params()
            if self.has_state and parameters != self._get_params():
                raise InputError(f"what {self} has learned does not fit other parameters")
            derived = {*parameters, "scope", "reads_text"} if new_params else parameters
            others = {k: v for k, v in self.__getstate__().items() if k not in derived}
            clone.__setstate__(copy.deepcopy(others))
        return clone

    @cached_property
    def _live(self) -> LiveKernel:
        with compiling():  # which one thread does at a time
            if not self.has_state:
                vars(self)["_live"] = LiveKernel(self, self.vocabulary)
                vars(self).pop("_vocabulary")
                self._fix_parameters()
        return vars(self)["_live"]  # type: ignore[no-any-return]

    def _fix_parameters(self) -> None:
        vars(self)["_is_fixed"] = True
        for value in list(vars(self).values()):
            for inner in value if isinstance(value, list | tuple) else [value]:
                if isinstance(inner, CompiledModel) and "_is_fixed" not in vars(inner):
                    inner._fix_parameters()

    def _ask(self, question: entry, x: Mapping[str, Any]) -> Any:
        with self.lock:
            return self._live.ask(question, *pack(x, self.reads_text))

    @property
    def _raw_memory_usage(self) -> int:
        with self.lock:
            return self.state.nbytes + self.vocabulary.state.nbytes

    def __setattr__(self, name: str, value: Any) -> None:
        """A new value of a parameter is checked and takes effect, or else is refused."""
        constructor = type(self).__init__
        parameters = list(inspect.signature(constructor).parameters)[1:]
        if "_is_fixed" in vars(self) and name in (*parameters, "reads_text"):
            if value != getattr(self, name, None):
                instead = f"use model.clone({{{name!r}: ...}}) for a new one"
                raise InputError(f"{name} cannot change once {self} is in use; {instead}")
        elif name in parameters and name in vars(self) and is_ours(constructor):
            given = {key: getattr(self, key) for key in parameters} | {name: value}
            remade = object.__new__(type(self))
            constructor(remade, **given)
            vars(self).update(vars(remade))
        else:
            super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        kept = vars(self).copy()
        for name in ("_live", "_vocabulary", "_is_fixed"):
            kept.pop(name, None)
        if self.has_state:
            kept |= {"_arrays": self.to_arrays(), "_is_checked": self.state.is_checked}
        return kept

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if arrays := vars(self).pop("_arrays", None):
            self.restore(arrays[0], arrays[1], vars(self).pop("_is_checked", False))


class Recommender(CompiledModel):
    """A built-in tag recommender."""

    name: ClassVar[str]
    """What `-m` calls it."""

    def predict_one(self, x: Mapping[str, Any], top: int = TOP) -> list[str]:
        """Up to `top` tags for the post `x`, best first. Asking changes no later answer."""
        if type(top) is not int or not 1 <= top <= _MAX_TOP:
            top = int(whole("top", top, 1, _MAX_TOP))
        live = self._live
        user, resource, time, content = pack(x, live.reads_text)
        try:  # `with` costs 4% more; acquiring within lets no Ctrl-C leave the lock held
            live.lock.acquire()
            if live.needs_supplies:
                self._supply(x)
            return (live.predict or live.bind_predict())(user, resource, time, content, top)
        finally:
            live.lock.release()

    def score_one(self, x: Mapping[str, Any], top: int = TOP) -> dict[str, float]:
        """The tags of `predict_one`, in order, with their scores."""
        with self.lock:
            tags = self.predict_one(x, top)
            return dict(zip(tags, self.state["ranking.best"]["score"].tolist(), strict=True))
