"""Moving a row's time by whole seconds, in its own spelling.

Only the digits and names of the date and the time of day are overwritten. So the layout, the zone
and the fraction of a second stay as they were.
"""

import re
from calendar import day_name, month_name
from contextlib import suppress
from datetime import datetime, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.posts.fields.layout import KeyPath
from tagstream.posts.fields.times import COMPACT, PER_SECOND, SPREADSHEET, Clock, unit_by_size
from tagstream.posts.records import Record, pick

_DAY = 86_400
_TRIAL = 411 * _DAY  # changes the year, the month, the day and the weekday
_BETWEEN = "\n"  # a date and a time of day from two fields

_AS_ZEROS = str.maketrans("123456789", "0" * 9)
_MONTHS, _WEEKDAYS = month_name[1:], day_name[:]
_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d*)?(?:[eE][-+]?\d+)?")
_GROUPING = re.compile(r"-?\d{1,3}([,._' \xa0\u202f’])\d{3}(?:\1\d{3})+")
_TIME_OF_DAY = re.compile(
    r"(?<!\d)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"(?:\s*(?P<half>[ap])\.?m\b)?(?:\s*(?:GMT|UTC)?[-+]\d\d?:?(?:\d\d)?)?",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)")
_COMPACT = re.compile(
    r"^\s*(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)"
    r"(?:T?(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?)?"
)
_YEAR_LAST = re.compile(r"(?P<one>\d\d?)[-/.] ?(?P<other>\d\d?)[-/.] ?(?P<year>\d{4}|\d\d)")
_IN_WORDS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?<![a-z])(?P<month>(?:{'|'.join(name[:3] for name in _MONTHS)})[a-z]*)",
        r"(?<!\d)(?P<day>\d\d?)(?!\d)(?P<ordinal>st|nd|rd|th)?",
        r"(?<!\d)(?P<year>\d{4}|\d\d)(?!\d)",
    )
]
_WEEKDAY = re.compile(rf"\b(?P<weekday>(?:{'|'.join(n[:3] for n in _WEEKDAYS)})[a-z]*)", re.I)

_Spans = dict[str, tuple[int, int]]
"""Where each part of a date stands in its text, from the last to the first."""


class TimeMover:
    """`paths` lead to the time, or to a date and a time of day. `learn` every row beforehand."""

    def __init__(self, paths: list[KeyPath], clock: Clock) -> None:
        self._paths, self._clock = paths, clock
        self.step = 1
        """Times can move only by multiples of so many seconds, such as a day for bare dates."""
        self._unpadded: set[str] = set()  # parts that some row writes with one digit
        self._long_months = False  # which May alone would not tell
        self._tried: set[str] = set()
        self._spans = lru_cache(maxsize=1 << 10)(self._spans_in)

    def learn(self, row: Record) -> None:
        """Raises `InputError` if the row's time cannot be moved."""
        text = _BETWEEN.join(str(pick(row, path)) for path in self._own_paths(row))
        if (kind := _form_of(text)) in self._tried:
            return
        self._tried.add(kind)
        if self._is_count(text):
            self.step = _DAY if self._clock.unit == SPREADSHEET else self.step
        elif form := self._exact_format(text):
            self.step = max(
                self.step, 1 if re.search("%[STXc]", form) else 60 if "%M" in form else _DAY
            )
        else:
            spans = self._spans(kind)
            parts = {name: text[slice(*span)] for name, span in spans.items()}
            self._unpadded |= {name for name, part in parts.items() if len(part) == 1}
            self._long_months |= len(parts.get("month", "")) > 3
            self.step = max(self.step, 1 if "second" in spans else 60 if "hour" in spans else _DAY)
        with suppress(ValueError, KeyError, ArithmeticError):
            before, after = text, self._moved(text, _TRIAL)
            before, after = (one.replace(_BETWEEN, " ") for one in (before, after))
            if abs(self._clock.read(after) - self._clock.read(before) - _TRIAL) < 1e-3:
                return
        raise InputError(f"a time like {text[:40]!r} cannot be rewritten in its own form")

    def move(self, row: Record, seconds: int) -> None:
        paths = self._own_paths(row)
        values = [pick(row, path) for path in paths]
        try:
            moved = self._moved(_BETWEEN.join(values), seconds).split(_BETWEEN, len(paths) - 1)
        except OverflowError:
            raise InputError("the moved times have left the years 1 to 9999") from None
        for path, value, text in zip(paths, values, moved, strict=True):
            pick(row, path[:-1])[path[-1]] = type(value)(text)

    def _own_paths(self, row: Record) -> list[KeyPath]:
        """A date counts only beside a bare time of day."""
        has_date = len(self._paths) > 1 and re.match(
            r"\s*\d\d?:\d\d", str(pick(row, self._paths[1]))
        )
        return self._paths if has_date else self._paths[-1:]

    def _is_count(self, text: str) -> bool:
        """Whether it is a number of seconds or the like, and no date such as 20200131."""
        if self._clock.format or (not self._clock.unit and re.fullmatch(COMPACT, text.strip())):
            return False
        return bool(_NUMBER.fullmatch(text.strip()) or _GROUPING.fullmatch(text.strip()))

    def _exact_format(self, text: str) -> str | None:
        """The user's `--time-format`, if it writes this time just as it stands."""
        if (form := self._clock.format) and not self._unpadded:
            with suppress(ValueError):
                return form if datetime.strptime(text, form).strftime(form) == text else None
        return None

    def _moved(self, text: str, seconds: int) -> str:
        if self._is_count(text):
            return text.replace(text.strip(), self._moved_count(text.strip(), seconds))
        if form := self._exact_format(text):
            return (datetime.strptime(text, form) + timedelta(seconds=seconds)).strftime(form)
        spans = self._spans(_form_of(text))
        parts = {name: text[start:end] for name, (start, end) in spans.items()}
        moment = _moment(parts) + timedelta(seconds=seconds)
        for name, (start, end) in spans.items():
            text = text[:start] + self._spelled(name, moment, parts) + text[end:]
        return text

    def _moved_count(self, text: str, seconds: int) -> str:
        grouped = _GROUPING.fullmatch(text)
        number = Decimal(text.replace(grouped[1], "") if grouped else text.replace(",", "."))
        unit = self._clock.unit or unit_by_size(float(number))
        number += seconds // _DAY if unit == SPREADSHEET else seconds * int(PER_SECOND[unit])
        if grouped:
            return f"{number:,f}".replace(",", grouped[1])
        return f"{number:f}".replace(".", "," if "," in text else ".")

    def _spans_in(self, text: str) -> _Spans:
        spans: _Spans = {}

        def take(pattern: re.Pattern[str]) -> bool:
            nonlocal text
            if match := pattern.search(text):
                spans.update({n: match.span(n) for n, part in match.groupdict().items() if part})
                text = text[: match.start()] + " " * len(match[0]) + text[match.end() :]
            return bool(match)

        take(_TIME_OF_DAY)
        take(_WEEKDAY)
        if not any(map(take, (_YEAR_FIRST, _COMPACT, _YEAR_LAST))):
            for pattern in _IN_WORDS:
                take(pattern)
        if "one" in spans:
            form, day_first = self._clock.format, self._clock.day_first is not False
            day_first = form.find("%d") < form.find("%m") if form else day_first
            first, second = ("day", "month") if day_first else ("month", "day")
            spans[first], spans[second] = spans.pop("one"), spans.pop("other")
        return dict(sorted(spans.items(), key=lambda item: item[1], reverse=True))

    def _spelled(self, name: str, moment: datetime, parts: dict[str, str]) -> str:
        old = parts[name]
        if name == "month" and old.isalpha():
            return _cased(_MONTHS[moment.month - 1][: None if self._long_months else 3], old)
        if name == "weekday":
            return _cased(_WEEKDAYS[moment.weekday()][: None if old[3:] else 3], old)
        if name == "half":
            return _cased("ap"[moment.hour >= 12], old)
        if name == "ordinal":
            last = 0 if 10 < moment.day < 14 else moment.day % 10
            return _cased({1: "st", 2: "nd", 3: "rd"}.get(last, "th"), old)
        number: int = getattr(moment, name)
        if name == "year":
            return f"{number:04}"[-len(old) :]
        if name == "hour" and "half" in parts:
            number = number % 12 or 12
        return str(number).zfill(1 if name in self._unpadded else 2)


def _form_of(text: str) -> str:
    """The text with zeros for its digits. Times of one form have their parts in the same places."""
    return text.translate(_AS_ZEROS)


def _moment(parts: dict[str, str]) -> datetime:
    """The date and time as the text has them, whatever its zone."""
    numbers: dict[str, Any] = {name: int(part) for name, part in parts.items() if part.isdecimal()}
    if "month" not in numbers:
        numbers["month"] = [name[:3] for name in _MONTHS].index(parts["month"][:3].title()) + 1
    if len(parts["year"]) == 2:
        numbers["year"] += 1900 if numbers["year"] >= 69 else 2000
    if "half" in parts:
        numbers["hour"] = numbers["hour"] % 12 + 12 * (parts["half"] in "pP")
    return datetime(numbers.pop("year"), numbers.pop("month"), numbers.pop("day"), **numbers)


def _cased(word: str, like: str) -> str:
    return word.upper() if like.isupper() else word.lower() if like.islower() else word
