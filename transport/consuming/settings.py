"""Which part of a topic to read, and what to do beside reading it."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.post import clean_time

Start = Literal["beginning", "end"] | float


@dataclass(frozen=True)
class Consuming:
    """By default a replay is read until it ends, and any other topic is followed for good."""

    start: Start = "beginning"
    """Where to begin. A number is the Unix time at which records were written."""

    lateness: float = 5.0
    """Seconds by which the posts of someone else's topic may be out of order."""

    stop_at_end: bool = False
    """Stop at what the topic held when reading began."""

    follow: bool = False
    """Wait for an interrupted replay to be resumed."""

    dead_letter_topic: str | None = None
    output_topic: str | None = None

    def __post_init__(self) -> None:
        if self.stop_at_end and self.follow:
            raise InputError("give --stop-at-end or --follow, not both")


def parse_start(text: str) -> Start:
    """`beginning`, `end`, Unix seconds, an ISO date in UTC, or a duration before now."""
    if text == "beginning":
        return "beginning"
    if text == "end":
        return "end"
    try:
        if text.replace(".", "", 1).isdecimal():
            return clean_time(float(text))
        if text[-1:].islower():
            return time.time() - parse_duration(text)
        return clean_time(datetime.fromisoformat(text))
    except ValueError:
        raise InputError(
            f"--from {text!r} is not beginning, end, Unix seconds, a date like 2025-03-01T12:00 "
            "or a time ago like 2h"
        ) from None
