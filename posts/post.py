"""A post, and the rules that make one valid."""

import math
import unicodedata
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from numbers import Integral, Real
from typing import Any, NamedTuple

import orjson

from tagstream.posts.errors import InputError

MAX_TAGS = 1_000
MAX_TAG_LENGTH = 1_000
MAX_TOP = 50  # recommended tags that can be scored
MAX_LINE_BYTES = 1_000_000
EARLIEST_TIME = -62_135_596_800.0  # the start of year 1
LATEST_TIME = 253_402_300_799.0  # the end of year 9999

Topics = tuple[tuple[str, float], ...]


class Post(NamedTuple):
    """A user's tags on a resource. Tags are normalised and sorted; `time` is Unix seconds."""

    user: str
    resource: str
    time: float
    tags: tuple[str, ...]
    text: str = ""
    topics: Topics = ()
    body: str = ""
    """What the post says below its title, which is `text`."""
    extra_fields: str = ""
    """Other fields that models may see, as a JSON object."""

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> "Post":
        """Check a record in the wire format. Raises `InputError` with the cause."""
        try:
            tags = clean_tags(record["tags"])
            post = cls(
                clean_name(record["user"], "user"),
                clean_name(record["resource"], "resource"),
                clean_time(record["time"]),
                tags,
                clean_text(record.get("text")),
                clean_topics(record.get("topics")),
                clean_text(record.get("body"), "body"),
                clean_extra_fields(record.get("extra_fields")),
            )
        except KeyError as missing:
            raise InputError(f"the field {missing} is missing") from None
        if not tags:
            raise InputError("the post has no tags")
        return post

    def to_query(self, keep_hashtags: bool = False) -> dict[str, Any]:
        """What a recommender is told about the post: everything but its tags and hashtags."""
        query: dict[str, Any] = {"user": self.user, "resource": self.resource, "time": self.time}
        if self.text:
            query["text"] = self.text if keep_hashtags else _without_hashtags(self.text)
        if self.topics:
            query["topics"] = dict(self.topics)
        if self.body:
            query["body"] = self.body if keep_hashtags else _without_hashtags(self.body)
        if self.extra_fields:
            others = orjson.loads(self.extra_fields).items()
            query |= {key: value for key, value in others if key not in self._fields}
        return query

    def to_record(self) -> dict[str, Any]:
        """The post in the wire format."""
        time = int(self.time) if self.time % 1 == 0 else self.time
        head = {"user": self.user, "resource": self.resource, "time": time, "tags": list(self.tags)}
        optional = {
            "text": self.text,
            "topics": self.topics and dict(self.topics),
            "body": self.body,
            "extra_fields": self.extra_fields and orjson.loads(self.extra_fields),
        }
        return head | {key: value for key, value in optional.items() if value}


@lru_cache(maxsize=1 << 16)
def normalize_tag(tag: str) -> str:
    """Strip, lower-case and NFC-normalise a tag. Doing it twice changes nothing."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", tag).strip().lower())


def clean_tags(tags: object) -> tuple[str, ...]:
    """The distinct, non-empty, normalised tags in code point order."""
    if isinstance(tags, str | bytes | Mapping) or not isinstance(tags, Iterable):
        raise InputError(f"tags must be a list, not {_sample(tags)}")
    distinct = {
        normalize_tag(tag if type(tag) is str else clean_name(tag, "a tag")) for tag in tags
    }
    distinct.discard("")
    if len(distinct) > MAX_TAGS:
        raise InputError(f"the post has {len(distinct):,} tags; the limit is {MAX_TAGS:,}")
    if distinct and max(map(len, distinct)) > MAX_TAG_LENGTH:
        raise InputError(f"a tag is longer than the limit of {MAX_TAG_LENGTH:,} characters")
    return tuple(sorted(distinct))


def clean_name(name: object, field: str) -> str:
    """An identifier as text. Whole numbers are spelled out; `007` stays `007`."""
    if isinstance(name, str) and name:
        return name
    if isinstance(name, Integral) and not isinstance(name, bool):
        return str(name)
    raise InputError(f"{field} must be text or a whole number, not {_sample(name)}")


def clean_time(time: object) -> float:
    """Unix seconds from a number or a `datetime`, which is in UTC unless it has a zone."""
    if isinstance(time, datetime):
        return (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    if isinstance(time, bool) or not isinstance(time, float | int | Real):
        raise InputError(f"time must be a number of Unix seconds, not {_sample(time)}")
    if not EARLIEST_TIME <= time <= LATEST_TIME:  # type: ignore[operator]
        raise InputError(f"time {time} is not in the years 1 to 9999 as Unix seconds")
    return float(time)


def clean_text(text: object, field: str = "text") -> str:
    if text is None or isinstance(text, str):
        return text or ""
    raise InputError(f"{field} must be text, not {_sample(text)}")


def clean_topics(topics: object) -> Topics:
    """Sorted pairs of topic and weight, from such a mapping or a list of equal topics."""
    if not topics:
        return ()
    if isinstance(topics, list | tuple):
        topics = {clean_name(topic, "a topic"): 1.0 for topic in topics}
    if not isinstance(topics, Mapping) or len(topics) > MAX_TAGS:
        raise InputError(f"topics must be a list or object of at most {MAX_TAGS:,} topics")
    for weight in topics.values():
        if not isinstance(weight, Real) or not 0 <= float(weight) < math.inf:
            raise InputError(f"a topic's weight must be a number from 0 up, not {_sample(weight)}")
    return tuple(sorted((clean_name(k, "a topic"), float(w)) for k, w in topics.items() if w))


def clean_extra_fields(values: object) -> str:
    """A mapping, or its JSON, as JSON in one spelling and without its missing values."""
    try:
        values = orjson.loads(values) if isinstance(values, str) and values else values or {}
        if isinstance(values, Mapping):
            found = _plain_json(values)
            return orjson.dumps(found, str, orjson.OPT_SORT_KEYS).decode() if found else ""
    except (orjson.JSONDecodeError, TypeError, RecursionError):
        pass
    raise InputError(f"extra_fields must be a JSON object, not {_sample(values)}")


def _plain_json(value: Any) -> Any:
    """Arrow gives nulls for absent keys, and floats for whole numbers that stand among floats."""
    if isinstance(value, Mapping):
        return {key: _plain_json(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [*map(_plain_json, value)]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def _without_hashtags(text: str) -> str:
    if text.isascii() and "#" not in text:
        return text
    from tagstream.posts.hashtags import without_hashtags  # brings in Arrow

    return without_hashtags(text)


def _sample(value: object) -> str:
    text = "null" if value is None else repr(value)
    return text if len(text) <= 40 else text[:39] + "…"
