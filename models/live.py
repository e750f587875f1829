"""A kernel with its memory, as a model holds it from its first use on."""

import math
from functools import cached_property
from typing import Any

from tagstream.models import host
from tagstream.models.native import State
from tagstream.models.native.fingerprint import is_ours
from tagstream.models.parts.kernel import Kernel
from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.errors import TagstreamError

_ANY_POST = (b"", 0.0, 0)  # only its types matter


class LiveKernel:
    """What belongs together and so is replaced together: a state, its ids and the calls on it."""

    def __init__(self, model: Any, vocabulary: Vocabulary, is_checked: bool = False) -> None:
        kernel = model.describe()
        if not isinstance(kernel, Kernel):
            name = type(model).__name__
            raise TagstreamError(f"{name}.describe must return a Kernel, not {kernel!r}")
        self.vocabulary, self.lock = vocabulary, vocabulary.lock
        description = host.Host(
            kernel=kernel, names=vocabulary.state, reads_text=model.reads_text, clock=-math.inf
        )
        self.state = State(description, is_checked or not is_ours(type(model)))

    @cached_property
    def predict(self) -> Any:
        return host.predict_one.exact(self.state, *_ANY_POST, 1)

    @cached_property
    def learn(self) -> Any:
        return host.learn_one.exact(self.state, *_ANY_POST)
