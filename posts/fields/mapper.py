"""The one mapping from anyone's fields to posts, for files, tables and topics.

Each field has a rule for one value, and a shortcut for a column. The shortcut leaves a null
wherever it is unsure, and the rule then decides, so a value means the same in any company.
"""

import re
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts import change
from tagstream.posts.arrays import Integers, Mask, blank, content, matches, patched
from tagstream.posts.batch import EXTRAS, OPTIONAL_TEXTS, SCHEMA, concat_columns
from tagstream.posts.errors import InputError
from tagstream.posts.fields import columns, envelope
from tagstream.posts.fields.columns import Column, texts, typed
from tagstream.posts.fields.layout import Layout
from tagstream.posts.fields.list_columns import suggestion_lists, tag_lists
from tagstream.posts.fields.lists import LIST, read_suggested, read_tags, read_topics
from tagstream.posts.fields.names import EXTRA, NONE
from tagstream.posts.fields.rules import (
    Rule,
    list_rule,
    name_rule,
    no_topics,
    only_empty_texts,
    text_rule,
    version_rules,
)
from tagstream.posts.fields.time_columns import unix_seconds
from tagstream.posts.fields.times import Clock
from tagstream.posts.fields.values import present, read_text
from tagstream.posts.post import EARLIEST_TIME, Post, clean_extra_fields

ONLY_USER = "user"
"""The user of every post, in data that names none."""

OWN_RESOURCE = r"^post-\d{10}(\d{10})?$"
"""The names of posts that are their own resource: a file's number them, the others are digests."""

UNTAGGED = "the post has no tags"
TYPES = {**dict(zip(SCHEMA.names, SCHEMA.types, strict=True)), **EXTRAS}

_DELETED = Post("", "", EARLIEST_TIME, ())._asdict() | {"change": change.DELETE}
_BETWEEN_COLUMNS = "\x1f"
_TIME_OF_DAY = r"^\d\d?:\d\d"


class Fault(NamedTuple):
    field: str
    cause: str


class Mapped(NamedTuple):
    """What became of some rows. Those that are neither kept nor at fault have no tags."""

    posts: pa.RecordBatch
    """Only the fields that the rows have, and the user."""
    kept: Integers
    faults: dict[int, Fault]


class Mapper:
    """Reads the values that a layout has located.

    A `clock` and a `separator` are what a whole file has shown. Else each value stands alone.
    """

    def __init__(self, layout: Layout, clock: Clock | None = None, separator: str | None = None):
        self.layout = layout
        self.clock = clock or layout.fields.clock
        self.separator = separator or layout.tag_separator
        if len(layout.tag_fields) > 1 and self.separator in (None, NONE, LIST):
            self.separator = _BETWEEN_COLUMNS
        elif layout.promises_one_tag:
            self.separator = self.separator or NONE
        is_spelled = layout.fields.time_unit or layout.fields.time_format
        self._may_count_days = "change" in layout.paths and not is_spelled
        given = layout.fields.tag_separator
        of_suggested = None if given == NONE else given
        # In the order of judging: a row without tags is no post, whatever else it lacks.
        self._rules = {
            **version_rules(layout),
            "user": name_rule("user"),
            "time": Rule(self._time, self._times),
            "tags": list_rule(read_tags, tag_lists, self.separator),
            "resource": (text_rule if layout.resource_is_link else name_rule)("resource"),
            "text": text_rule("text", layout.is_html("text")),
            "topics": Rule(read_topics, no_topics),
            "body": text_rule("body", layout.is_html("body")),
            "suggested": list_rule(read_suggested, suggestion_lists, of_suggested),
            "extra_fields": Rule(clean_extra_fields, only_empty_texts),
        }

    def post(self, raw: Mapping[str, object]) -> dict[str, Any]:
        """One post, with a resource in any case. Raises `InputError` with the cause."""
        raw = {field: present(value) for field, value in raw.items()}
        if "change" in raw and envelope.read_change(raw["change"]) == change.DELETE:
            of_version = {"id": raw.get("old_id"), "changed": raw.get("changed")}
            found = {field: self._rules[field].one(value) for field, value in of_version.items()}
            return _DELETED | found
        if self._may_count_days:
            raw["time"] = envelope.days_as_seconds(raw["time"])
        if "date" in raw:
            raw["time"] = _with_date(raw["date"], raw["time"])
        if "tags#2" in raw:
            raw["tags"] = self._joined_tags([raw[field] for field in self.layout.tag_fields])
        if extras := self.layout.extra_fields:
            raw["extra_fields"] = self._extras(*(raw[field] for field in extras))
        post = {"user": ONLY_USER, "resource": "", "text": "", "topics": ()}
        for field, rule in self._rules.items():
            if field in raw:
                post[field] = rule.one(raw[field])
                if field == "tags" and not (post["tags"] or self.layout.has_ids):
                    raise InputError(UNTAGGED)
        post["resource"] = post["resource"] or self._own_resource(*map(post.get, _IDENTITY))
        return post

    def posts(self, raw: Mapping[str, Column]) -> Mapped:
        """The same as `post` for each row."""
        raw = self._combined(raw)
        count = len(raw["time"])
        found = {} if "user" in raw else {"user": pa.repeat(ONLY_USER, count)}
        alive, faults = np.full(count, True), dict[int, Fault]()
        deleting = ~alive
        for field in filter(raw.__contains__, self._rules):
            found[field] = self._column(field, raw[field], alive, faults)
            if field == "change":
                deleting = np.asarray(found[field].fill_null(0)) == change.DELETE
                alive &= ~deleting
            if field == "tags" and not self.layout.has_ids:
                alive &= np.diff(found["tags"].offsets) > 0
        posts = pa.record_batch({field: found[field] for field in TYPES if field in found})
        posts = posts if alive.all() else posts.filter(alive)
        if deleting.any():
            deletes = self._deletes(raw, deleting, faults)
            rows = np.append(np.flatnonzero(alive), np.flatnonzero(deleting))
            posts, alive = concat_columns([posts, deletes]).take(rows.argsort()), alive | deleting
        empty = [name for name in OPTIONAL_TEXTS if name in found and not content(posts[name])]
        posts = posts.drop_columns(empty)
        if self.layout.resource_is_link and "resource" in found:
            posts = self.with_resources(posts)
        return Mapped(posts, np.flatnonzero(alive), faults)

    def with_resources(self, posts: pa.RecordBatch) -> pa.RecordBatch:
        """Each post that has no resource gets its own."""
        if "resource" not in posts.schema.names:
            posts = posts.add_column(1, "resource", blank(pa.string(), len(posts)))
        lacking = np.flatnonzero(np.asarray(pc.binary_length(posts["resource"])) == 0)
        if not len(lacking):
            return posts
        some, nothing = posts.take(lacking), [""] * len(lacking)
        parts = (some[f].to_pylist() if f in some.schema.names else nothing for f in _IDENTITY)
        names = pa.array(map(self._own_resource, *parts), pa.string())
        return posts.set_column(1, "resource", patched(posts["resource"], lacking, names))

    def _deletes(
        self, raw: Mapping[str, Column], deleting: Mask, faults: dict[int, Fault]
    ) -> pa.RecordBatch:
        """A row for each event that deletes a post. Those at fault are no longer `deleting`."""
        nothing = pa.nulls(len(deleting))
        found = {
            field: self._column(field, raw.get(source, nothing), deleting, faults)
            for field, source in [("id", "old_id"), ("changed", "changed")]
        }
        found |= {
            field: pa.repeat(pa.scalar(_DELETED[field], TYPES[field]), len(deleting))
            for field in ("time", "change")
        }
        return pa.record_batch(found).filter(deleting)

    def _own_resource(self, user: Any, time: Any, text: Any, tags: Any) -> str:
        """A digest, so that it tells a model nothing. Rows of one tag each get their post's."""
        parts = [user, repr(time + 0.0), text, *(() if self.separator == NONE else tags)]
        digest = blake2b("\0".join(parts).encode(), digest_size=8).digest()
        return f"post-{int.from_bytes(digest):020}"

    def _column(self, field: str, raw: Column, alive: Mask, faults: dict[int, Fault]) -> pa.Array:
        """Read a field. Rows that are at fault are noted, and are no longer `alive`."""
        rule = self._rules[field]
        array, unsure = typed(raw)
        result = rule.many(array)
        if result.null_count:
            unsure |= np.asarray(result.is_null())
        if not len(positions := np.flatnonzero(unsure & alive)):
            return result
        decided = []
        for position, value in zip(positions.tolist(), columns.values(raw, positions), strict=True):
            try:
                decided.append(rule.one(value))
            except InputError as error:
                decided.append(None)
                alive[position], faults[position] = False, Fault(field, str(error))
        return patched(result, positions, pa.array(decided, TYPES[field]))

    def _time(self, value: object) -> float:
        try:
            return self.clock.read(value)
        except InputError as error:
            raise InputError(f"in {self.layout.names['time']!r}, {error}") from None

    def _times(self, column: pa.Array) -> pa.Array:
        return pa.array(unix_seconds(column, self.clock), from_pandas=True)

    def _combined(self, raw: Mapping[str, Column]) -> dict[str, Column]:
        """With one column for each field that is spread over several."""
        combined = dict(raw) | {"time": whole_times(raw)}
        if self._may_count_days:
            combined["time"] = envelope.column_of_days_as_seconds(combined["time"])
        if "tags#2" in raw:
            cells = [raw[field] for field in self.layout.tag_fields]
            if any(isinstance(column, list) or texts(column).null_count for column in cells):
                rows = zip(*map(columns.values, cells), strict=True)
                combined["tags"] = [*map(self._joined_tags, rows)]
            else:
                combined["tags"] = pc.binary_join_element_wise(*map(texts, cells), self.separator)
        if extras := self.layout.extra_fields:
            found = (columns.values(raw[field]) for field in extras)
            combined["extra_fields"] = [*map(self._extras, *found)]
        return combined

    def _extras(self, *values: object) -> dict[str, object]:
        pairs = zip(self.layout.extra_fields, values, strict=True)
        return {field.removeprefix(EXTRA): value for field, value in pairs if value != ""}

    def _joined_tags(self, cells: Sequence[object]) -> object:
        try:
            return str(self.separator).join(read_text(cell, "a tag") for cell in cells)
        except InputError:
            return [cell for cell in cells if cell is not None]


_IDENTITY = ("user", "time", "text", "tags")


def sortable_resources(resources: pa.Array) -> pa.Array:
    """With blanks for digests, so that posts without a resource sort as they do in a file."""
    if not pc.starts_with(resources, "post-").true_count:
        return resources
    return pc.if_else(matches(resources, r"^post-\d{20}$"), "", resources)


def whole_times(raw: Mapping[str, Column]) -> Column:
    """A time that is only a time of day belongs to the date in the column beside it."""
    dates, times = raw.get("date"), raw["time"]
    if dates is None:
        return times
    if not isinstance(times, list):
        times = columns.simplified(times)
        if times.type != pa.string():
            return times
        if not isinstance(dates, list) and dates.type == pa.string() and not dates.null_count:
            joined = pc.binary_join_element_wise(dates, times, " ")
            return pc.if_else(matches(times, _TIME_OF_DAY), joined, times)
    return [*map(_with_date, columns.values(dates), columns.values(times))]


def _with_date(date: object, time: object) -> object:
    if date is None or not re.match(_TIME_OF_DAY, str(time), re.ASCII):
        return time
    return f"{date if isinstance(date, str) else str(date)[:10]} {time}"
