"""Teaches Numba `len(vec)`, `vec[i]`, `for item in vec`, and views as arrays."""

import operator
from typing import Any

from numba import types
from numba.core import cgutils, imputils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import models, register_model

from tagstream.models.native.errors import refusal
from tagstream.models.native.layout import (
    StructType,
    VecIteratorType,
    VecType,
    dtype_of,
    owns_memory,
    widened,
)
from tagstream.models.native.lowering import INT64, load, store
from tagstream.models.native.memory import (
    CAPACITY,
    LENGTH,
    block_of,
    check_range,
    header,
    intrinsic,
    item_pointer,
    zeros,
)


def _operation(function: Any, arity: int, signature_for: Any) -> Any:
    """Define `function` on a `Vec` and `arity - 1` more arguments."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: tuple[Any, ...], keywords: Any) -> Any:
            return signature_for(arguments[0]) if isinstance(arguments[0], VecType) else None

    infer_global(function)(Template)
    return imputils.lower_builtin(function, VecType, *[types.Any] * (arity - 1))


def _checked_item(context: Any, builder: Any, kind: VecType, vec: Any, index: Any) -> Any:
    block = block_of(builder, vec)
    check_range(
        context, builder, index, builder.add(index, INT64(1)), header(builder, block, LENGTH)
    )
    return item_pointer(builder, kind, block, index)


@_operation(len, 1, lambda vec: types.int64(vec))  # type: ignore[untyped-decorator]
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return header(builder, block_of(builder, values[0]), LENGTH)


@_operation(operator.getitem, 2, lambda vec: widened(vec.item)(vec, types.int64))  # type: ignore[untyped-decorator]
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind = signature.args[0]
    return load(context, builder, kind.item, _checked_item(context, builder, kind, *values))


@_operation(operator.setitem, 3, lambda vec: types.none(vec, types.int64, widened(vec.item)))  # type: ignore[untyped-decorator]
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, _, given = signature.args
    if owns_memory(given):
        raise refusal(f"a {given} holds lists and cannot be copied; use `push` and fill the item")
    pointer = _checked_item(context, builder, kind, values[0], values[1])
    if isinstance(given, StructType):
        cgutils.raw_memmove(builder, pointer, values[2], INT64(given.dtype.itemsize), 1)
    else:
        store(context, builder, kind.item, pointer, values[2], given)
    return context.get_dummy_value()


@register_model(VecIteratorType)
class _IteratorModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VecIteratorType) -> None:
        position = types.EphemeralPointer(types.int64)
        members = [("block", types.voidptr), ("length", types.int64), ("position", position)]
        super().__init__(manager, kind, members)


@imputils.lower_builtin("getiter", VecType)  # type: ignore[untyped-decorator]
def _iterate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    iterator = context.make_helper(builder, signature.return_type)
    iterator.block = block_of(builder, values[0])
    iterator.length = header(builder, iterator.block, LENGTH)
    iterator.position = cgutils.alloca_once_value(builder, INT64(0))
    return iterator._getvalue()


@imputils.lower_builtin("iternext", VecIteratorType)  # type: ignore[untyped-decorator]
@imputils.iternext_impl(imputils.RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    kind = signature.args[0].vec
    iterator = context.make_helper(builder, signature.args[0], values[0])
    position = builder.load(iterator.position)
    has_more = builder.icmp_signed("<", position, iterator.length)
    result.set_valid(has_more)
    with builder.if_then(has_more):
        item = item_pointer(builder, kind, iterator.block, position)
        result.yield_(load(context, builder, kind.item, item))
        builder.store(builder.add(position, INT64(1)), iterator.position)


@intrinsic
def capacity(_: Any, vec: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return header(builder, block_of(builder, values[0]), CAPACITY)

    return types.int64(vec), emit


@intrinsic
def item_size(_: Any, vec: Any) -> Any:
    return types.int64(vec), lambda *_: INT64(dtype_of(vec.item).itemsize)


@intrinsic
def item_address(_: Any, vec: Any, index: Any) -> Any:
    """Where an item is, or would be. The index is not checked."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = item_pointer(builder, vec, block_of(builder, values[0]), values[1])
        return builder.ptrtoint(pointer, INT64)

    return types.int64(vec, types.int64), emit


@intrinsic
def blank_item(_: Any, vec: Any) -> Any:
    """An empty item that must not be written to."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return load(context, builder, vec.item, zeros(builder, dtype_of(vec.item).itemsize))

    return widened(vec.item)(vec), emit


@intrinsic
def swap_items(_: Any, vec: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        size = dtype_of(vec.item).itemsize
        a, b = (_checked_item(context, builder, vec, values[0], index) for index in values[1:])
        spare = cgutils.alloca_once(builder, cgutils.int8_t, size=size)
        for target, source in ((spare, a), (a, b), (b, spare)):
            cgutils.raw_memmove(builder, target, source, INT64(size), 1)
        return context.get_dummy_value()

    return types.none(vec, types.int64, types.int64), emit


@intrinsic
def array_view(_: Any, vec: Any, start: Any, stop: Any) -> Any:
    """Part of a `Vec` of numbers as a NumPy array."""
    kind = types.Array(vec.item, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        block = block_of(builder, values[0])
        check_range(context, builder, values[1], values[2], header(builder, block, LENGTH))
        first = item_pointer(builder, vec, block, values[1])
        return _array(context, builder, kind, first, builder.sub(values[2], values[1]))

    return kind(vec, types.int64, types.int64), emit


@intrinsic
def floats(_: Any, struct: Any) -> Any:
    """A struct that holds only 32-bit floats, as a NumPy array."""
    if owns_memory(struct):
        raise refusal(f"a {struct} holds lists, not only floats")
    kind = types.Array(types.float32, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _array(context, builder, kind, values[0], INT64(struct.dtype.itemsize // 4))

    return kind(struct), emit


def _array(context: Any, builder: Any, kind: Any, pointer: Any, length: Any) -> Any:
    array, size = context.make_array(kind)(context, builder), INT64(kind.dtype.bitwidth // 8)
    data = builder.bitcast(pointer, array.data.type)
    context.populate_array(
        array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
    )
    return array._getvalue()
