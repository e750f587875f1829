"""Which part of a topic to read, and what to do beside reading it."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from tagstream.posts.durations import DAY, parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.options import DURATION, FLAG, SPAN, Kind, Options, option
from tagstream.posts.post import clean_time
from tagstream.transport.settings import TOPIC

Start = Literal["beginning", "end"] | float


def parse_start(value: object) -> Start:
    """`beginning`, `end`, Unix seconds, an ISO date in UTC, or a duration before now."""
    text = str(value)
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
            f"{text!r} is not beginning, end, Unix seconds, a date like 2025-03-01T12:00 "
            "or a time ago like 2h"
        ) from None


@dataclass(frozen=True)
class Consuming(Options):
    """By default a replay is read until it ends, and any other topic is followed for good."""

    heading = "Reading a topic"

    start: Start = option(
        "beginning",
        Kind("beginning|end|TIME", parse_start),
        "Where to start. TIME is when records were written: a date, or a time ago like 2h.",
        "--from",
    )
    lateness: float = option(
        5.0, DURATION, "How far out of order posts may be, on a topic that is not a replay."
    )
    stop_at_end: bool = option(False, FLAG, "Stop at what the topic holds now.")
    follow: bool = option(False, FLAG, "Wait for an interrupted replay to be resumed.")
    suggestions_topic: str | None = option(
        None,
        TOPIC,
        "What a live system suggested, to be joined to the posts by their ids.",
    )
    join_within: float = option(
        DAY, SPAN, "How long before its post a suggestion may be made.", needs="suggestions_topic"
    )
    dead_letter_topic: str | None = option(None, TOPIC, "Copy unusable records to this topic.")
    output_topic: str | None = option(None, TOPIC, "Send recommendations to this topic.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stop_at_end and self.follow:
            raise InputError("give --stop-at-end or --follow, not both")

    def refuse_two_uses(self, topic: str) -> None:
        """Raise if a topic that is read, such as this one of the posts, has another use too."""
        if topic == self.suggestions_topic:
            raise InputError("--suggestions-topic must be another topic than that of the posts")
        for read in filter(None, (topic, self.suggestions_topic)):
            if read in (self.dead_letter_topic, self.output_topic):
                raise InputError(f"topic {read} cannot be both read and written to")

    def refuse_unused(self, topic: str, is_replay: bool) -> None:
        """Raise if an option was given that is only for the other kind of topic."""
        if is_replay:
            self.refuse(f"is not for topic {topic}: a replay keeps its own order", "lateness")
            self.refuse(f"is not for topic {topic}: a replay has no ids", "suggestions_topic")
        else:
            self.refuse(f"is for a replay, which topic {topic} does not hold", "follow")
