"""Arithmetic on rows of 32-bit floats, which Numba would not keep in vector registers itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tagstream.models.native.lowering import INT64
from tagstream.models.native.memory import check_range, intrinsic

LANES = 32

_FLOATS = types.Array(types.float32, 1, "C")
_ROW = ir.VectorType(ir.FloatType(), LANES)
_EVERY_LANE = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)


@intrinsic
def combine(_: Any, target: Any, factors: Any, step: Any, rows: Any, count: Any) -> Any:
    """target = Σ factors[i · step] · rows[i] over i < count. A row is `LANES` floats.

    `target`, `factors` and `rows` are arrays.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def start_of(array: Any, needed: Any) -> Any:
            fields = context.make_array(_FLOATS)(context, builder, array)
            check_range(context, builder, INT64(0), needed, fields.nitems)
            return fields.data

        target, factors, step, rows, count = values
        reach = builder.add(builder.mul(builder.sub(count, INT64(1)), step), INT64(1))
        factors = start_of(factors, builder.select(cgutils.is_null(builder, count), count, reach))
        rows = builder.bitcast(start_of(rows, builder.mul(count, INT64(LANES))), _ROW.as_pointer())
        target = builder.bitcast(start_of(target, INT64(LANES)), _ROW.as_pointer())
        total = cgutils.alloca_once_value(builder, ir.Constant(_ROW, None))
        with cgutils.for_range(builder, count) as loop:
            factor = builder.load(builder.gep(factors, [builder.mul(loop.index, step)]))
            first = builder.insert_element(ir.Constant(_ROW, None), factor, INT64(0))
            line = builder.load(builder.gep(rows, [loop.index]), align=4)
            term = builder.fmul(builder.shuffle_vector(first, first, _EVERY_LANE), line)
            builder.store(builder.fadd(builder.load(total), term), total)
        builder.store(builder.load(total), target, align=4)
        return context.get_dummy_value()

    return types.none(_FLOATS, _FLOATS, types.int64, _FLOATS, types.int64), emit
