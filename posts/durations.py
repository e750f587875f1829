"""Lengths of time as people type them: `5ms`, `90s`, `30d`."""

import math
import re

from tagstream.posts.errors import InputError

DAY = 86_400.0

_UNITS = {
    "y": 365 * DAY,
    "w": 7 * DAY,
    "d": DAY,
    "h": 3600.0,
    "m": 60.0,
    "s": 1.0,
    "ms": 1e-3,
    "us": 1e-6,
    "µs": 1e-6,
    "ns": 1e-9,
}
_DURATION = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([a-zµ]*)\s*")


def parse_duration(value: str | float, bare_unit: str = "s") -> float:
    """Return `value` in seconds. A number without a unit is in `bare_unit`."""
    match = _DURATION.fullmatch(str(value))
    unit = _UNITS.get(match[2] or bare_unit) if match else None
    if not match or unit is None or not math.isfinite(float(match[1])):
        raise InputError(f"{value!r} is not a duration: write it like 5ms, 90s, 10m, 2h or 30d")
    return float(match[1]) * unit


def format_duration(seconds: float) -> str:
    """Spell `seconds` to three digits in the largest unit that it fills."""
    for unit in ("d", "h", "m", "s", "ms", "µs", "ns"):
        if seconds >= _UNITS[unit]:
            amount = seconds / _UNITS[unit]
            return f"{amount:.0f}{unit}" if amount >= 100 else f"{amount:.3g}{unit}"
    return "0s"
