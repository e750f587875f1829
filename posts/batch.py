"""Posts as columns: the unit that travels between readers, Kafka and the evaluator."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from tagstream.posts import change, role
from tagstream.posts.arrays import blank
from tagstream.posts.post import Post

BATCH_SIZE = 16_384

SCHEMA = pa.schema(
    {
        "user": pa.string(),
        "resource": pa.string(),
        "time": pa.float64(),
        "tags": pa.list_(pa.string()),
        "text": pa.string(),
        "topics": pa.map_(pa.string(), pa.float64()),
    }
)

EXTRAS = {
    "body": pa.string(),  # present only if the data has bodies
    "extra_fields": pa.string(),  # likewise
    "role": pa.uint8(),  # bits of `posts.role`; BOTH if absent
    "planned": pa.float64(),  # Unix time at which the replayer meant to send the post
    "sent": pa.float64(),  # Unix time at which it did
    "partition": pa.int32(),  # the Kafka partition that it came from
    "suggested": pa.list_(pa.string()),  # what a live system recommended for it, best first
    "id": pa.string(),  # the same in all the versions of a post
    # Only until versions have been told apart:
    "change": pa.uint8(),  # one of `posts.change`
    "changed": pa.float64(),  # when the version was stored, by the clock of whatever stored it
    "reached": pa.float64(),  # the time of the posts among which it was stored
    "id_hash": pa.uint64(),
    "digest": pa.uint64(),  # of what it holds
}
OPTIONAL_TEXTS = ("body", "extra_fields")
"""The parts of a `Post` that are among the `EXTRAS`."""

IF_ABSENT: dict[str, float] = {"role": role.BOTH, "partition": -1, "change": change.UNSTATED}
"""What a post has in a column of numbers that it lacks."""
IF_ABSENT |= dict.fromkeys(["planned", "sent", "changed", "reached"], np.nan)


class Batch:
    """Valid posts in stream order, as the Arrow columns of `SCHEMA` and any of `EXTRAS`.

    No column holds a null. An empty batch is a heartbeat from a stream that is idle.
    """

    __slots__ = ("columns",)

    def __init__(self, columns: pa.RecordBatch) -> None:
        self.columns = columns

    @classmethod
    def of(cls, posts: Sequence[Post]) -> "Batch":
        values = zip(*posts, strict=True) if posts else [()] * len(Post._fields)
        parts = dict(zip(Post._fields, values, strict=True))
        arrays = [pa.array(parts[name], kind) for name, kind in _TYPES]
        optional = {name: parts[name] for name in OPTIONAL_TEXTS if any(parts[name])}
        return cls(pa.RecordBatch.from_arrays(arrays, schema=SCHEMA)).replace(**optional)

    @classmethod
    def concat(cls, batches: Sequence["Batch"]) -> "Batch":
        """One batch of all the posts, with each of the `EXTRAS` that any of them has."""
        filled = [batch for batch in batches if len(batch)]
        if len(filled) <= 1:
            return filled[0] if filled else EMPTY
        return cls(concat_columns([batch.columns for batch in filled]))

    def __len__(self) -> int:
        return len(self.columns)

    def __iter__(self) -> Iterator[Post]:
        user, resource, time, tags, text, topics = (
            self.columns.column(name).to_pylist() for name in SCHEMA.names
        )
        names = self.columns.schema.names
        more = (self.columns[n].to_pylist() if n in names else repeat("") for n in OPTIONAL_TEXTS)
        return map(Post, user, resource, time, map(tuple, tags), text, map(tuple, topics), *more)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Batch":
        """The posts in a slice, at some positions, or under a mask."""
        if isinstance(rows, slice):
            return Batch(self.columns[rows])
        return Batch(self.columns.filter(rows) if rows.dtype == bool else self.columns.take(rows))

    @property
    def times(self) -> NDArray[np.float64]:
        return np.asarray(self.columns.column("time"))

    @property
    def roles(self) -> NDArray[np.uint8]:
        roles = self.extra("role")
        return np.full(len(self), role.BOTH, np.uint8) if roles is None else roles

    def extra(self, name: str) -> NDArray[Any] | None:
        """One of the numeric `EXTRAS`, if the batch has it."""
        position = self.columns.schema.get_field_index(name)
        return np.asarray(self.columns.column(position)) if position >= 0 else None

    def numbers(self, name: str) -> NDArray[Any]:
        """One of the numeric `EXTRAS`, which the batch must have."""
        return np.asarray(self.columns.column(name))

    def replace(self, **values: ArrayLike) -> "Batch":
        """A batch in which these columns are set."""
        columns = self.columns
        for name, value in values.items():
            array = pa.array(value, EXTRAS[name] if name in EXTRAS else SCHEMA.field(name).type)
            position = columns.schema.get_field_index(name)
            if position < 0:
                columns = columns.append_column(name, array)
            else:
                columns = columns.set_column(position, name, array)
        return Batch(columns)


def batched(posts: Iterable[Post], size: int = BATCH_SIZE) -> Iterator[Batch]:
    """Cut posts into batches, in the order given."""
    remaining = iter(posts)
    while chunk := list(islice(remaining, size)):
        yield Batch.of(chunk)


def concat_columns(parts: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
    """The rows of all the parts. A column that only some have is empty in the rest."""
    if any(part.schema != parts[0].schema for part in parts):
        schema = pa.unify_schemas([part.schema for part in parts])
        parts = [widen(part, schema) for part in parts]
    return pa.concat_batches(parts)


def widen(columns: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Exactly the columns of `schema`. Those that were lacking are empty."""

    def absent(field: pa.Field) -> pa.Array:
        if field.name in IF_ABSENT:
            return pa.repeat(pa.scalar(IF_ABSENT[field.name], field.type), len(columns))
        return blank(field.type, len(columns))

    present = columns.schema.names
    arrays = [columns[field.name] if field.name in present else absent(field) for field in schema]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


_TYPES = [*zip(SCHEMA.names, SCHEMA.types, strict=True)]
EMPTY = Batch.of([])
