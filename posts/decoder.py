"""The values of a topic's records, to posts."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import Integers
from tagstream.posts.batch import (
    EMPTY,
    IF_ABSENT,
    OPTIONAL_TEXTS,
    SCHEMA,
    Batch,
    concat_columns,
    widen,
)
from tagstream.posts.codecs import Codec
from tagstream.posts.codecs.json import Json
from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.hints import MissingFields, idle_options
from tagstream.posts.fields.layout import KeyPath, Layout
from tagstream.posts.fields.mapper import TYPES, UNTAGGED, Mapper
from tagstream.posts.fields.names import NONE, REQUIRED, is_link
from tagstream.posts.records import Dicts, Record, Records, common_paths, paths_of, pick, shape_of

logger = logging.getLogger(__name__)

TOMBSTONE = "it is a tombstone"

FIRST_RECORDS = 100
"""A field that the user named must be in one of this many readable records."""

_FEW = 48  # below this many records, setting up column operations costs more than they save

_Part = tuple[Integers, pa.RecordBatch]
"""Some posts, and the position of each one's message."""


class Reject(NamedTuple):
    """A record, or one message of it, that holds no post."""

    record: int  # its position among those that were decoded
    value: bytes | None
    cause: str


class Decoded(NamedTuple):
    batch: Batch
    records: Integers  # the position of the record that each post came from
    rejects: list[Reject]


class Decoder:
    """Judges each record alone, by its own keys and values. Their grouping changes nothing."""

    def __init__(self, fields: Fields | None = None, codec: Codec | None = None) -> None:
        self.fields, self.codec = fields or Fields(), codec or Json()
        self._first: list[Record] | None = [] if self.fields.given() else None
        self._mapper = lru_cache(maxsize=1 << 10)(self._mapper_for)

    def decode(self, values: pa.Array) -> Decoded:
        """The posts in a binary array, in its order. Optional columns come as they occur.

        Raises `InputError` if the topic's `FIRST_RECORDS` all lack a field that was named.
        """
        rejects, places = [], None
        if values.null_count:
            is_null = np.asarray(values.is_null())
            rejects = [Reject(at, None, TOMBSTONE) for at in np.flatnonzero(is_null).tolist()]
            values, places = values.drop_null(), np.flatnonzero(~is_null)
        messages, origins = self.codec.split(values)
        origins = origins if places is None else places[origins]
        if self._first is not None:
            self._look_at_first(messages)
        causes: dict[int, str] = {}
        positions, batch = self._in_order([*self._parts(messages, causes)])
        for position, cause in sorted(causes.items()):
            rejects.append(Reject(int(origins[position]), messages[position].as_py(), cause))
        return Decoded(batch, origins[positions], sorted(rejects, key=lambda one: one.record))

    def resume(self) -> None:
        """Skip the check of the named fields, since reading goes on in mid-topic."""
        self._first = None

    def finish(self) -> None:
        """Check the named fields now, for a topic that ends before its `FIRST_RECORDS`."""
        if not self._first:
            return
        records = Dicts(self._first)
        layout = Layout.of(common_paths([records]), self.fields)
        if any(self.fields.chosen[field] for field in layout.missing):
            raise MissingFields(layout, records.sample())
        for sentence in idle_options(self.fields, [records.select(layout.paths)]).values():
            logger.warning("%s, in the topic's first records.", sentence)
        self._first = None

    def _look_at_first(self, messages: pa.Array) -> None:
        for message in messages:
            if self._first is None:
                return
            with suppress(InputError):
                self._first.append(self.codec.parse(message.as_py()))
            if len(self._first) >= FIRST_RECORDS:
                self.finish()

    def _parts(self, messages: pa.Array, causes: dict[int, str]) -> Iterator[_Part]:
        alone: dict[int, Record | None] = {}
        if len(messages) < _FEW:
            alone = dict.fromkeys(range(len(messages)))
        else:
            regular, others, unparsed = self.codec.parse_all(messages)
            causes |= unparsed
            for positions, records in [*regular, *self._alike(others, alone)]:
                kept, posts = self._by_column(records)
                # A cause is always worded by the rules for one record.
                alone |= dict.fromkeys(np.delete(positions, kept).tolist())
                yield positions[kept], posts
        found = {}
        for position, record in alone.items():
            try:
                found[position] = self._post(record or self.codec.parse(messages[position].as_py()))
            except InputError as error:
                causes[position] = str(error)
        if found:
            yield np.array([*found]), _as_columns([*found.values()])

    def _alike(
        self, records: dict[int, Record], alone: dict[int, Record | None]
    ) -> Iterator[tuple[Integers, Records]]:
        """Groups of records with the same keys. Those of small groups are added to `alone`."""
        groups = defaultdict(list)
        for position, record in records.items():
            groups[shape_of(record)].append(position)
        for shape, positions in groups.items():
            if len(positions) < _FEW:
                alone |= {position: records[position] for position in positions}
            else:
                group = Dicts([records[position] for position in positions])
                group.paths = paths_of(shape)
                yield np.array(positions), group

    def _by_column(self, records: Records) -> _Part:
        if isinstance(mapper := self._mapper(records.paths), str):
            return np.empty(0, np.int64), EMPTY.columns
        posts, kept, _ = mapper.posts(records.select(mapper.layout.paths))
        return kept, mapper.with_resources(posts)

    def _post(self, record: Record) -> dict[str, Any]:
        if isinstance(mapper := self._mapper(paths_of(shape_of(record))), str):
            raise InputError(mapper)
        return mapper.post({f: pick(record, path) for f, path in mapper.layout.paths.items()})

    def _mapper_for(self, paths: Sequence[KeyPath]) -> Mapper | str:
        """Or else the cause for which records with these paths hold no post."""
        try:
            layout = Layout.of(paths, self.fields)
        except InputError as error:
            return str(error)
        needed = [field for field in layout.missing if field in (*REQUIRED, "resource")]
        if "resource" in needed and is_link(self.fields.resource_field or ""):
            needed.remove("resource")
        if needed == ["tags"] and not self.fields.tags_field:
            return f"{UNTAGGED}, or --tags-field must name them"
        if needed:
            return MissingFields(layout, {".".join(p): () for p in paths}, needed).cause
        return Mapper(layout)

    def _in_order(self, parts: list[_Part]) -> tuple[Integers, Batch]:
        parts = [part for part in parts if len(part[0])] or [(np.empty(0, np.int64), EMPTY.columns)]
        positions, posts = parts[0]
        if len(parts) > 1:
            positions = np.concatenate([part[0] for part in parts])
            posts = concat_columns([part[1] for part in parts])
        if len(positions) > 1 and (np.diff(positions) < 0).any():
            order = np.argsort(positions, kind="stable")
            positions, posts = positions[order], posts.take(order)
        names = posts.schema.names
        is_named = self.fields.suggested_field not in (None, NONE)
        schema = _schema(frozenset([*names, *["suggested"] * is_named]))
        return positions, Batch(posts if names == schema.names else widen(posts, schema))


def _as_columns(posts: Sequence[dict[str, Any]]) -> pa.RecordBatch:
    names = {name for post in posts for name in post if post[name] or name not in OPTIONAL_TEXTS}
    schema = _schema(frozenset(names))
    absent = {**IF_ABSENT, "suggested": ()}
    arrays = [
        pa.array([post.get(name, absent.get(name, "")) for post in posts], TYPES[name])
        for name in schema.names
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=schema)


@lru_cache
def _schema(present: frozenset[str]) -> pa.Schema:
    return pa.schema({name: TYPES[name] for name in TYPES if name in {*SCHEMA.names, *present}})
