"""Arithmetic on rows of 32-bit floats, which Numba would not keep in vector registers itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tagstream.models.native.lowering import INT64
from tagstream.models.native.memory import intrinsic

LANES = 32

_ROW = ir.VectorType(ir.FloatType(), LANES)
_EVERY_LANE = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)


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
