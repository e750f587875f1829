"""One time, however it is spelled, as Unix seconds."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import Any

from tagstream.posts.durations import DAY
from tagstream.posts.errors import InputError
from tagstream.posts.post import EARLIEST_TIME, LATEST_TIME, clean_time

PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
SPREADSHEET = "days"
"""The unit of spreadsheets, which count days from the end of 1899."""

DAY_AND_MONTH = r"(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)\b"

UNIT_WORDS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}

COMPACT = r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?"
"""A date as a number, such as 20200131, perhaps with its time of day."""

_LIKELY = 1e8, 5e9  # 1973 to 2128 in seconds. No number is in this range in two units.
_COMPACT = re.compile(COMPACT)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SPREADSHEET_EPOCH = 25_569
_NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"(-?\d{1,3}([,._' \xa0\u202f’])\d{3}(?:\2\d{3})+)([.,]\d+)?", re.ASCII)
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?E\+\d\d")
_YEAR_LAST = re.compile(DAY_AND_MONTH + r",? *(.*)")
_ZONE_HOURS = {"UTC": 0, "GMT": 0, "Z": 0, "CET": 1, "CEST": 2, "JST": 9}
_ZONE_HOURS |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}


@dataclass(frozen=True)
class Clock:
    """How times are spelled. What is left open is decided by each value alone."""

    unit: str | None = None
    format: str | None = None
    day_first: bool | None = None
    unit_is_guessed: bool = False
    """Whether `unit` was told from a file's other rows. A number in another is then refused."""

    def read(self, value: object) -> float:
        """Unix seconds, in UTC unless the value names a zone. Raises `InputError`."""
        if value is None or value == "":
            raise InputError("the time is empty")
        if self.format and type(value) in (str, int, float):
            is_whole = isinstance(value, float) and value.is_integer()
            return self._formatted(f"{value:.0f}" if is_whole else str(value).strip(), self.format)
        if isinstance(value, str):
            number = None if ":" in value else read_number(value)
            return clean_time(self._date(value.strip())) if number is None else self._number(number)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return self._number(value)
        if type(value) is date:
            value = datetime(value.year, value.month, value.day)
        return clean_time(value)

    def _number(self, number: float) -> float:
        if not abs(number) < 1e30:
            raise InputError("the time is not in the years 1 to 9999")
        if not self.unit and number % 1 == 0 and _COMPACT.fullmatch(digits := f"{number:.0f}"):
            return self._formatted(digits, "%Y%m%d%H%M%S"[: len(digits) - 2])
        own = unit_by_size(number)
        unit = self.unit or own
        if self.unit_is_guessed and own != unit and is_likely(number, own):
            raise InputError(
                f"{number:.17g} looks like {UNIT_WORDS[own]}, but the other times are in "
                f"{UNIT_WORDS[unit]}: if that is right, give --time-unit {unit}"
            )
        if not EARLIEST_TIME <= (seconds := to_seconds(number, unit)) <= LATEST_TIME:
            raise InputError(
                f"the time {number:.17g}, in {unit}, is not in the years 1 to 9999: "
                "check --time-unit"
            )
        return float(seconds)

    def _formatted(self, text: str, format: str) -> float:
        try:
            return clean_time(datetime.strptime(text, format))
        except (ValueError, re.error):
            raise InputError(f"the time {text[:40]!r} is not of the form {format}") from None

    def _date(self, text: str) -> datetime:
        spelled = text
        if match := _YEAR_LAST.fullmatch(text):
            spelled = f"{self._year_first(match)} {match[5]}".rstrip()
        with suppress(ValueError):
            return datetime.fromisoformat(spelled.replace("/", "-"))
        try:
            return _parse_words(spelled)
        except (ValueError, ArithmeticError):
            hint = ": if it is one, give its form with --time-format" if text else ""
            raise InputError(f"{text[:40]!r} is not a time{hint}") from None

    def _year_first(self, found: re.Match[str]) -> str:
        first, mark, second, year = int(found[1]), found[2], int(found[3]), int(found[4])
        if len(found[4]) == 2:
            if mark == "-":
                raise InputError(f"the year in {found[0]!r} is unclear: give --time-format")
            year += 1900 if year >= 69 else 2000
        day_first = self.day_first
        if day_first is None:
            if first != second and max(first, second) <= 12 and mark != ".":
                raise InputError(unclear_order(found[0]))
            day_first = second <= 12
        day, month = (first, second) if day_first else (second, first)
        if month > 12 >= day:
            order = "day" if day_first else "month"
            raise InputError(f"{found[0]!r} is no date with the {order} first")
        return f"{year:04}-{month:02}-{day:02}"


def unclear_order(spelled: str) -> str:
    return f"{spelled!r} could have the day or the month first: give --day-first or --month-first"


def read_number(text: str) -> float | None:
    """The number that `text` spells, with any thousands separator or decimal mark."""
    text = text.strip()
    if _ROUNDED.fullmatch(text):
        raise InputError(f"the time {text} was rounded by a spreadsheet: export all its digits")
    if grouped := _GROUPED.fullmatch(text):
        text = grouped[1].replace(grouped[2], "") + (grouped[3] or "")
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def unit_by_size(number: float) -> str:
    """The largest unit in which a number is a time within 3,000 years of 1970."""
    return next((unit for unit, size in PER_SECOND.items() if abs(number) < 1e11 * size), "ns")


def is_likely(numbers: Any, unit: str) -> Any:
    """Whether a number, or each in an array, is a time of our era in this unit."""
    return (_LIKELY[0] * PER_SECOND[unit] <= numbers) & (numbers <= _LIKELY[1] * PER_SECOND[unit])


def to_seconds(numbers: Any, unit: str) -> Any:
    """A number or an array of them as Unix seconds."""
    if unit == SPREADSHEET:  # to the millisecond, which is all that a spreadsheet holds
        return ((numbers - _SPREADSHEET_EPOCH) * DAY * 1000 + 0.5) // 1 / 1000
    return numbers / PER_SECOND[unit]


def format_time(seconds: float) -> str:
    return (_EPOCH + timedelta(seconds=seconds // 1)).isoformat().replace("+00:00", "Z")


@lru_cache(maxsize=1 << 16)
def _parse_words(text: str) -> datetime:
    """A date with a month's name, a 12-hour clock and the like. No part of it is made up."""
    from dateutil import parser

    if len(text) > 100 or not re.search(r"\d{4}|[A-Za-z]{3}", text):
        raise ValueError(text)
    # dateutil would read GMT+1 as POSIX does, an hour behind.
    text = re.sub(r"(GMT|UTC)(?=[-+]\d)| \(.*\)$", "", text)
    one, other = (
        parser.parse(text, default=default, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if one != other:
        raise ValueError(text)
    one.utcoffset()  # raises if the offset is over a day
    return one


def _zone(name: str | None, offset: int | None) -> int:
    if offset is None and name and name not in _ZONE_HOURS:
        raise ValueError(name)
    return _ZONE_HOURS[name] * 3600 if offset is None and name else offset or 0
