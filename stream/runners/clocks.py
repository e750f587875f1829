"""How far a model in Python has learned, so that a later run counts earlier posts as late."""

import hashlib
import math
import pickle
from types import SimpleNamespace

from tagstream.models.adapters.base import learners, with_held, with_parts
from tagstream.models.base import CompiledModel

_CLOCK = "_tagstream_trained_until"
"""An attribute of the model, so that its copies and pickles have it too."""

_of_slotted: dict[int, tuple[object, float]] = {}
"""By id, each model that takes no attribute, with its clock."""


def trained_until(model: object) -> float:
    """The time of the latest post that a model, or one inside it, is known to have learned."""
    return max(map(_own_clock, with_held(model)))


class Learners:
    """The models that a run teaches. A user's wrapper teaches those inside it that change."""

    def __init__(self, model: object) -> None:
        parts = set(map(id, with_parts(model)))
        held = [one for one in with_held(model) if id(one) not in parts]
        self._held = [(one, _digest(one)) for one in held if not isinstance(one, CompiledModel)]

    def set_clocks(self, model: object, clock: float) -> None:
        changed = [one for one, before in self._held if not before or before != _digest(one)]
        for learner in (*learners(model), *changed):
            if clock <= _own_clock(learner):
                continue
            if hasattr(learner, "__dict__"):
                vars(learner)[_CLOCK] = float(clock)
            else:
                _of_slotted[id(learner)] = learner, clock


def _own_clock(model: object) -> float:
    clock = getattr(model, "__dict__", {}).get(_CLOCK, -math.inf)
    if id(model) in _of_slotted:
        clock = _of_slotted[id(model)][1]
    if isinstance(model, CompiledModel) and model.has_state:
        clock = max(clock, model.state["clock"])
    return float(clock)


def _digest(model: object) -> bytes | None:
    """Of all its state, or `None` if that cannot be read."""
    digest = hashlib.sha256()
    try:
        pickle.dump(model, SimpleNamespace(write=digest.update))
    except Exception:
        return None
    return digest.digest()
