"""How posts are read, which of them are scored, and how fast they are replayed."""

import math
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.fields.names import NONE
from tagstream.posts.fields.options import SEPARATOR, Fields
from tagstream.posts.fields.times import Clock
from tagstream.posts.options import (
    FLAG,
    NAME,
    SPAN,
    TINY,
    Kind,
    Options,
    count,
    number,
    one_of,
    option,
    path,
    seed_option,
    text,
)
from tagstream.replay.shapes import Shape

MERGE_WITHIN = 3600.0

FORMATS = (
    *("csv", "tsv", "jsonl", "json", "tagrec", "movielens", "movielens-10m", "hetrec"),
    *(
        "stackexchange",
        "pinboard",
        "bookmarks",
        "bibsonomy",
        "citeulike",
        "pints",
        "parquet",
        "avro",
        "excel",
    ),
)


def percentage(value: Any) -> float | None:
    """The share that text such as `20%` stands for, or `None` if it is no percentage."""
    if not str(value).endswith("%"):
        return None
    if not value[:-1].replace(".", "", 1).isdecimal() or not 0 < float(value[:-1]) < 100:
        raise InputError(f"{value!r} is not a share between 0% and 100%")
    return float(value[:-1]) / 100


def _share_or_count(value: Any) -> float:
    size: float = percentage(value) or number(TINY).parse(value)
    if size % 1 not in (0, size) or (size == 1 and isinstance(value, str) and "." in value):
        raise InputError(f"{value!r} is neither a share below 100% nor a number of users")
    return size


def _delimiter(value: Any) -> str:
    mark: str = SEPARATOR.parse(value)
    if len(mark) != 1 or mark in '"\r\n' or not mark.isascii():
        raise InputError(f"the delimiter {mark!r} is not one plain ASCII character")
    return mark


def _names(value: Any) -> tuple[str, ...]:
    listed = value if isinstance(value, list | tuple) else NAME.parse(value).split(",")
    return tuple(NAME.parse(name).strip() for name in listed)


def _gap(value: Any) -> float | str | None:
    if value == "default":  # to take back a suite's choice
        return None
    return "all" if value in ("all", math.inf) else parse_duration(value)


def _period(value: Any) -> float | str | None:
    return None if value == "all" else value if percentage(value) else SPAN.parse(value)


_MOMENT = Kind("TIME", lambda value: value.isoformat() if isinstance(value, date) else value)
PERIOD = Kind("SPAN|SHARE|all", _period)
PROTOCOL = one_of("online", "last-post")


@dataclass(frozen=True)
class ReadOptions(Options):
    """`None` means: find out from the file, or do not filter."""

    heading = "Reading a file"

    fields: Fields = field(default_factory=Fields)
    format: str | None = option(
        None,
        one_of(*FORMATS, metavar="NAME"),
        f"The file's format, if it is not recognised: {', '.join(FORMATS)}.",
    )
    encoding: str | None = option(None, NAME, "The text's encoding, such as cp1251.")
    delimiter: str | None = option(
        None, Kind("TEXT", _delimiter), "What separates a table's columns."
    )
    columns: tuple[str, ...] | None = option(
        None, Kind("NAMES", _names), "Names for a table without a header, such as user,tag,time."
    )
    records: str | None = option(
        None, text("PATH"), "Where a JSON document keeps its records, such as data.items."
    )
    sheet: str | None = option(None, NAME, "The sheet of a workbook, if several hold posts.")
    merge_within: float | str | None = option(
        None,
        Kind("DURATION|all", _gap),
        "Longest gap between rows of one tag each that join into a post. `all` makes one post of "
        "each user and resource, in any file.  [default: 1h]",
    )
    use_topics: bool = option(False, FLAG, "Use a TagRec file's topics, which may leak.")
    skip_bad: bool = option(False, FLAG, "Count unreadable rows instead of stopping.")
    save_bad: Path | None = option(
        None, path(), "Skip unreadable rows, and write them here with their causes."
    )
    since: float | str | datetime | None = option(
        None, _MOMENT, "Keep the posts from this date or time on.", heading="Filters"
    )
    until: float | str | datetime | None = option(
        None, _MOMENT, "Keep the posts before this date or time.", heading="Filters"
    )
    sample_users: float | None = option(
        None,
        Kind("SHARE|N", _share_or_count),
        "Keep a seeded sample of the users, such as 10% or 500.",
        heading="Filters",
    )
    drop_tags: tuple[str, ...] = option(
        (), text("TAG"), "Remove a tag. Repeatable.", "--drop-tag", many=True, heading="Filters"
    )
    core: int | None = option(
        None,
        count(),
        "Prune until each user, resource and tag is in at least N posts.",
        heading="Filters",
    )
    seed: int = seed_option()
    keeps_originals: bool = False
    """Whether the dataset is to have `originals`. It is no option: `replay --original` sets it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.use_topics and self.fields.topics_field == NONE:
            raise InputError("give --use-topics or --topics-field none, not both")
        if self.span[0] >= self.span[1]:
            raise InputError("--since must be before --until")

    @property
    def skips(self) -> bool:
        return self.skip_bad or self.save_bad is not None

    @property
    def longest_gap(self) -> float:
        """`merge_within` in seconds."""
        if self.merge_within is None:
            return MERGE_WITHIN
        return math.inf if self.merge_within == "all" else float(self.merge_within)

    @property
    def span(self) -> tuple[float, float]:
        """`since` and `until` in Unix seconds."""
        return self._moment(self.since, -math.inf), self._moment(self.until, math.inf)

    def _moment(self, value: object, default: float) -> float:
        if isinstance(value, str) and len(value) in (4, 7) and value[:4].isdigit():
            value = {"": f"{value}-01-01", "-": f"{value}-01"}.get(value[4:5], value)
        return default if value is None else Clock(day_first=self.fields.day_first).read(value)


@dataclass(frozen=True)
class Protocol(Options):
    """Choices that need the end of the data, and so are made before the posts are replayed."""

    heading = "Which posts are scored"

    protocol: str = option(
        "online", PROTOCOL, "Score and learn every post, or hold out each user's last."
    )
    min_posts: int = option(1, count(), "Score only users with N posts in all.")
    score_last: float | str | None = option(
        None, PERIOD, "Score only the end of the data: a span such as 30d, or 20% of the posts."
    )
    sample: int | None = option(None, count(), "Score only N posts, chosen by --seed.")
    seed: int = seed_option()

    @property
    def scores_everything(self) -> bool:
        return self == Protocol(seed=self.seed)

    def summary(self) -> dict[str, Any]:
        """The protocol, and the other choices that were made."""
        return {"protocol": self.protocol} | self.given()


@dataclass(frozen=True)
class Pace(Shape):
    """How to replay. With no `rate`, `stages` or `speed`, posts go as fast as they are taken."""

    heading = "Pacing"

    rate: float | None = option(None, number(TINY), "Send N posts a second.")
    speed: float | None = option(None, number(TINY, metavar="X"), "Send at X times event time.")
    max_gap: float = option(2.0, SPAN, "With --speed, the longest wait for a post.", needs="speed")
    loop: bool = option(False, FLAG, "Repeat the posts without end, with time moving on.")
    shift_to_now: bool = option(False, FLAG, "Move all times so that the first is now.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rate is not None and self.speed is not None:
            raise InputError("give --rate or --speed, not both")
        if self.rate is None and not self.stages:
            self.refuse("needs --rate or --stages", "arrivals")

    @property
    def flat_out(self) -> bool:
        return self.rate is None and self.speed is None and not self.stages

    @property
    def highest_rate(self) -> float:
        """The most posts a second that are planned at any time, or 0 if no rate is."""
        stages = self.profile(self.rate)[0] if self.rate or self.stages else ()
        return max((max(stage.first, stage.last) for stage in stages), default=0.0)
