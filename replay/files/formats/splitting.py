"""What the publishers' formats share: lines split at a mark, and names kept in a second file."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.fields import Fields
from tagstream.posts.fields.names import NONE
from tagstream.replay.files.lines import Lines, Text
from tagstream.replay.files.rows import Rows
from tagstream.replay.options import ReadOptions


def split(
    rows: Rows, mark: str, wanted: Mapping[str, int], width: int = 0, from_end: bool = False
) -> Rows:
    """Replace the column `line` by some of its cells. The last of `width` cells takes the rest."""
    least = width or max(wanted.values()) + 1
    splits = width - 1 if width else least
    rows["line"] = pc.split_pattern(rows["line"], mark, max_splits=splits, reverse=from_end)
    counts = np.diff(rows["line"].offsets)
    rows.reject(
        counts < least,
        "malformed row",
        lambda index: f"{least} fields are expected, but it has {counts[index]}",
    )
    cells = rows.columns.pop("line")
    starts = np.asarray(cells.offsets)[:-1]
    for name, position in wanted.items():
        rows[name] = cells.values.take(starts + position)
    return rows


def lines_of(text: Text) -> Iterator[Rows]:
    return map(Lines.rows, text.blocks())


def a_tag_a_row(options: ReadOptions) -> Fields:
    return replace(options.fields, tag_separator=options.fields.tag_separator or NONE)


@dataclass(frozen=True)
class Lookup:
    """A small table in memory, by its column `id`."""

    table: pa.RecordBatch

    @classmethod
    def of(cls, blocks: Iterable[Rows], *names: str) -> "Lookup":
        schema = pa.schema(dict.fromkeys(["id", *names], pa.string()))
        batches = [pa.record_batch(rows.columns).select(schema.names) for rows in blocks]
        return cls(pa.concat_batches([pa.RecordBatch.from_pylist([], schema), *batches]))

    def find(self, ids: pa.Array) -> pa.RecordBatch:
        """A row for each id: of nulls, if it has none."""
        return self.table.take(pc.index_in(ids, self.table["id"]))
