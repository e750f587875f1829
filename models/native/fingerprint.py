"""A digest of everything that decides what a function compiles to.

It follows the code itself, from a function to the helpers, methods and constants that it names,
whichever module or notebook they are in. Paths, comments and plain Python nearby play no part.
"""

import hashlib
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from enum import EnumMeta
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}  # known by their versions
_PLAIN = (int, float, complex, str, bytes, type(None), np.generic, np.dtype, range)


def is_ours(definition: Any) -> bool:
    """Whether a class or function is part of tagstream, and not a user's."""
    return str(definition.__module__).startswith("tagstream.")


def fingerprint(function: Any, classes: Iterable[type] = ()) -> str:
    """Of a function that may call the methods of `classes`."""
    walk = _Walk(classes)
    walk.add(function)
    return hashlib.sha256(repr(walk.found).encode()).hexdigest()


class _Walk:
    """Collects plain values that describe a function and all that it reaches."""

    def __init__(self, classes: Iterable[type]) -> None:
        self.found: list[Any] = []
        self._numbers: dict[Any, int] = {}  # of the functions met, in order
        self._unused_methods: dict[str, list[Any]] = defaultdict(list)
        for cls in classes:
            self.found.append([base.__qualname__ for base in cls.__mro__])
            for name, member in vars(cls).items():
                if isinstance(member, FunctionType | property):
                    self._unused_methods[name].append((cls.__qualname__, member))
                elif not name.startswith("__"):
                    self.add((name, member))

    def add(self, value: Any, attributes: Iterable[str] = ()) -> None:
        """Describe a value. Of a module, only the given `attributes` matter."""
        if isinstance(value, _PLAIN):
            self.found.append(value)
        elif isinstance(value, tuple | list):
            self.found.append((len(value), getattr(value, "_fields", None)))
            for item in value:
                self.add(item)
        elif isinstance(value, Set):
            self.found.append(sorted(map(repr, value)))
        elif isinstance(value, dict):
            self.add(list(value.items()))
        elif isinstance(value, np.ndarray):
            self.found += value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
        elif isinstance(value, CodeType):
            self.found += value.co_code, value.co_names, value.co_argcount
            self.add(value.co_consts)
        elif isinstance(value, ModuleType):
            self._add_module(value, list(attributes))
        elif isinstance(value, property):
            self.add(value.fget)
        elif isinstance(value, EnumMeta):
            self.found.append(list(value))
        elif isinstance(value, FunctionType) and not _is_library(value.__module__):
            self._add_function(value)
        else:
            self.found.append(getattr(value, "__qualname__", type(value).__qualname__))
            # A named tuple's class, an enum's member, or a function that Numba has wrapped
            for name in ("_fields", "_value_", "__wrapped__", "targetoptions"):
                self.add(getattr(value, name, None))

    def _add_module(self, module: ModuleType, attributes: list[str]) -> None:
        self.found.append(module.__name__)
        if not _is_library(module.__name__):
            for name in attributes:
                if name in vars(module):
                    self.add(vars(module)[name], [other for other in attributes if other != name])

    def _add_function(self, function: FunctionType) -> None:
        is_new = function not in self._numbers
        self.found.append(self._numbers.setdefault(function, len(self._numbers)))
        if not is_new:
            return
        code = function.__code__
        if not is_ours(function):  # whose errors name their line
            self.found += function.__module__, list(code.co_lines())
        elif function.__doc__:
            code = code.replace(co_consts=(None, *code.co_consts[1:]))
        self.add((code, function.__defaults__, vars(function)))
        names = list(dict.fromkeys(_names_in(code)))
        for cell in function.__closure__ or ():
            self.add(cell.cell_contents, names)
        for name in names:
            self.add(function.__globals__.get(name), names)
            self.add(self._unused_methods.pop(name, None))


def _names_in(code: CodeType) -> Iterator[str]:
    """The globals and attributes that some code names."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_library(module: str | None) -> bool:
    return str(module).partition(".")[0] in _LIBRARIES
