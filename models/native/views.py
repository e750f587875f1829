"""Views of bytes, which is how compiled code passes a text around.

A view has `len` and indexes, and is read-only. Unlike a slice of an array it counts no references,
so it is valid only while its source is, and until a `Vec` that it views grows.
"""

import operator
from typing import Any, Protocol

from numba import types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import NativeValue, models, register_model, unbox

from tagstream.models.native.errors import refusal
from tagstream.models.native.layout import VecType
from tagstream.models.native.lowering import INT64, POINTER, has_type
from tagstream.models.native.memory import (
    LENGTH,
    block_of,
    call_c,
    check_range,
    header,
    intrinsic,
    item_pointer,
)


class View(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, index: int) -> int: ...


class ViewType(types.Type):  # type: ignore[misc]
    pass


VIEW = ViewType("View")


@register_model(ViewType)
class _ViewModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: ViewType) -> None:
        super().__init__(manager, kind, [("start", types.voidptr), ("length", types.int64)])


@unbox(ViewType)  # type: ignore[untyped-decorator]
def _unbox_text(kind: ViewType, text: Any, c: Any) -> Any:
    """From `bytes`, or from a `str` as UTF-8, with no copy."""
    made = c.context.make_helper(c.builder, kind)
    length = made._get_ptr_by_name("length")
    with c.builder.if_else(has_type(c, text, "PyBytes_Type")) as (is_bytes, is_str):
        with is_bytes:
            made.start = call_c(c.builder, "PyBytes_AsString", POINTER, text)
            made.length = call_c(c.builder, "PyBytes_Size", INT64, text)
        with is_str:
            made.start = call_c(c.builder, "PyUnicode_AsUTF8AndSize", POINTER, text, length)
    return NativeValue(made._getvalue(), is_error=cgutils.is_null(c.builder, made.start))


def _locate(context: Any, builder: Any, kind: Any, source: Any, start: Any, stop: Any) -> Any:
    """A pointer to the bytes from `start` to `stop` of anything that `view` takes."""
    if isinstance(kind, VecType):
        block = block_of(builder, source)
        first, length = item_pointer(builder, kind, block, INT64(0)), header(builder, block, LENGTH)
    elif isinstance(kind, ViewType):
        first, length = cgutils.unpack_tuple(builder, source, 2)
    else:
        array = context.make_array(kind)(context, builder, source)
        first, length = builder.bitcast(array.data, POINTER), array.nitems
    check_range(context, builder, start, stop, length)
    return builder.gep(first, [start])


def _locate_next(context: Any, builder: Any, kind: Any, values: Any, count: Any) -> Any:
    """Likewise for `count` bytes, where `values` begin with the source and the start."""
    return _locate(context, builder, kind, values[0], values[1], builder.add(values[1], count))


def _require_bytes(kind: Any) -> None:
    is_buffer = isinstance(kind, types.Buffer) and kind.layout == "C"
    item = kind.dtype if is_buffer else getattr(kind, "item", None)
    if item != types.uint8 and kind != VIEW:
        raise refusal(f"only bytes have views, not {kind}")


@intrinsic
def view(_: Any, source: Any, start: Any, stop: Any) -> Any:
    """Part of a `Vec[Byte]`, of `bytes`, of an array of bytes or of another view."""
    _require_bytes(source)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        made = context.make_helper(builder, VIEW)
        made.start = _locate(context, builder, source, *values)
        made.length = builder.sub(values[2], values[1])
        return made._getvalue()

    return VIEW(source, types.int64, types.int64), emit


@intrinsic
def int64_at(_: Any, source: Any, offset: Any) -> Any:
    """The eight bytes from `offset` on, as one number."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _locate_next(context, builder, VIEW, values, INT64(8))
        return builder.load(builder.bitcast(pointer, INT64.as_pointer()), align=1)

    return types.int64(VIEW, types.int64), emit


@intrinsic
def copy_bytes(_: Any, target: Any, start: Any, source: Any) -> Any:
    """Overwrite a `Vec[Byte]` from `start` on with a view."""
    _require_bytes(target)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, length = cgutils.unpack_tuple(builder, values[2], 2)
        pointer = _locate_next(context, builder, target, values, length)
        cgutils.raw_memmove(builder, pointer, first, length, 1)
        return context.get_dummy_value()

    if not isinstance(target, VecType):
        return None
    return types.none(target, types.int64, VIEW), emit


@infer_global(len)
class _LengthTemplate(AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
        return types.int64(VIEW) if arguments[0] == VIEW else None


@imputils.lower_builtin(len, ViewType)  # type: ignore[untyped-decorator]
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_value(values[0], 1)


@infer_global(operator.getitem)
class _ItemTemplate(AbstractTemplate):  # type: ignore[misc]
    def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
        return types.int64(VIEW, types.int64) if arguments[0] == VIEW else None


@imputils.lower_builtin(operator.getitem, ViewType, types.Integer)  # type: ignore[untyped-decorator]
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = _locate_next(context, builder, VIEW, values, INT64(1))
    return builder.zext(builder.load(pointer), INT64)
