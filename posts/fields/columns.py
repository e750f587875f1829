"""Columns as they come, of any Arrow type or of Python objects, in the few types that are read."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Integers, Mask, gather, only_where
from tagstream.posts.fields.values import EXACT_WHOLE, present

Column = Any
"""An Arrow array, or a list of any Python objects."""

_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64()}
_TYPES |= dict.fromkeys([list, tuple], pa.list_(pa.string()))
_AS_TEXT = (
    *(pa.types.is_large_string, pa.types.is_string_view, pa.types.is_null, pa.types.is_decimal),
    *(pa.types.is_binary, pa.types.is_large_binary, pa.types.is_binary_view, pa.types.is_time),
)
_AS_LIST = (
    *(pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list),
    *(pa.types.is_list_view, pa.types.is_large_list_view),
)


def typed(column: Column) -> tuple[pa.Array, Mask]:
    """The column in a simple Arrow type, and where that has a null for a value of another type."""
    if not isinstance(column, list):
        return simplified(column), np.full(len(column), False)
    kinds = Counter(map(type, column))
    if len(kinds) > 1 or kinds.keys() - _TYPES.keys():  # NaN may be among them, or NumPy's types
        column = [*map(present, column)]
        kinds = Counter(map(type, column))
    del kinds[type(None)]
    usual = kinds.most_common(1)[0][0] if kinds else str
    kind = _TYPES.get(usual)
    fitting: list[Any] = column
    if len(kinds) > 1:
        fitting = [value if type(value) is usual else None for value in column]
    if usual in (list, tuple) and set(map(type, chain(*filter(None, fitting)))) - {str}:
        fitting = [v if v and all(type(item) is str for item in v) else None for v in fitting]
    array = pa.nulls(len(column), pa.string())
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        array = array if kind is None else pa.array(fitting, kind, from_pandas=True)
    is_other = np.array(array.is_null())
    is_other[is_other] = [column[at] is not None for at in np.flatnonzero(is_other).tolist()]
    return array, is_other


def simplified(array: pa.Array) -> pa.Array:
    """The same values with one type for text, one for lists and one for floats, and no NaN."""
    kind = array.type
    if kind == pa.string():
        return array
    if pa.types.is_dictionary(kind):
        if pa.types.is_string_view(kind.value_type):  # from which Arrow cannot take
            return simplified(array.dictionary).take(array.indices)
        return simplified(array.dictionary_decode())
    if pa.types.is_run_end_encoded(kind):
        return simplified(pc.run_end_decode(array))
    if pa.types.is_floating(kind):
        array = array.cast(pa.float64())
        return only_where(array, ~np.isnan(np.asarray(array)))
    if any(test(kind) for test in _AS_LIST):
        sizes = np.asarray(pc.list_value_length(array).fill_null(0))
        owners = np.repeat(np.arange(len(array)), sizes)
        lists = gather(simplified(array.flatten()), owners, len(array))
        return only_where(lists, np.asarray(array.is_valid()))
    if any(test(kind) for test in _AS_TEXT):
        with suppress(pa.ArrowInvalid):  # bytes that are no text
            return array.cast(pa.string())
    return array


def texts(array: pa.Array) -> pa.Array:
    """`read_text` of each value, with a null where that takes a closer look."""
    array = simplified(array)
    if array.type == pa.string() or pa.types.is_integer(array.type):
        spelled = array.cast(pa.string())
        return spelled.fill_null("") if spelled.null_count else spelled
    spelled = pa.nulls(len(array), pa.string())
    if array.type == pa.float64():
        numbers = np.asarray(array)
        is_whole = (np.floor(numbers) == numbers) & (abs(numbers) < EXACT_WHOLE)
        spelled = only_where(array, is_whole).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.if_else(array.is_null(), "", spelled)


def values(column: Column, positions: Integers | None = None) -> Iterator[Any]:
    """Some of the values, or all, as plain Python objects."""
    if isinstance(column, list):
        return map(present, column if positions is None else map(column.__getitem__, positions))
    array = simplified(column)
    return map(_as_python, array if positions is None else array.take(positions))


def _as_python(scalar: pa.Scalar) -> Any:
    try:
        return present(scalar.as_py())
    except (OverflowError, ValueError):  # a date beyond Python's range
        return scalar.type
