"""From any format's raw rows to valid posts, through the mapping that topics use too."""

from collections.abc import Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import matches, owners, parallel
from tagstream.posts.batch import concat_columns
from tagstream.posts.errors import InputError
from tagstream.posts.fields import columns
from tagstream.posts.fields.hints import idle_options
from tagstream.posts.fields.mapper import Mapper
from tagstream.posts.fields.names import NONE
from tagstream.replay.files import filters, spelling
from tagstream.replay.files.rows import Rows, Table
from tagstream.replay.options import ReadOptions

_MACHINE_MADE = "^no-tag$|-import|-export|imported|sys:|system:"


class Cleaner:
    """Learns how a table spells its times and tags, then cleans it block by block."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self._options = table, options
        self._remaining = table.blocks()
        self._held = list(islice(self._remaining, 1))
        self._refuse_idle_options()
        self.clock = spelling.learn_clock(table, self._evidence())
        self.separator = spelling.learn_separator(table, self._evidence())
        self._mapper = Mapper(table.layout, self.clock, self.separator)
        self.one_a_row = self._mapper.separator == NONE
        """Whether a row is one tag. The column of tags is then text, and otherwise lists."""

    def blocks(self) -> Iterator[tuple[Rows, pa.RecordBatch | None]]:
        """Each block, which now knows its losses, with its posts."""
        held, self._held = self._held, []
        return parallel(self._clean, chain(held, self._remaining))

    def understood(self) -> str:
        """How the table is being read, for the user to check."""
        layout = self.table.layout
        names = ", ".join(f"{field}={name!r}" for field, name in layout.names.items())
        parts = [self.table.description]
        if not self.table.is_fixed:
            parts += [layout.export.name, names]
        parts += spelling.in_words(self.clock, self.separator)
        if "resource" not in layout.paths:
            parts.append("each post is its own resource, for want of a --resource-field")
        return "; ".join(filter(None, parts))

    def _refuse_idle_options(self) -> None:
        blocks = ({f: columns.values(c) for f, c in r.columns.items()} for r in self._evidence())
        idle = idle_options(self._options.fields, blocks)
        if isinstance(self._options.since, str) or isinstance(self._options.until, str):
            idle.pop("day_first", None)
        if idle and any(self._evidence()):
            raise InputError("; ".join(idle.values()))

    def _evidence(self) -> Iterator[Rows]:
        """All the rows. The first block nearly always settles a question, and is parsed once."""
        for block in chain(self._held[:], self._later_blocks()):
            yield from filter(len, [block, *block.others])
            if block.rejections and not self._options.skips:
                return

    def _later_blocks(self) -> Iterator[Rows]:
        if self.table.can_repeat:
            yield from islice(self.table.blocks(), 1, None)
        else:
            for block in self._remaining:
                self._held.append(block)
                yield block

    def _clean(self, block: Rows) -> tuple[Rows, pa.RecordBatch | None]:
        if "change" in self.table.layout.paths:  # Kafka's console consumer prints a tombstone so
            block.rejections = [one for one in block.rejections if one.source.strip() != "null"]
        parts, numbers = [], []
        for rows in filter(len, [block, *block.others]):
            spelling.confirm_separator(rows, self.table, self.separator)
            posts, kept, faults = self._mapper.posts(rows.columns)
            for position, (field, cause) in faults.items():
                block.note(rows.numbers[position], f"unreadable {field}", cause)
            if untagged := len(rows) - len(kept) - len(faults):
                block.skipped["no tags"] += untagged
            parts.append(posts)
            numbers.append(rows.numbers[kept])
        if not parts:
            return block, None
        posts = parts[0]
        if len(parts) > 1:  # a file that is in time order need not be sorted
            posts = concat_columns(parts).take(np.argsort(np.concatenate(numbers), kind="stable"))
        if self._options.drop_tags and not self.table.layout.has_ids:  # else once they are settled
            posts = filters.without_tags(posts, self._options.drop_tags)
        return block, self._a_tag_a_row(posts, block) if self.one_a_row else posts

    def _a_tag_a_row(self, posts: pa.RecordBatch, block: Rows) -> pa.RecordBatch:
        tags = posts["tags"].flatten()
        if len(tags) > len(posts):
            posts = posts.take(owners(posts["tags"]))
        posts = posts.set_column(posts.schema.get_field_index("tags"), "tags", tags)
        if self.table.drops_machine_tags and (made := matches(tags, _MACHINE_MADE)).any():
            block.skipped["machine-made tag"] += int(made.sum())
            return posts.filter(~made)
        return posts
