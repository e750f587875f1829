"""Checks on models' parameters. Each returns the value, or raises an error that names it."""

import math
from numbers import Integral, Real
from typing import TypeVar

from tagstream.posts.durations import DAY, parse_duration
from tagstream.posts.errors import InputError

_Choice = TypeVar("_Choice")


def number(name: str, value: float, low: float = 0, high: float = math.inf) -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high and math.isfinite(value)):
        span = f"from {low:g} to {high:g}" if high < math.inf else f"of at least {low:g}"
        raise InputError(f"{name} must be a number {span}, not {value!r}")
    return value


def whole(name: str, value: int, low: int = 1, high: int = 2**31 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= value <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}")
    return value


def in_days(name: str, value: float | str) -> float:
    """A positive number of days, which may also be written with a unit, as in `12h`."""
    days = parse_duration(value, "d") / DAY if isinstance(value, str) else number(name, value)
    if days == 0:
        raise InputError(f"{name} must be above 0")
    return days


def choice(name: str, value: _Choice, *allowed: _Choice) -> _Choice:
    if value not in allowed:
        listed = " or ".join(str(option).lower() for option in allowed)
        raise InputError(f"{name} must be {listed}, not {value!r}")
    return value


def flag(name: str, value: bool) -> bool:
    return bool(choice(name, value, True, False))
