"""A kernel with its memory, as a model holds it from its first use on."""

import math
import threading
from collections.abc import Callable
from typing import Any

from tagstream.models import host
from tagstream.models.native import State, entry
from tagstream.models.native.fingerprint import is_ours
from tagstream.models.native.state import Arrays
from tagstream.models.parts.kernel import Kernel
from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.errors import TagstreamError

_EXAMPLE = ("user", "resource", 0.0, b"")  # of what `pack` gives


class LiveKernel:
    """A state, the ids that it uses, and the calls on it. All are used under `lock`.

    `predict` and `learn` take what `pack` gives, and then `top` or the packed tags. Each is `None`
    until it is first needed.
    """

    predict: Callable[..., list[str]] | None
    learn: Callable[..., None] | None

    def __init__(self, model: Any, vocabulary: Vocabulary) -> None:
        self._kernel, self.reads_text = model.own_kernel(), model.reads_text
        self.needs_supplies = model.needs_supplies
        if not isinstance(self._kernel, Kernel):
            name = type(model).__name__
            raise TagstreamError(f"{name}.describe must return a Kernel, not {self._kernel!r}")
        self.lock = vocabulary.lock
        self.parts_lock = threading.RLock()
        self._take(vocabulary, self._new_state(vocabulary, not is_ours(type(model))))

    def bind_predict(self) -> Callable[..., list[str]]:
        self.predict = host.predict_one.bound(self.state, *_EXAMPLE, 1)
        return self.predict

    def bind_learn(self) -> Callable[..., None]:
        self.learn = host.learn_one.bound(self.state, *_EXAMPLE, b"")
        return self.learn

    def ask(self, question: entry, *packed: Any) -> Any:
        """Call another entry with what `pack` gives."""
        if question not in self._questions:
            self._questions[question] = question.bound(self.state, *_EXAMPLE)
        return self._questions[question](*packed)

    def restore(self, names: Arrays, arrays: Arrays, is_checked: bool) -> None:
        """Go on from these, in new memory. Whoever still has the old state can use that."""
        vocabulary = Vocabulary()
        vocabulary.restore(names)
        vocabulary.lock = self.lock  # for which other threads may be waiting
        state = self._new_state(vocabulary, is_checked or self.state.is_checked)
        state.restore(arrays)
        with self.lock:
            self._take(vocabulary, state)

    def _new_state(self, vocabulary: Vocabulary, is_checked: bool) -> State:
        settings = {"names": vocabulary.state, "reads_text": self.reads_text, "clock": -math.inf}
        return State(host.Host(kernel=self._kernel, **settings), is_checked)

    def _take(self, vocabulary: Vocabulary, state: State) -> None:
        self.vocabulary, self.state = vocabulary, state
        self._questions: dict[entry, Any] = {}
        self.predict = self.learn = None
