"""A post from Python as compiled code takes it, for `predict_one` and `learn_one`.

Its *content* is the title, the body and then the topics, each of which is a weight in eight bytes
and a name. These fields, like tags, each end with `SEPARATOR`.

Packing is much of a single call's time, so values that are plainly valid skip the general checks.
"""

import struct
from collections.abc import Iterable, Mapping
from typing import Any

from tagstream.models.parts.words import fold, fold_body
from tagstream.posts.errors import InputError
from tagstream.posts.post import (
    EARLIEST_TIME,
    LATEST_TIME,
    clean_name,
    clean_tags,
    clean_text,
    clean_time,
    clean_topics,
)

SEPARATOR = b"\xff"  # never occurs in UTF-8

_FEW = 32  # tags; adding them one by one is quickest for short lists
_MOST_REMEMBERED = 1 << 16


def pack(x: Mapping[str, Any], reads_text: bool) -> tuple[str, str, float, bytes]:
    """A query's user, resource, time and content."""
    try:
        user, resource, time = x["user"], x["resource"], x["time"]
    except KeyError as missing:
        raise InputError(f"x needs a user, a resource and a time; it has no {missing}") from None
    if type(user) is not str or type(resource) is not str or not user or not resource:
        user, resource = clean_name(user, "user"), clean_name(resource, "resource")
    if (
        type(time) is not float and type(time) is not int
    ) or not EARLIEST_TIME <= time <= LATEST_TIME:
        time = clean_time(time)
    if not reads_text:
        return user, resource, time, b""
    text, topics = fold(clean_text(x.get("text"))), dict(clean_topics(x.get("topics")))
    weighted = [struct.pack("d", weight) + name.encode() for name, weight in topics.items()]
    body = fold_body(clean_text(x.get("body"), "body"))
    return user, resource, time, SEPARATOR.join((text.encode(), body.encode(), *weighted, b""))


def pack_tags(tags: Iterable[str]) -> bytes:
    """The tags that `clean_tags` gives, though in any order and with repeats."""
    if (type(tags) is not list and type(tags) is not tuple) or len(tags) > _FEW:
        return b"".join(map(_PACKED.__getitem__, clean_tags(tags)))
    packed = b""
    for tag in tags:
        packed += _PACKED[tag if type(tag) is str else clean_name(tag, "a tag")]
    return packed


def unpack_tags(packed: bytes) -> list[str]:
    """The tags that `pack_tags` was given, as `clean_tags` gives them."""
    return sorted({tag.decode() for tag in packed.split(SEPARATOR) if tag})


class _PackedTags(dict[str, bytes]):
    """Remembers how the latest tags were cleaned and packed."""

    def __missing__(self, tag: str) -> bytes:
        if len(self) >= _MOST_REMEMBERED:
            self.clear()
        cleaned = clean_tags((tag,))
        self[tag] = packed = cleaned[0].encode() + SEPARATOR if cleaned else b""
        return packed


_PACKED = _PackedTags()
