"""Asking the processor for memory before it is read. That changes no result, only the wait.

On a long stream most of a post's time would go on waiting for one user's scattered blocks, each in
turn. Asked for together, they arrive together.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tagstream.models.native.layout import StructType, VecType
from tagstream.models.native.lowering import INT64, POINTER, field_pointer
from tagstream.models.native.memory import LENGTH, block_of, header, intrinsic, item_pointer

_LINE = 64
_INT32 = ir.IntType(32)


@intrinsic
def prefetch(_: Any, vec: Any, index: Any) -> Any:
    """Ask for an item of a `Vec`, which need not exist."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _request(builder, item_pointer(builder, vec, block_of(builder, values[0]), values[1]))
        return context.get_dummy_value()

    return types.none(vec, types.int64), emit


@intrinsic
def prefetch_blocks(_: Any, struct: Any) -> Any:
    """Ask for the start of each `Vec` of a struct."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _request_blocks(builder, struct, values[0])
        return context.get_dummy_value()

    return types.none(struct), emit


@intrinsic
def prefetch_rows(_: Any, struct: Any, ids_of: Any, near: Any, far: Any) -> Any:
    """In each table of `"user"` or `"resource"`, ask for row `far` and the blocks of `near`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        for kind, pointer in _parts(builder, struct, values[0]):
            if getattr(kind.cls, "ids_of", None) == ids_of.literal_value:
                vec = kind.fields["rows"].type
                block = block_of(builder, field_pointer(builder, kind, pointer, "rows"))
                _request(builder, item_pointer(builder, vec, block, values[3]))
                is_there = builder.icmp_unsigned("<", values[2], header(builder, block, LENGTH))
                with builder.if_then(is_there):
                    _request_blocks(builder, vec.item, item_pointer(builder, vec, block, values[2]))
        return context.get_dummy_value()

    if not isinstance(ids_of, types.StringLiteral):
        return None
    return types.none(struct, ids_of, types.int64, types.int64), emit


def _parts(builder: Any, kind: Any, pointer: Any) -> Iterator[tuple[Any, Any]]:
    """A struct and those that are stored within it, with their places."""
    if isinstance(kind, StructType):
        yield kind, pointer
        for name, field in kind.fields.items():
            if not field.is_ref:
                yield from _parts(builder, field.type, field_pointer(builder, kind, pointer, name))


def _request_blocks(builder: Any, kind: Any, pointer: Any) -> None:
    for part, place in _parts(builder, kind, pointer):
        if isinstance(part, VecType):
            _request(builder, block_of(builder, place))


def _request(builder: Any, pointer: Any) -> None:
    shape = ir.FunctionType(ir.VoidType(), [POINTER, _INT32, _INT32, _INT32])
    request = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for offset in (0, _LINE):
        builder.call(request, [builder.gep(pointer, [INT64(offset)]), *map(_INT32, (0, 3, 1))])
