"""The settings to try: `bll_c:d=0.3|0.5|0.8`, or a class with lists of values."""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from tagstream.models import registry
from tagstream.models.registry import Model
from tagstream.posts.errors import InputError

MOST_CANDIDATES = 10_000

USUAL_VALUES = {
    "d": "0.1|0.3|0.5|0.8|1.2",
    "beta": "0.1|0.3|0.5|0.7|0.9",
    "lambda": "0.5|0.8|0.9|1",
    "epsilon": "0.0001|0.001|0.1|10|1000",
    "kappa": "0|0.1|0.3|0.6",
    "h": "1|5|30|180|1000",
    "days": "1|7|30|180|1000",
}
"""What is tried for a built-in model whose description lists no alternatives."""

_ALTERNATIVE = re.compile(r"(?:[^|()]|\((?:[^()]|\([^()]*\))*\))+")

Maker = str | Callable[..., Model]
"""A description, or what makes a model when it is called."""


def make(maker: Maker, seed: int) -> Model:
    """`seed` goes to a model that takes one, unless it is set already."""
    if isinstance(maker, str):
        return registry.create(maker, seed)
    is_open = "seed" in inspect.signature(maker).parameters.keys() - getattr(maker, "keywords", ())
    return maker(seed=seed) if is_open else maker()


def usual_values(spec: str) -> dict[str, str]:
    """The alternatives for the parameters that a built-in model's description leaves unset."""
    name, settings = registry.parse_spec(spec)
    if not (cls := registry.builtin_class(name)):
        return {}
    unset = registry.parameters_of(cls).keys() - settings.keys()
    return {key: text for key, text in USUAL_VALUES.items() if key in unset}


@dataclass(frozen=True)
class Grid:
    """Ways to make each candidate, and the model that it is to improve on, by their names."""

    name: str
    candidates: Mapping[str, Maker]
    defaults: Mapping[str, Maker]
    """The model with the varied parameters left out. There is none if it needs them."""

    @classmethod
    def parse(cls, spec: str) -> "Grid":
        name, settings = registry.parse_spec(spec)
        model = registry.find_class(name)
        if "|" not in spec:
            if not (usual := usual_values(spec)):
                raise InputError(f"{spec} has nothing to try: list values as {name}:key=1|2|3")
            settings |= usual
        fixed = {key: text for key, text in settings.items() if "|" not in text}
        defaults = [_spec(name, fixed)] if _can_omit(model, settings.keys() - fixed.keys()) else []
        return cls(spec, {one: one for one in _expand(name, settings)}, {d: d for d in defaults})

    @classmethod
    def of(cls, model: Callable[..., Model], /, **values: Iterable[Any]) -> "Grid":
        """Every combination of the values, as in `Grid.of(MyModel, decay=[0.1, 0.5])`."""
        name = getattr(model, "name", None) or getattr(model, "__name__", "model")
        for key, listed in values.items():
            if isinstance(listed, str) or not isinstance(listed, Iterable):
                raise InputError(f"{key} needs a list of values to try, not {listed!r}")
        settings = _combinations(name, {key: list(listed) for key, listed in values.items()})
        candidates = {_spec(name, one): partial(model, **one) for one in settings}
        return cls(name, candidates, {name: model} if _can_omit(model, values) else {})

    def check(self) -> None:
        """Make each model once, so that a bad value is found before any has run."""
        for name, maker in {**self.candidates, **self.defaults}.items():
            registry.require_model(make(maker, 0), name)


def _expand(name: str, settings: Mapping[str, str]) -> list[str]:
    values = {key: _alternatives(text) for key, text in settings.items()}
    return [_spec(name, one) for one in _combinations(name, values)]


def _alternatives(text: str) -> list[str]:
    """A model in parentheses may be a grid itself: `(bll_c:d=0.3|0.5)`."""
    found = []
    for value in map(str.strip, _ALTERNATIVE.findall(text)):
        if "|" not in value:
            found.append(value)
        elif ":" in value:
            found += [f"({spec})" for spec in _expand(*registry.parse_spec(value[1:-1]))]
        else:
            found += _alternatives(value[1:-1])
    return list(dict.fromkeys(found))


def _combinations(name: str, values: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    count = math.prod(map(len, values.values()))
    if not 0 < count <= MOST_CANDIDATES:
        raise InputError(
            f"the grid of {name} has {count:,} settings; it may have 1 to {MOST_CANDIDATES:,}"
        )
    return [dict(zip(values, one, strict=True)) for one in product(*values.values())]


def _spec(name: str, settings: Mapping[str, Any]) -> str:
    listed = ",".join(f"{key.rstrip('_')}={value}" for key, value in settings.items())
    return f"{name}:{listed}" if listed else name


def _can_omit(model: Callable[..., Any], keys: Iterable[str]) -> bool:
    parameters = inspect.signature(model).parameters.values()
    required = {p.name.rstrip("_") for p in parameters if p.default is p.empty}
    return required.isdisjoint(key.rstrip("_") for key in keys)
