"""The mapping from someone's own records to posts."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.posts.fields import names
from tagstream.posts.fields.lists import clean_suggested, read_topics, split_list
from tagstream.posts.fields.names import NONE, KeyPath
from tagstream.posts.fields.options import Fields
from tagstream.posts.post import MAX_LINE_BYTES, Post, clean_name, clean_tags, clean_text

TOMBSTONE = "it is a tombstone"

ONLY_USER = "user"
"""The user of every post, in data that names none."""


class Reject(NamedTuple):
    """A record, or one line of it, that holds no post."""

    record: int  # its position among those that were decoded
    value: bytes | None
    cause: str


class Decoded(NamedTuple):
    batch: Batch
    records: NDArray[np.int64]  # the position of the record that each post came from
    rejects: list[Reject]


class Decoder:
    """Turns the values of a topic's records into posts. How they are grouped changes nothing."""

    def __init__(self, fields: Fields | None = None) -> None:
        self.fields = fields or Fields()

    def decode(self, values: pa.Array) -> Decoded:
        """Batches have the column `suggested` exactly if `suggested_field` is given."""
        posts, suggestions, records, rejects = [], [], [], []
        for record, value in enumerate(values.to_pylist()):
            if value is None:
                rejects.append(Reject(record, None, TOMBSTONE))
            for line in () if value is None else _lines(value):
                try:
                    post, suggested = self._read(parse_record(line))
                except InputError as error:
                    rejects.append(Reject(record, line, str(error)))
                else:
                    posts.append(post)
                    suggestions.append(suggested)
                    records.append(record)
        named = self.fields.suggested_field not in (None, NONE)
        batch = with_suggestions(posts, suggestions) if named else Batch.of(posts)
        return Decoded(batch, np.array(records, np.int64), rejects)

    def _read(self, record: dict[str, Any]) -> tuple[Post, list[str] | None]:
        layout = _layout(self.fields, self.fields.paths_in(record))
        values = {field: names.pick(record, path) for field, path in layout.items()}
        user = clean_name(values.get("user", ONLY_USER), "user")
        time = self.fields.clock.read(values["time"])
        tags = values["tags"]
        if isinstance(tags, str | int) and not isinstance(tags, bool):
            single = NONE if names.holds_one_tag(layout["tags"][-1]) else None
            tags = split_list(str(tags), self.fields.tag_separator or single)
        post = Post(
            user,
            clean_name(values.get("resource", f"{user}@{time!r}"), "resource"),
            time,
            clean_tags(() if tags is None else tags),
            clean_text(values.get("text")),
            read_topics(values.get("topics")),
        )
        if not post.tags:
            raise InputError("the post has no tags")
        if self.fields.suggested_field is None or "suggested" not in values:
            return post, None
        return post, clean_suggested(values["suggested"], self.fields.tag_separator)


def parse_record(line: bytes | str) -> dict[str, Any]:
    """The JSON object on a line."""
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"it is longer than the limit of {MAX_LINE_BYTES:,} bytes")
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"it is not JSON: {error.msg}") from None
    if not isinstance(record, dict):
        raise InputError("it is not a JSON object")
    return record


def with_suggestions(posts: Sequence[Post], suggestions: Sequence[list[str] | None]) -> Batch:
    column: Any = [suggested or [] for suggested in suggestions]
    return Batch.of(posts).replace(suggested=column)


@lru_cache(maxsize=64)
def _layout(fields: Fields, paths: tuple[KeyPath, ...]) -> dict[str, KeyPath]:
    found = fields.locate([".".join(path) for path in paths], strict=False)
    return {field: paths[position] for field, position in found.items()}


def _lines(value: bytes) -> list[bytes]:
    """A record's posts: one JSON object, on however many lines, or JSON Lines."""
    if b"\n" not in value:
        return [value]
    lines = [line for line in value.split(b"\n") if line.strip()]
    if not any(line.startswith(b"{") and line.rstrip().endswith(b"}") for line in lines):
        return [value]
    try:
        orjson.loads(value)
    except orjson.JSONDecodeError:
        return lines
    return [value]
