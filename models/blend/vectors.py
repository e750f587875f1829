"""Arithmetic on rows of 32-bit floats, which Numba would not keep in vector registers itself."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from tagstream.models.native.lowering import INT64
from tagstream.models.native.memory import LENGTH, block_of, header, intrinsic, item_pointer

Floats = NDArray[np.float32]

LANES = 32

_ROW = ir.VectorType(ir.FloatType(), LANES)
_EVERY_LANE = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)


def _array(context: Any, builder: Any, kind: Any, pointer: Any, length: Any) -> Any:
    array, size = context.make_array(kind)(context, builder), INT64(kind.dtype.bitwidth // 8)
    data = builder.bitcast(pointer, array.data.type)
    context.populate_array(
        array, data=data, shape=[length], strides=[size], itemsize=size, meminfo=None
    )
    return array._getvalue()


@intrinsic
def floats(_: Any, struct: Any) -> Any:
    """A struct that holds only 32-bit floats, as an array."""
    kind = types.Array(types.float32, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _array(context, builder, kind, values[0], INT64(struct.dtype.itemsize // 4))

    return kind(struct), emit


@intrinsic
def row(_: Any, vec: Any, index: Any, width: Any) -> Any:
    """Of a `Vec` that holds rows of `width` numbers, one row as an array."""
    kind = types.Array(vec.item, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        block, start = block_of(builder, values[0]), builder.mul(values[1], values[2])
        if context.enable_boundscheck:
            last = builder.sub(builder.add(start, values[2]), INT64(1))
            cgutils.do_boundscheck(context, builder, last, header(builder, block, LENGTH))
        return _array(context, builder, kind, item_pointer(builder, vec, block, start), values[2])

    return kind(vec, types.int64, types.int64), emit


@intrinsic
def combine(_: Any, target: Any, factors: Any, step: Any, rows: Any, count: Any) -> Any:
    """target = Σ factors[i · step] · rows[i] over i < count. A row is `LANES` floats.

    `target`, `factors` and `rows` are addresses.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target, factors, step, rows, count = values
        factors = builder.inttoptr(factors, _ROW.element.as_pointer())
        rows = builder.inttoptr(rows, _ROW.as_pointer())
        total = cgutils.alloca_once_value(builder, ir.Constant(_ROW, None))
        with cgutils.for_range(builder, count) as loop:
            factor = builder.load(builder.gep(factors, [builder.mul(loop.index, step)]))
            first = builder.insert_element(ir.Constant(_ROW, None), factor, INT64(0))
            line = builder.load(builder.gep(rows, [loop.index]), align=4)
            term = builder.fmul(builder.shuffle_vector(first, first, _EVERY_LANE), line)
            builder.store(builder.fadd(builder.load(total), term), total)
        builder.store(builder.load(total), builder.inttoptr(target, _ROW.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.none(*[types.int64] * 5), emit
