"""From annotated classes to memory layouts and Numba types."""

import hashlib
import inspect
from contextlib import suppress
from functools import cache, cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar, get_args, get_origin

import numpy as np
from numba import from_dtype, types

from tagstream.models.native.fingerprint import is_ours
from tagstream.posts.errors import TagstreamError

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

_FIELD_TYPES = "must be an int, a float, a bool, a Struct, or a Vec, Map or table of such"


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

    @cached_property
    def is_built_in(self) -> bool:
        """Whether no user's class has a part in it."""
        return all(is_ours(part.cls) for part in self.parts())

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


def owns_memory(kind: Any) -> bool:
    if not isinstance(kind, StructType):
        return False
    owned = (field.type for field in kind.fields.values() if not field.is_ref)
    return isinstance(kind, VecType) or any(map(owns_memory, owned))


def widened(kind: Any) -> Any:
    """The type that a stored value has once it is read."""
    if isinstance(kind, types.Integer) and kind != types.uint64:
        return types.int64
    return types.float64 if isinstance(kind, types.Float) else kind


def type_of(description: Struct) -> StructType:
    """The type of a described struct."""
    given = {k: type_of(v) for k, v in vars(description).items() if isinstance(v, Struct)}
    cls: type = type(description)
    if getattr(cls, "is_vec", False):
        raise TagstreamError("a Vec always starts empty, and is not described")
    kind = _struct_type(cls, (), tuple(given.items()))
    for name in vars(description).keys() - kind.fields.keys():
        raise TagstreamError(f"{cls.__name__} is given `{name}`, but declares no such field")
    return kind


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
            if name in vars(cls) and not is_ours(cls):
                raise _bad_field(cls, name, "cannot have a default; give it a value in `describe`")
            try:
                field = Field(given[name]) if name in given else _resolve(annotation, bound)
            except (TypeError, KeyError, RecursionError):
                raise _bad_field(cls, name, _FIELD_TYPES) from None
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
    cls = get_origin(annotation) or annotation
    if not issubclass(cls, Struct) or len(arguments) < len(getattr(cls, "__parameters__", ())):
        raise TypeError(annotation)
    return Field(_struct_type(cls, arguments))


def _bad_field(cls: type, name: str, cause: str) -> TagstreamError:
    place = cls.__module__
    with suppress(OSError, TypeError):  # there may be no source
        lines, first = inspect.getsourcelines(cls)
        below = next((n for n, line in enumerate(lines) if line.strip().startswith(f"{name}:")), 0)
        place = f"{inspect.getfile(cls)}, line {first + below}"
    return TagstreamError(f"{place}: the field {cls.__name__}.{name} {cause}")
