"""Arithmetic on rows of 32-bit floats, which Numba would not keep in vector registers itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from tagstream.models.native.lowering import INT64
from tagstream.models.native.memory import check_range, intrinsic

LANES = 32
BLOCK = 4  # sums that are made side by side, so that none waits for its own last addition

_FLOATS = types.Array(types.float32, 1, "C")
_ROW = ir.VectorType(ir.FloatType(), LANES)
_EVERY_LANE = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)


@intrinsic
def combine(
    _: Any, target: Any, factors: Any, stride: Any, step: Any, rows: Any, count: Any
) -> Any:
    """target[j] += Σ factors[j · stride + i · step] · rows[i] over i < count, for j < `BLOCK`.

    `target`, `factors` and `rows` are arrays. A row of `target` or `rows` is `LANES` floats.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def start_of(array: Any, needed: Any) -> Any:
            fields = context.make_array(_FLOATS)(context, builder, array)
            check_range(context, builder, INT64(0), needed, fields.nitems)
            return fields.data

        def offset(sum_: int, term: Any) -> Any:
            return builder.add(builder.mul(INT64(sum_), stride), builder.mul(term, step))

        target, factors, stride, step, rows, count = values
        reach = builder.add(offset(BLOCK - 1, builder.sub(count, INT64(1))), INT64(1))
        factors = start_of(factors, builder.select(cgutils.is_null(builder, count), count, reach))
        rows = builder.bitcast(start_of(rows, builder.mul(count, INT64(LANES))), _ROW.as_pointer())
        target = builder.bitcast(start_of(target, INT64(BLOCK * LANES)), _ROW.as_pointer())
        zeros = ir.Constant(_ROW, None)
        places = [builder.gep(target, [INT64(place)]) for place in range(BLOCK)]
        totals = [cgutils.alloca_once_value(builder, builder.load(p, align=4)) for p in places]
        with cgutils.for_range(builder, count) as loop:
            line = builder.load(builder.gep(rows, [loop.index]), align=4)
            for place, total in enumerate(totals):
                factor = builder.load(builder.gep(factors, [offset(place, loop.index)]))
                first = builder.insert_element(zeros, factor, INT64(0))
                term = builder.fmul(builder.shuffle_vector(first, first, _EVERY_LANE), line)
                builder.store(builder.fadd(builder.load(total), term), total)
        for pointer, total in zip(places, totals, strict=True):
            builder.store(builder.load(total), pointer, align=4)
        return context.get_dummy_value()

    return types.none(_FLOATS, _FLOATS, types.int64, types.int64, _FLOATS, types.int64), emit


@intrinsic
def bits_set(_: Any, number: Any) -> Any:
    """How many of a number's 64 bits are 1."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), emit
