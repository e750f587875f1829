"""From annotated classes to memory layouts and Numba types."""

import hashlib
import inspect
from functools import cache
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, get_args, get_origin

import numpy as np
from numba import from_dtype, types

_T = TypeVar("_T")

# Narrow numbers save memory. They are read as `int` and `float`, which are 64 bits wide.
Byte = Annotated[int, np.uint8]
Int32 = Annotated[int, np.int32]
UInt64 = Annotated[int, np.uint64]
Float32 = Annotated[float, np.float32]

Scratch = Annotated[_T, "scratch"]
"""Working space whose contents no later event needs. It is not saved."""

Ref = Annotated[_T, "ref"]
"""A reference to a struct that something else owns. It is not saved."""


class Struct:
    """Fields and compiled methods.

    In Python an instance only describes a value: `BaseLevel(d=0.5)` says which fields start at
    something other than zero. A field that is given a struct takes that struct's type.
    """

    def __init__(self, **initial: Any) -> None:
        vars(self).update(initial)


class Field(NamedTuple):
    type: Any
    is_ref: bool = False
    is_saved: bool = True
    id_of: str | None = None  # what the number stands for, if its annotation says so

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int64) if self.is_ref else dtype_of(self.type)


class StructType(types.Type):  # type: ignore[misc]
    """Numba's type for a reference to a struct."""

    def __init__(
        self, cls: type[Struct], fields: dict[str, Field], item: Field | None = None
    ) -> None:
        self.cls, self.fields = cls, fields
        self.item: Any = item and item.type
        self.item_id_of = item.id_of if item else None
        self.dtype: np.dtype[Any] = np.dtype(
            [(name, field.dtype) for name, field in fields.items()], align=True
        )
        inner = (getattr(field.type, "_code", 0) for field in (*fields.values(), item) if field)
        self._identity = (cls, *inner)  # Numba gives each distinct type a code
        shape = repr((cls.__module__, cls.__qualname__, fields, item))
        super().__init__(f"{cls.__name__}_{hashlib.sha256(shape.encode()).hexdigest()[:12]}")

    def offset(self, name: str) -> int:
        assert self.dtype.fields is not None
        return self.dtype.fields[name][1]

    @property
    def key(self) -> Any:
        """What tells types apart. A class that is defined again, as in a notebook, is another."""
        return self.name, self._identity

    def parts(self) -> "list[StructType]":
        """This type and every other that code could reach through it."""
        inner = [self.item, *(field.type for field in self.fields.values())]
        nested = (part for kind in inner if isinstance(kind, StructType) for part in kind.parts())
        return list(dict.fromkeys([self, *nested]))


class VecType(StructType, types.IterableType):  # type: ignore[misc]
    """Numba's type for a reference to a `Vec` of `item`."""

    @property
    def iterator_type(self) -> "VecIteratorType":
        return VecIteratorType(self)


class VecIteratorType(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, vec: VecType) -> None:
        self.vec = vec
        super().__init__(f"iter({vec})", widened(vec.item))


def dtype_of(kind: Any) -> np.dtype[Any]:
    return kind.dtype if isinstance(kind, StructType) else np.dtype(kind.name)


def widened(kind: Any) -> Any:
    """The type that a stored value has once it is read."""
    if isinstance(kind, types.Integer) and kind != types.uint64:
        return types.int64
    return types.float64 if isinstance(kind, types.Float) else kind


def type_of(description: Struct) -> StructType:
    """The type of a described struct."""
    given = {k: type_of(v) for k, v in vars(description).items() if isinstance(v, Struct)}
    cls: type = type(description)
    return _struct_type(cls, (), tuple(given.items()))


@cache
def _struct_type(
    cls: type[Struct], arguments: tuple[Any, ...], given: tuple[tuple[str, Any], ...] = ()
) -> StructType:
    fields = _fields(cls, arguments, dict(given))
    if getattr(cls, "is_vec", False):
        return VecType(cls, fields, arguments[0])
    return StructType(cls, fields)


def _fields(cls: type, arguments: tuple[Any, ...], given: dict[str, Any]) -> dict[str, Field]:
    bound = dict(zip(getattr(cls, "__parameters__", ()), arguments, strict=False))
    fields: dict[str, Field] = {}
    for base in vars(cls).get("__orig_bases__", cls.__bases__):
        origin = get_origin(base) or base
        if issubclass(origin, Struct):
            fields |= _fields(origin, tuple(_resolve(a, bound) for a in get_args(base)), given)
    for name, annotation in inspect.get_annotations(cls, eval_str=True).items():
        if getattr(annotation, "__origin__", None) is not ClassVar:
            marks = getattr(annotation, "__metadata__", ())
            is_ref = "ref" in marks
            field = Field(given[name]) if name in given else _resolve(annotation, bound)
            is_saved = not is_ref and "scratch" not in marks
            fields[name] = field._replace(is_ref=is_ref, is_saved=is_saved)
    return fields


def _resolve(annotation: Any, bound: dict[Any, Field]) -> Field:
    if get_origin(annotation) is Annotated:
        inner, mark, *others = get_args(annotation)
        if isinstance(mark, str):
            return _resolve(inner, bound)
        id_of = next((other for other in others if other not in ("scratch", "ref")), None)
        return Field(from_dtype(np.dtype(mark)), id_of=id_of)
    if isinstance(annotation, TypeVar):
        return bound[annotation]
    if annotation in (int, float, bool):
        return Field(from_dtype(np.dtype(annotation)))
    arguments = tuple(_resolve(argument, bound) for argument in get_args(annotation))
    return Field(_struct_type(get_origin(annotation) or annotation, arguments))
