"""A post from Python as the bytes that compiled code reads, for `predict_one` and `learn_one`.

The fields are the user, the resource, then the text and topics if the model reads them, and then
any tags. Each ends with `SEPARATOR`. A topic is its weight in eight bytes, and then its name.

Packing is most of a single call's time, so values that are plainly valid skip the general checks.
"""

import struct
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from tagstream.models.parts.words import fold
from tagstream.posts.errors import InputError
from tagstream.posts.post import (
    EARLIEST_TIME,
    LATEST_TIME,
    MAX_TAGS,
    clean_name,
    clean_tags,
    clean_text,
    clean_time,
    clean_topics,
)

SEPARATOR = b"\xff"  # never occurs in UTF-8


def pack(x: Mapping[str, Any], reads_text: bool) -> tuple[bytes, float, int]:
    """The fields of a query, its time, and the number of its topics."""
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
        return SEPARATOR.join((user.encode(), resource.encode(), b"")), time, 0
    text, topics = fold(clean_text(x.get("text"))), dict(clean_topics(x.get("topics")))
    weighted = [struct.pack("d", weight) + name.encode() for name, weight in topics.items()]
    fields = (user.encode(), resource.encode(), text.encode(), *weighted, b"")
    return SEPARATOR.join(fields), time, len(topics)


def pack_tags(tags: Iterable[str]) -> bytes:
    """The fields for what `clean_tags` gives."""
    if (type(tags) is list or type(tags) is tuple) and len(tags) <= MAX_TAGS:
        try:
            encoded = {*map(_encoded, tags)}
        except TypeError:  # a tag is not even hashable, which `clean_tags` will explain
            pass
        else:
            encoded.discard(b"")
            return SEPARATOR.join([*sorted(encoded), b""])
    return SEPARATOR.join([*map(str.encode, clean_tags(tags)), b""])


@lru_cache(maxsize=1 << 16, typed=True)
def _encoded(tag: str) -> bytes:
    return "".join(clean_tags([tag])).encode()
