"""`Clock.read` for a whole column. NaN in a result means: read that value alone."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Floats, Integers, content, intern, matches
from tagstream.posts.errors import InputError
from tagstream.posts.fields.times import COMPACT, PER_SECOND, Clock, is_likely, to_seconds
from tagstream.posts.fields.values import EXACT_WHOLE
from tagstream.posts.post import EARLIEST_TIME, LATEST_TIME

_PLAIN_NUMBER = r"^-?\d+(\.\d*)?$"
_HALF_DAY = r"(?i)\d\s*[ap](\.?m)?\b"
_CLOCK_IN_FORMAT = re.compile(r"([^:]*[ T])?%[HI]:%M(:%S(\.%f)?)?([^:.%][^:]*|%[pz])?")
_DIGITS = np.full(256, -1, np.int64)
_DIGITS[ord("0") : ord("9") + 1] = range(10)


def unix_seconds(column: pa.Array, clock: Clock) -> Floats:
    """The times of a column that has a simple type."""
    seconds = np.full(len(column), np.nan)
    if is_dates(column):
        seconds = _of_dates(column)
    elif column.type == pa.string():
        seconds = _of_texts(column, clock)
    elif clock.format and pa.types.is_integer(column.type):
        seconds = _of_texts(column.cast(pa.string()), clock)
    elif not clock.format:
        seconds = _of_numbers(plain_numbers(column), clock)
    return np.where((seconds >= EARLIEST_TIME) & (seconds <= LATEST_TIME), seconds, np.nan)


def is_dates(column: pa.Array) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def plain_numbers(column: pa.Array) -> Floats:
    """The numbers, and the texts that are digits with at most a point. The rest are NaN."""
    if column.type == pa.string():
        whole = _cast(column, pa.int64()) if pc.all(pc.ascii_is_decimal(column)).as_py() else None
        column = whole or pc.if_else(matches(column, _PLAIN_NUMBER), column, None)
    elif not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return np.full(len(column), np.nan)
    return np.asarray(column.cast(pa.float64(), safe=False), np.float64)


def compact_dates(numbers: Floats) -> Integers:
    """The positions of the numbers that look like 20200131."""
    leading = numbers / np.where(numbers < 1e8, 1, np.where(numbers < 1e12, 1e4, 1e6))
    maybe = np.flatnonzero((leading > 19e6) & (leading < 21e6) & (np.floor(numbers) == numbers))
    if not len(maybe):
        return maybe
    return maybe[matches(pa.array(numbers[maybe].astype(np.int64)).cast("string"), f"^{COMPACT}$")]


def _of_numbers(numbers: Floats, clock: Clock) -> Floats:
    numbers = np.where(abs(numbers) < 1e30, numbers, np.nan)
    if clock.unit:
        seconds: Floats = to_seconds(numbers, clock.unit)
        for unit in PER_SECOND.keys() - {clock.unit} if clock.unit_is_guessed else ():
            seconds[is_likely(numbers, unit)] = np.nan
        return seconds
    sizes = np.array([*PER_SECOND.values()])
    by_size: Floats = numbers / sizes[np.searchsorted(1e11 * sizes[:-1], abs(numbers), "right")]
    if len(compact := compact_dates(numbers)):
        digits = numbers[compact].astype(np.int64)
        digits *= np.where(digits < 1e8, 10**6, np.where(digits < 1e12, 100, 1))
        ids, days = intern(pa.array(digits // 10**6).cast(pa.string()))
        of_day = digits // 10**4 % 100 * 3600 + digits // 100 % 100 * 60 + digits % 100
        by_size[compact] = _each(days, clock)[ids] + of_day
    return by_size


def _of_dates(dates: pa.Array) -> Floats:
    if pa.types.is_date(dates.type):
        dates = dates.cast(pa.timestamp("ms"))
    ticks, per_second = np.asarray(dates.view(pa.int64()).fill_null(0)), PER_SECOND[dates.type.unit]
    seconds: Floats = _divided(ticks, int(per_second))
    seconds[np.asarray(dates.is_null())] = np.nan
    return seconds


def _divided(ticks: Integers, per_second: int) -> Floats:
    """Rounded once, as Python's own dates are."""
    seconds: Floats = ticks / per_second
    if (large := abs(ticks) >= EXACT_WHOLE).any():
        whole, part = np.divmod(ticks[large], per_second)
        seconds[large] = whole + part / per_second
    return seconds


def _of_texts(texts: pa.Array, clock: Clock) -> Floats:
    seconds: Floats = np.full(len(texts), np.nan)
    if not clock.format:
        for zone in ("UTC", None):
            if (dates := _cast(texts, pa.timestamp("us", zone))) is not None:
                return _of_dates(dates)
        seconds = _of_numbers(plain_numbers(texts), clock)
    if len(rest := np.flatnonzero(np.isnan(seconds) & np.asarray(texts.is_valid()))):
        seconds[rest] = _day_by_day(texts.take(rest), clock)
    return seconds


def _day_by_day(texts: pa.Array, clock: Clock) -> Floats:
    """Dates in any spelling, of which only one for each day passes through Python.

    Each time of day is noted and overwritten with 1:00:00, which exists on both kinds of clock.
    """
    lengths = np.asarray(pc.binary_length(texts))
    offsets = np.append(0, np.cumsum(lengths)).astype(np.int32)
    data = np.frombuffer(bytearray(content(texts)) + bytes(16), np.uint8)
    starts, ends = offsets[:-1], offsets[1:]
    colons = starts + np.asarray(pc.find_substring(texts, ":"))

    def character(shift: int) -> Integers:
        at = colons + shift
        return np.where((at >= starts) & (at < ends), data[at], ord(" "))

    def digit(shift: int) -> Integers:
        return _DIGITS[character(shift)]

    def pair(shift: int) -> Integers:
        tens, ones = digit(shift), digit(shift + 1)
        return np.where((tens >= 0) & (tens < 6) & (ones >= 0), 10 * tens + ones, -1)

    has_tens, minutes, seconds = digit(-2) >= 0, pair(1), pair(4)
    hours = np.where(has_tens, pair(-2), digit(-1))
    before = np.where(has_tens, character(-3), character(-2))
    has_clock = (colons > starts) & (hours >= 0) & (hours < 24) & (minutes >= 0) & (digit(3) < 0)
    has_clock &= (before == ord(" ")) | (before == ord("T"))
    has_clock &= not clock.format or bool(_CLOCK_IN_FORMAT.fullmatch(clock.format))
    has_seconds = has_clock & (character(3) == ord(":")) & (seconds >= 0) & (digit(6) < 0)
    micros = (minutes * 60 + np.where(has_seconds, seconds, 0)) * 10**6
    zeroed = {-2: has_clock & has_tens, 1: has_clock, 2: has_clock, 4: has_seconds, 5: has_seconds}
    in_fraction = has_seconds & (character(6) == ord("."))
    for place in range(9):
        if not (in_fraction := in_fraction & (digit(7 + place) >= 0)).any():
            break
        micros += np.where(in_fraction, digit(7 + place), 0) * (10**5 // 10**place)
        zeroed[7 + place] = in_fraction
    for shift, where in zeroed.items():
        data[colons[where] + shift] = ord("0")
    data[colons[has_clock] - 1] = ord("1")

    buffers = pa.py_buffer(offsets), pa.py_buffer(data)
    ids, days = intern(pa.StringArray.from_buffers(len(texts), *buffers))
    by_halves = matches(days, _HALF_DAY)[ids] if not clock.format else "%I" in clock.format
    micros += (np.where(by_halves, hours % 12, hours) - 1) * 3600 * 10**6
    at_one = _each(days, clock)[ids]
    is_sure = (at_one % 1 == 0) & ~(by_halves & ((hours == 0) | (hours > 12)))
    exact = _divided(np.where(is_sure, at_one, 0).astype(np.int64) * 10**6 + micros, 10**6)
    return np.where(has_clock, np.where(is_sure, exact, np.nan), at_one)


def _each(texts: pa.Array, clock: Clock) -> Floats:
    return np.array([*map(_reader(clock), texts.to_pylist())], np.float64)


@lru_cache(maxsize=4)
def _reader(clock: Clock) -> Callable[[str], float]:
    @lru_cache(maxsize=1 << 16)
    def read(text: str) -> float:
        with suppress(InputError):
            return clock.read(text)
        return np.nan

    return read


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        column[:1].cast(kind)  # Arrow would try every value before it gives up
        return column.cast(kind)
    return None
