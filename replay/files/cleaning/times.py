"""A column of times: one spelling for the whole file, found from its values."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Floats, Mask
from tagstream.posts.errors import InputError
from tagstream.posts.fields import times
from tagstream.posts.fields.times import PER_SECOND, Clock
from tagstream.posts.post import EARLIEST_TIME, LATEST_TIME
from tagstream.replay.files.rows import Rows, Table

_LIKELY = 1e8, 5e9  # 1973 to 2128 in seconds. No number is in this range in two units.
_SPREADSHEET_DAYS = 32_874, 55_153  # 1990 to 2050
_COMPACT = r"^(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$"
_COMPACT_FORMS = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_UNIT_WORDS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}


@dataclass(frozen=True)
class TimeColumn:
    clock: Clock
    name: str
    unit_was_found: bool = False

    @classmethod
    def learn(cls, table: Table, blocks: Iterable[Rows]) -> "TimeColumn":
        """Look through `blocks` until they show the unit, or the order of day and month."""
        clock, name = table.fields.clock, table.names.get("time", "time")
        if clock.format or clock.unit:
            return cls(clock, name)
        largest, all_days, unclear = None, True, None
        for rows in blocks:
            column = rows["time"]
            numbers = _numbers(column)
            numbers = numbers[np.isfinite(numbers)]
            if 2 * len(numbers) < len(column):
                day_first = _day_first(column) if clock.day_first is None else clock.day_first
                if day_first is not None or not _matching(column, times.DAY_AND_MONTH).any():
                    return cls(replace(clock, day_first=day_first), name)
                unclear = unclear or _unclear_date(column)
                continue
            if form := _compact_form(numbers):
                return cls(replace(clock, format=form), name)
            votes = {unit: _likely(numbers, unit).sum() for unit in PER_SECOND}
            if any(votes.values()):
                return cls(replace(clock, unit=max(votes, key=votes.__getitem__)), name, True)
            largest = max(largest or 0.0, float(np.median(np.abs(numbers))))
            all_days &= column.type == pa.string() and bool(
                _within(numbers, *_SPREADSHEET_DAYS).all()
            )
        if unclear:  # a fault of the file, not of some rows that could be skipped
            raise InputError(f"in {name!r}, {times.unclear_order(unclear)}")
        if largest is None:
            return cls(clock, name)
        if all_days and table.names and not table.description.startswith("JSON"):
            raise InputError(
                f"the numbers in {name!r} could be seconds or a spreadsheet's days: "
                "give --time-unit s or --time-unit days"
            )
        return cls(replace(clock, unit=times.unit_by_size(largest)), name, True)

    @property
    def description(self) -> str:
        if self.clock.format:
            return f"times as {self.clock.format}"
        if self.clock.unit:
            return f"times in {_UNIT_WORDS.get(self.clock.unit, 'spreadsheet days')}"
        order = {None: "", True: " with the day first", False: " with the month first"}
        return f"times as dates{order[self.clock.day_first]}, in UTC unless they name a zone"

    def clean(self, rows: Rows) -> None:
        """Make the column Unix seconds. Only unusual and bad values pass through Python."""
        column = rows["time"]
        seconds = self._at_once(column)
        odd = np.flatnonzero(~_within(seconds, EARLIEST_TIME, LATEST_TIME))
        causes = {}
        if len(odd):
            seconds = seconds.copy()
            read: Callable[[object], float] = cache(self._read)
            values = column.take(odd)
            if pa.types.is_temporal(values.type):  # beyond the range of Python's dates
                values = pa.array(seconds[odd], from_pandas=True)
                read = TimeColumn(Clock("s"), self.name)._read
            for index, value in zip(odd.tolist(), values.to_pylist(), strict=True):
                try:
                    seconds[index] = read(value)
                except InputError as error:
                    seconds[index], causes[index] = np.nan, f"in {self.name!r}, {error}"
        rows["time"] = pa.array(seconds)
        rows.reject(np.isnan(seconds), "unreadable time", causes.__getitem__)

    def _at_once(self, column: pa.Array) -> Floats:
        """Numbers and ISO 8601 dates. Anything else is NaN."""
        unknown = np.full(len(column), np.nan)
        if self.clock.format and not pa.types.is_temporal(column.type):
            return unknown
        if (dates := _dates(column)) is not None:
            return dates
        numbers = _plain_numbers(column)
        if numbers is None or self.clock.unit is None:
            return unknown
        seconds: Floats = times.to_seconds(numbers, self.clock.unit)
        if self.unit_was_found:
            for unit in PER_SECOND.keys() - {self.clock.unit}:
                seconds[_likely(numbers, unit)] = np.nan
        return seconds

    def _read(self, value: object) -> float:
        if value is None or value == "":
            raise InputError("the time is empty")
        if self.clock.format and isinstance(value, float) and value.is_integer():
            value = int(value)
        number = times.read_number(value) if isinstance(value, str) else value
        if self.unit_was_found and isinstance(number, float | int):
            unit = times.unit_by_size(number)
            if unit != self.clock.unit and _LIKELY[0] <= number / PER_SECOND[unit] <= _LIKELY[1]:
                raise InputError(
                    f"{number:.17g} looks like {_UNIT_WORDS[unit]}, but the file has "
                    f"{self.description}: if that is right, give --time-unit {self.clock.unit}"
                )
        return self.clock.read(value)


def _within(numbers: Floats, least: float, most: float) -> Mask:
    return (least <= numbers) & (numbers <= most)


def _likely(numbers: Floats, unit: str) -> Mask:
    return _within(numbers, _LIKELY[0] * PER_SECOND[unit], _LIKELY[1] * PER_SECOND[unit])


def _matching(column: pa.Array, pattern: str) -> Mask:
    if column.type != pa.string():
        return np.full(len(column), False)
    return np.asarray(pc.match_substring_regex(column, rf"^\s*{pattern}").fill_null(False))


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        column[:1].cast(kind)  # Arrow would try every value before it gives up
        return column.cast(kind)
    return None


def _plain_numbers(column: pa.Array) -> Floats | None:
    if column.type == pa.string():
        whole = _cast(column, pa.int64()) if pc.all(pc.ascii_is_decimal(column)).as_py() else None
        if whole is None:
            plain = pa.array(_matching(column, r"-?\d+(\.\d*)?$"))
            whole = pc.ascii_trim_whitespace(pc.if_else(plain, column, None))
        column = whole
    if pa.types.is_temporal(column.type):
        return None
    return np.asarray(column.cast(pa.float64(), safe=False).fill_null(np.nan))


def _numbers(column: pa.Array) -> Floats:
    """The column's numbers in any spelling, with NaN for what is none."""
    numbers = _plain_numbers(column)
    if numbers is None:
        return np.full(len(column), np.nan)
    if column.type == pa.string() and np.isnan(numbers).any():
        numbers = numbers.copy()
        others = np.isnan(numbers) & _matching(column, r"[-+]?\d[^-/:]*$")
        for index in np.flatnonzero(others).tolist():
            with suppress(InputError):
                numbers[index] = times.read_number(column[index].as_py())
    return numbers


def _dates(column: pa.Array) -> Floats | None:
    if column.type == pa.string():
        forms = (_cast(column, pa.timestamp("us", zone)) for zone in (None, "UTC"))
        column = next((dates for dates in forms if dates is not None), column)
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("ms"))
    if not pa.types.is_timestamp(column.type):
        return None
    ticks = column.view(pa.int64())
    whole, part = np.divmod(np.asarray(ticks.fill_null(0)), int(PER_SECOND[column.type.unit]))
    seconds: Floats = whole + part / PER_SECOND[column.type.unit]
    seconds[np.asarray(ticks.is_null())] = np.nan
    return seconds


def _compact_form(numbers: Floats) -> str | None:
    """The form of dates that are written as numbers, such as 20200131."""
    if not _within(numbers, 19e6, 21e12).all() or (numbers % 1).any():
        return None
    digits = pa.array(numbers.astype(np.int64))
    if all(_matching(part.cast(pa.string()), _COMPACT).all() for part in (digits[:1], digits)):
        return _COMPACT_FORMS[len(str(digits[0]))]
    return None


def _day_first(column: pa.Array) -> bool | None:
    """What the dates with a day after the 12th say."""
    late, mark = r"(1[3-9]|2\d|3[01])", r"[-/.] ?"
    days = _matching(column, rf"{late}{mark}\d\d?{mark}\d\d").sum()
    months = _matching(column, rf"\d\d?{mark}{late}{mark}\d\d").sum()
    return bool(days >= months) if days or months else None


def _unclear_date(column: pa.Array) -> str | None:
    """A date that is another one if its day and month change places."""
    pattern = r"^\s*(?P<date>0?(?P<one>\d\d?)[-/] ?0?(?P<other>\d\d?)[-/] ?\d+)"
    date, one, other = pc.extract_regex(column, pattern).flatten()
    unclear = date.filter(pc.not_equal(one, other))
    return unclear[0].as_py() if len(unclear) else None
