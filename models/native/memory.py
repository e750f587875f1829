"""The few operations that compiled code cannot spell in Python: raw memory and the clock.

A `Vec` is one address. It is 0 while the `Vec` has never held anything, and else points to a block
that starts with two 32-bit numbers, the length and the capacity, followed by the items.
"""

import time
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from tagstream.models.native.layout import StructType, VecType, dtype_of, owns_memory
from tagstream.models.native.lowering import INT64, POINTER, field_pointer

HEADER_BYTES = 8
LENGTH, CAPACITY = 0, 1

_INT32 = ir.IntType(32)

intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def block_of(builder: Any, vec: Any) -> Any:
    return builder.load(builder.bitcast(vec, POINTER.as_pointer()))


def zeros(builder: Any, size: int) -> Any:
    """A pointer to constant zeros."""
    value = ir.Constant(ir.ArrayType(INT64, size // 8 + 1), None)
    name = builder.module.get_unique_name("zeros")
    return builder.bitcast(cgutils.global_constant(builder, name, value), POINTER)


def header(builder: Any, block: Any, which: int) -> Any:
    """The length or capacity of a block, which may be null."""
    safe = builder.select(cgutils.is_null(builder, block), zeros(builder, HEADER_BYTES), block)
    numbers = builder.bitcast(safe, _INT32.as_pointer())
    return builder.zext(builder.load(builder.gep(numbers, [INT64(which)])), INT64)


def item_pointer(builder: Any, kind: VecType, block: Any, index: Any) -> Any:
    offset = builder.mul(index, INT64(dtype_of(kind.item).itemsize))
    return builder.gep(block, [builder.add(offset, INT64(HEADER_BYTES))])


def call_c(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    shape = ir.FunctionType(returns, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


def check_range(context: Any, builder: Any, start: Any, stop: Any, length: Any) -> None:
    """Where indexes are checked, raise unless 0 ≤ start ≤ stop ≤ length."""
    if context.enable_boundscheck:
        past = (builder.icmp_unsigned(">", *pair) for pair in ((start, stop), (stop, length)))
        with cgutils.if_unlikely(builder, builder.or_(*past)):
            context.call_conv.return_user_exc(builder, IndexError, ("an index is out of range",))


def _each_block(builder: Any, kind: Any, value: Any, visit: Callable[[Any, Any], None]) -> None:
    """Emit code that visits every block under a value, the innermost first."""
    if isinstance(kind, VecType):
        block = block_of(builder, value)
        with builder.if_then(cgutils.is_not_null(builder, block)):
            if owns_memory(kind.item):
                with cgutils.for_range(builder, header(builder, block, LENGTH)) as loop:
                    item = item_pointer(builder, kind, block, loop.index)
                    _each_block(builder, kind.item, item, visit)
            visit(kind, block)
    elif isinstance(kind, StructType):
        for name, field in kind.fields.items():
            if not field.is_ref:
                _each_block(builder, field.type, field_pointer(builder, kind, value, name), visit)


@intrinsic
def erase(_: Any, value: Any) -> Any:
    """Free all that a struct holds and make it empty. A number is left alone."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def free(_: Any, block: Any) -> None:
            call_c(builder, "PyMem_RawFree", ir.VoidType(), block)

        if isinstance(value, StructType):
            _each_block(builder, value, values[0], free)
            cgutils.memset(builder, values[0], INT64(value.dtype.itemsize), 0)
        return context.get_dummy_value()

    return types.none(value), emit


@intrinsic
def bytes_held(_: Any, value: Any) -> Any:
    """The size of a struct and of every block under it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        total = cgutils.alloca_once_value(builder, INT64(value.dtype.itemsize))

        def count(kind: Any, block: Any) -> None:
            size = INT64(dtype_of(kind.item).itemsize)
            held = builder.mul(header(builder, block, CAPACITY), size)
            held = builder.add(held, INT64(HEADER_BYTES))
            builder.store(builder.add(builder.load(total), held), total)

        _each_block(builder, value, values[0], count)
        return builder.load(total)

    return types.int64(value), emit


@intrinsic
def reallocate(_: Any, address: Any, size: Any) -> Any:
    """Python's `realloc`, which needs no GIL. It returns 0 when memory has run out."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        old = builder.inttoptr(values[0], POINTER)
        return builder.ptrtoint(call_c(builder, "PyMem_RawRealloc", POINTER, old, values[1]), INT64)

    return types.int64(types.int64, types.int64), emit


@intrinsic
def free_block(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        call_c(builder, "PyMem_RawFree", ir.VoidType(), builder.inttoptr(values[0], POINTER))
        return context.get_dummy_value()

    return types.none(types.int64), emit


@intrinsic
def move_bytes(_: Any, target: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to, start = (builder.inttoptr(value, POINTER) for value in values[:2])
        cgutils.raw_memmove(builder, to, start, values[2], 1)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), emit


@intrinsic
def zero_bytes(_: Any, target: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cgutils.memset(builder, builder.inttoptr(values[0], POINTER), values[1], 0)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64), emit


@intrinsic
def peek(_: Any, address: Any, number: Any) -> Any:
    """The number of a NumPy type at any address, aligned or not."""
    kind = number.instance_type

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = builder.inttoptr(values[0], context.get_data_type(kind).as_pointer())
        return builder.load(pointer, align=1)

    return kind(types.int64, number), emit


@intrinsic
def set_header(_: Any, block: Any, which: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        numbers = builder.inttoptr(values[0], _INT32.as_pointer())
        builder.store(builder.trunc(values[2], _INT32), builder.gep(numbers, [values[1]]))
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), emit


@intrinsic
def is_checked(_: Any) -> Any:
    """Whether this code is compiled with checks. Without them, what it guards costs nothing."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.get_constant(types.boolean, bool(context.enable_boundscheck))

    return types.boolean(), emit


@intrinsic
def nanoseconds(_: Any) -> Any:
    """The monotonic clock."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        now = cgutils.alloca_once(builder, INT64, size=2)
        call_c(builder, "clock_gettime", _INT32, _INT32(time.CLOCK_MONOTONIC), now)
        whole = builder.mul(builder.load(now), INT64(1_000_000_000))
        return builder.add(whole, builder.load(builder.gep(now, [INT64(1)])))

    return types.int64(), emit
