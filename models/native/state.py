"""The memory behind a struct, as Python holds, measures, saves and restores it."""

import ctypes
import weakref
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native.columns import items_of, set_items
from tagstream.models.native.compiler import compiling, entry
from tagstream.models.native.fingerprint import is_ours
from tagstream.models.native.layout import Struct, StructType, VecType, dtype_of, type_of
from tagstream.models.native.memory import HEADER_BYTES, bytes_held, erase
from tagstream.posts.errors import TagstreamError

Arrays = Mapping[str, NDArray[Any]]

_Place = tuple[NDArray[Any], np.dtype[Any] | None]
"""Where a number is kept; or where the address of a `Vec` is, with the type of its items."""


class State:
    """A struct with memory of its own, which an `entry` function takes as that struct.

    A `Ref` field may be described with another `State`, which is then kept alive. Code that is
    given a state checks its indexes if `is_checked` says so, or if a user's class is part of it.
    """

    def __init__(self, description: Struct, is_checked: bool = False) -> None:
        self._description = description
        with compiling():
            self._numba_type_ = type_of(description)
        self.is_checked = is_checked or not self.layout.is_built_in
        memory = np.zeros(1, self.layout.dtype)
        self.record = memory.view()  # the struct, as an array of one
        self._places: dict[str, _Place] = {}
        self.address: int = memory.ctypes.data
        _initialize(self.record, self.layout, description)
        # Compiled now, because the garbage collector may run in the middle of another compilation.
        self._sweep = _sweep.bound(Part(self.layout, self.address, memory), False)
        # An array is in no cycle, so it goes only after each `__del__` that could use the state.
        weakref.finalize(self.record, self._sweep, True).atexit = False

    def __reduce__(self) -> NoReturn:
        raise TypeError("a State is not copied or pickled alone; copy the model that has it")

    @property
    def layout(self) -> StructType:
        return self._numba_type_

    @property
    def nbytes(self) -> int:
        """The memory held. Measuring it walks the whole state."""
        return int(self._sweep(False))

    def __getitem__(self, path: str) -> Any:
        """The number at a dotted path, or a view of the `Vec` there, valid until it next grows."""
        column, dtype = self._places.get(path) or self._find(path)
        if dtype is None:
            return column.item()
        block = column.item()
        size = ctypes.c_uint32.from_address(block).value * dtype.itemsize if block else 0
        items = (ctypes.c_char * size).from_address(block + HEADER_BYTES)
        items.owner = self.record  # type: ignore[attr-defined]
        return np.frombuffer(memoryview(items), dtype)

    def __setitem__(self, path: str, number: float) -> None:
        self._column(path)[0] = number

    def _find(self, path: str) -> _Place:
        kind = reduce(lambda kind, name: kind.fields[name].type, path.split("."), self._numba_type_)
        column, is_vec = self._column(path), isinstance(kind, VecType)
        self._places[path] = (column["block"], dtype_of(kind.item)) if is_vec else (column, None)
        return self._places[path]

    def _column(self, path: str) -> NDArray[Any]:
        return reduce(lambda column, name: column[name], path.split("."), self.record)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """A copy as flat columns, named by the path to each field.

        A `Vec` has a column `path.length`, and its items follow one another under `path.item`.
        """
        return dict(_flatten(self._numba_type_, self.record.copy(), ""))

    def verify(self, arrays: Arrays) -> None:
        """Raise `ValueError` unless the arrays have the names, types and lengths of such a copy."""
        _verify(self.layout, arrays, "", 1)

    def upgraded(self, arrays: Arrays) -> Arrays:
        """Arrays that an earlier version saved, as this one lays them out."""
        return _upgraded(self.layout, arrays, "")

    def restore(self, arrays: Arrays) -> None:
        """Take the contents that `to_arrays` gave. Raises `ValueError` if they do not fit."""
        arrays = self.upgraded(arrays)
        self.verify(arrays)
        self._sweep(True)
        _initialize(self.record, self.layout, self._description)
        _fill(self._numba_type_, self.record, arrays, "")


@dataclass(frozen=True)
class Part:
    """A struct within a `State`, which an `entry` function takes as it would the whole."""

    layout: StructType
    address: int
    record: NDArray[Any]  # of the whole, to keep it alive
    is_checked: bool = False

    @property
    def _numba_type_(self) -> StructType:
        return self.layout


def part_of(whole: State | Part, field: str) -> Part:
    address = whole.address + whole.layout.offset(field)
    return Part(whole.layout.fields[field].type, address, whole.record, whole.is_checked)


def _initialize(record: NDArray[Any], kind: StructType, description: Struct) -> None:
    for name, value in vars(description).items():
        field = kind.fields[name]
        if isinstance(value, Struct) and not field.is_ref:
            _initialize(record[name], field.type, value)
        elif isinstance(value, State) and field.is_ref and value.layout == field.type:
            record[name] = value.address
        elif isinstance(value, Real | np.bool_) and not isinstance(field.type, StructType):
            record[name] = value
        else:
            raise TagstreamError(f"the field {kind.cls.__name__}.{name} cannot start as {value!r}")


def saved_fields(kind: StructType, path: str) -> Iterator[tuple[str, Any, str]]:
    """The name, type and column of each field that is saved, for a struct at `path`."""
    for name, field in kind.fields.items():
        if field.is_saved:
            yield name, field.type, f"{path}.{name}".lstrip(".")


def _upgraded(kind: Any, arrays: Arrays, path: str) -> Arrays:
    """A struct whose layout has changed has a static `upgraded(saved, blank, path)`."""
    if isinstance(kind, VecType) or not isinstance(kind, StructType):
        return arrays
    if is_ours(kind.cls) and hasattr(kind.cls, "upgraded"):
        blank = dict(_flatten(kind, np.zeros(1, kind.dtype), path))
        try:
            arrays = kind.cls.upgraded(arrays, blank, path)
        except KeyError as missing:
            raise ValueError(f"the column {missing} is missing") from None
    for _, inner, inner_path in saved_fields(kind, path):
        arrays = _upgraded(inner, arrays, inner_path)
    return arrays


def _flatten(kind: Any, values: NDArray[Any], path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(kind, VecType):
        lengths, items = items_of(kind, values)
        yield f"{path}.length", lengths
        yield from _flatten(kind.item, items, f"{path}.item")
    elif isinstance(kind, StructType):
        for name, inner, inner_path in saved_fields(kind, path):
            yield from _flatten(inner, values[name], inner_path)
    else:
        yield path, values


def _verify(kind: Any, arrays: Arrays, path: str, count: int) -> None:
    if isinstance(kind, VecType):
        _verify(np.dtype(np.uint32), arrays, f"{path}.length", count)
        _verify(kind.item, arrays, f"{path}.item", int(arrays[f"{path}.length"].sum()))
    elif isinstance(kind, StructType):
        for _, inner, inner_path in saved_fields(kind, path):
            _verify(inner, arrays, inner_path, count)
    elif not isinstance(arrays.get(path), np.ndarray) or arrays[path].shape != (count,):
        raise ValueError(f"the column {path} is missing or has the wrong length")
    elif arrays[path].dtype != dtype_of(kind):
        raise ValueError(f"the column {path} is {arrays[path].dtype}, not {dtype_of(kind)}")


def _fill(kind: Any, values: NDArray[Any], arrays: Arrays, path: str) -> None:
    if isinstance(kind, VecType):
        lengths = arrays[f"{path}.length"]
        items = np.zeros(int(lengths.sum()), dtype_of(kind.item))
        _fill(kind.item, items, arrays, f"{path}.item")
        set_items(values, lengths, items)
    elif isinstance(kind, StructType):
        for name, inner, inner_path in saved_fields(kind, path):
            _fill(inner, values[name], arrays, inner_path)
    else:
        values[:] = arrays[path]


@entry
def _sweep(struct: Struct, free: bool) -> int:
    if free:
        erase(struct)
    return bytes_held(struct)  # type: ignore[no-any-return]
