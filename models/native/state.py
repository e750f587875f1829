"""The memory behind a struct, as Python holds, measures, saves and restores it."""

import ctypes
import weakref
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native.compiler import compiling, entry
from tagstream.models.native.layout import Struct, StructType, VecType, dtype_of, type_of
from tagstream.models.native.memory import (
    HEADER_BYTES,
    LENGTH,
    bytes_held,
    erase,
    move_bytes,
    peek,
    set_header,
)
from tagstream.models.native.vec import grown

Arrays = Mapping[str, NDArray[Any]]


class State:
    """A struct with memory of its own, which an `entry` function takes as that struct.

    A `Ref` field may be described with another `State`, which is then kept alive.
    """

    def __init__(self, description: Struct) -> None:
        self._description = description
        with compiling():
            self._numba_type_ = type_of(description)
        self._record = np.zeros(1, self._numba_type_.dtype)
        self.address: int = self._record.ctypes.data
        _initialize(self._record, description)
        # Compiled now, because the garbage collector may run in the middle of another compilation.
        self._sweep = _sweep.specialized(self)
        self._sweep(self, False)
        owner = _Remains(self._numba_type_, self._record)
        weakref.finalize(self, self._sweep, owner, True).atexit = False

    @property
    def layout(self) -> StructType:
        return self._numba_type_

    @property
    def nbytes(self) -> int:
        """The memory held. Measuring it walks the whole state."""
        return int(self._sweep(self, False))

    def __getitem__(self, path: str) -> Any:
        """The number at a dotted path, or a view of the `Vec` there, valid until it next grows."""
        kind = reduce(lambda kind, name: kind.fields[name].type, path.split("."), self._numba_type_)
        value = self._column(path)
        if not isinstance(kind, VecType):
            return value.item()
        block, dtype = value["block"].item(), dtype_of(kind.item)
        size = ctypes.c_uint32.from_address(block).value * dtype.itemsize if block else 0
        items = (ctypes.c_char * size).from_address(block + HEADER_BYTES)
        return np.frombuffer(memoryview(items), dtype)

    def __setitem__(self, path: str, number: float) -> None:
        self._column(path)[0] = number

    def _column(self, path: str) -> NDArray[Any]:
        return reduce(lambda column, name: column[name], path.split("."), self._record)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """A copy as flat columns, named by the path to each field.

        A `Vec` has a column `path.length`, and its items follow one another under `path.item`.
        """
        return dict(_flatten(self._numba_type_, self._record.copy(), ""))

    def restore(self, arrays: Arrays) -> None:
        """Take the contents that `to_arrays` gave. Raises `ValueError` if they do not fit."""
        _verify(self._numba_type_, arrays, "", 1)
        self._sweep(self, True)
        _initialize(self._record, self._description)
        _fill(self._numba_type_, self._record, arrays, "")


class _Remains:
    """What is left to free once a `State` is gone."""

    def __init__(self, kind: StructType, record: NDArray[Any]) -> None:
        self._numba_type_, self.record, self.address = kind, record, record.ctypes.data


def _initialize(record: NDArray[Any], description: Struct) -> None:
    for name, value in vars(description).items():
        if isinstance(value, Struct):
            _initialize(record[name], value)
        else:
            record[name] = value.address if isinstance(value, State) else value


def saved_fields(kind: StructType, path: str) -> Iterator[tuple[str, Any, str]]:
    """The name, type and column of each field that is saved, for a struct at `path`."""
    for name, field in kind.fields.items():
        if field.is_saved:
            yield name, field.type, f"{path}.{name}".lstrip(".")


def _flatten(kind: Any, values: NDArray[Any], path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(kind, VecType):
        dtype = dtype_of(kind.item)
        lengths, items = _gather(values["block"].copy(), dtype.itemsize)
        yield f"{path}.length", lengths
        yield from _flatten(kind.item, items.view(dtype), f"{path}.item")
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
    elif path not in arrays or arrays[path].shape != (count,):
        raise ValueError(f"the column {path} is missing or has the wrong length")
    elif arrays[path].dtype != dtype_of(kind):
        raise ValueError(f"the column {path} is {arrays[path].dtype}, not {dtype_of(kind)}")


def _fill(kind: Any, values: NDArray[Any], arrays: Arrays, path: str) -> None:
    if isinstance(kind, VecType):
        lengths = np.array(arrays[f"{path}.length"])
        items = np.zeros(int(lengths.sum()), dtype_of(kind.item))
        _fill(kind.item, items, arrays, f"{path}.item")
        values["block"] = _scatter(lengths, items.ctypes.data, items.itemsize)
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


@entry
def _gather(blocks: NDArray[np.int64], size: int) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    lengths, total = np.empty(len(blocks), np.uint32), 0
    for index in range(len(blocks)):
        lengths[index] = peek(blocks[index], np.uint32) if blocks[index] else 0
        total += lengths[index] * size
    items = np.empty(total, np.uint8)
    target = np.int64(items.ctypes.data)
    for index in range(len(blocks)):
        move_bytes(target, blocks[index] + HEADER_BYTES, lengths[index] * size)
        target += lengths[index] * size
    return lengths, items


@entry
def _scatter(lengths: NDArray[np.uint32], source: int, size: int) -> NDArray[np.int64]:
    blocks = np.empty(len(lengths), np.int64)
    for index in range(len(lengths)):
        length, block = int(lengths[index]), 0
        if length:
            block = grown(0, length, size)
            set_header(block, LENGTH, length)
            move_bytes(block + HEADER_BYTES, source, length * size)
            source += length * size
        blocks[index] = block
    return blocks
