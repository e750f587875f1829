"""From any format's raw rows to valid posts, a column at a time."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import parallel
from tagstream.posts.batch import EXTRAS, SCHEMA
from tagstream.posts.fields.lists import clean_suggested, read_topics
from tagstream.posts.fields.mapping import ONLY_USER
from tagstream.posts.post import Topics
from tagstream.replay.files.cleaning.tags import TagColumn, clean_rankings
from tagstream.replay.files.cleaning.times import TimeColumn
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions


class Cleaner:
    """Learns how a table spells its times and tags, then cleans it block by block."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table = table
        self._skips = options.skips
        self._remaining = table.blocks()
        self._first = list(islice(self._remaining, 1))
        self.times = TimeColumn.learn(table, self._evidence())
        self.tags = TagColumn.learn(table, self._evidence(), options.drop_tags)

    def blocks(self) -> Iterator[Rows]:
        first, self._first = self._first, []
        return parallel(self._clean, chain(first, self._remaining))

    def _evidence(self) -> Iterator[Rows]:
        """All the rows. The first block nearly always settles a question, and is parsed once."""
        for rows in chain(self._first, self._later_blocks()):
            if len(rows):
                yield rows
            if rows.rejections and not self._skips:
                return

    def _later_blocks(self) -> Iterator[Rows]:
        yield from islice(self.table.blocks(), 1, None)

    def understood(self) -> str:
        """How the table is being read, for the user to check."""
        names = ", ".join(f"{field}={name!r}" for field, name in self.table.names.items())
        parts = [self.table.description, names, self.tags.description, self.times.description]
        if self._first and "resource" not in self._first[0].columns:
            parts.append("each post is its own resource, for want of a --resource-field")
        return "; ".join(filter(None, parts))

    def _clean(self, rows: Rows) -> Rows:
        if not len(rows):
            return rows
        if "user" not in rows.columns:
            rows["user"] = pa.repeat(ONLY_USER, len(rows))
        for name in ("user", "resource"):
            if name in rows.columns:
                lengths = np.asarray(pc.binary_length(rows[name]).fill_null(0))
                rows.reject(lengths == 0, f"no {name}", f"the {name} is empty")
        self.times.clean(rows)
        self.tags.clean(rows)
        if "text" in rows.columns:
            rows["text"] = rows["text"].fill_null("")
        if "topics" in rows.columns and _holds_nothing(rows["topics"]):
            del rows.columns["topics"]
        if "topics" in rows.columns:
            rows.convert("topics", _topics, SCHEMA.field("topics").type)
        if "suggested" in rows.columns and not clean_rankings(rows, "suggested"):
            separator = self.table.fields.tag_separator
            rows.convert("suggested", lambda v: clean_suggested(v, separator), EXTRAS["suggested"])
        return rows


def _holds_nothing(column: pa.Array) -> bool:
    return pa.types.is_map(column.type) and not len(column.values)


def _topics(value: object) -> Topics:
    if isinstance(value, list) and value and isinstance(value[0], tuple):  # an Arrow map
        value = dict(value)
    if isinstance(value, dict):  # an Arrow struct has every row's topics, with nulls
        value = {topic: weight for topic, weight in value.items() if weight is not None}
    return read_topics(value)
