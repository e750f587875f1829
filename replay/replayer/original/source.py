"""A dataset's own rows as a source for the replayer, and the records that they become."""

import hashlib
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import binary, content
from tagstream.posts.batch import BATCH_SIZE, Batch
from tagstream.posts.codecs import Codec
from tagstream.posts.codecs.framed import frame
from tagstream.posts.codecs.json import Json
from tagstream.posts.errors import InputError
from tagstream.posts.fields.layout import KeyPath
from tagstream.posts.fields.names import NONE, plain
from tagstream.posts.fields.times import format_time
from tagstream.posts.records import Record, paths_of, pick, shape_of
from tagstream.posts.source import Derived
from tagstream.replay.files import filters
from tagstream.replay.files.dataset import Dataset
from tagstream.replay.files.rows import ORIGINAL
from tagstream.replay.options import Pace
from tagstream.replay.replayer.encoding import Writer
from tagstream.replay.replayer.original import row as rows
from tagstream.replay.replayer.original.options import Original
from tagstream.replay.replayer.original.reading_back import ReadingBack
from tagstream.replay.replayer.original.times import TimeMover
from tagstream.transport.marks import OriginalShape
from tagstream.transport.records import partitions_for
from tagstream.transport.registry import Registry
from tagstream.transport.settings import Cluster

if TYPE_CHECKING:
    from tagstream.replay.replayer.original.avro import AvroWriter

_LARGEST_RECORD = 1_000_000  # a broker takes little more by default

log = logging.getLogger(__name__)


def original_rows(
    dataset: Dataset, options: Original, pace: Pace, cluster: Cluster, topic: str
) -> "OriginalRows":
    """The rows of a dataset that has `originals`, with their schema registered."""
    registry = options.registry(cluster) if options.original == "avro" else None
    if options.original == "avro" and not (registry or options.schema):
        raise InputError("--original avro needs --schema-registry URL, or --schema FILE")
    source = OriginalRows(dataset, options, pace)
    if registry:
        source.register(registry, topic)
    return source


class OriginalRows(Derived, Writer):
    """Its batches hold rows, not posts: `time`, which may be moved, `own_time` and the row.

    Every row is encoded once on trial, so that none fails after others were sent.
    """

    def __init__(self, dataset: Dataset, options: Original, pace: Pace) -> None:
        super().__init__(dataset)
        assert dataset.originals
        self._originals, self._span = dataset.originals, dataset.options.span
        paths = self._originals.layout.paths
        self._key = self._key_path(options.key_field) if options.key_field else paths.get("user")
        time_paths = [paths[field] for field in ("date", "time") if field in paths]
        self._mover = TimeMover(time_paths, self._originals.clock)
        for row in self._rows() if pace.loop or pace.shift_to_now else ():
            self._mover.learn(row)
        self.time_step = self._mover.step
        self._frame, self._schema = b"", ""
        self._avro: AvroWriter | None = None
        codec: Codec = Json()
        if options.original == "avro":
            codec = self._choose_schema(options)
        self._try_out(dataset, codec, pace.loop)

    @property
    def fingerprint(self) -> str:
        return self._fingerprint

    def register(self, registry: Registry, topic: str) -> None:
        """From now on, values are framed with their schema's id."""
        self._frame = frame(registry.register(f"{topic}-value", self._schema))

    def batches(self) -> Iterator[Batch]:
        for chunk in self._originals:
            kept = filters.between(chunk, *self._span)
            kept = kept.append_column("own_time", kept["time"])
            yield from (Batch(kept[at : at + BATCH_SIZE]) for at in range(0, len(kept), BATCH_SIZE))

    def values(self, batch: Batch) -> pa.Array:
        texts = batch.columns[ORIGINAL]
        shifts = np.rint(batch.times - np.asarray(batch.columns["own_time"])).astype(np.int64)
        if not (self._avro or shifts.any()):
            return texts.view(pa.binary())
        times = batch.columns["own_time"].to_pylist()
        return binary(map(self._value, texts.to_pylist(), times, shifts.tolist()))

    def keys(self, batch: Batch) -> pa.Array:
        if not self._key:
            return pa.nulls(len(batch), pa.binary())
        found = (pick(rows.loads(text), self._key) for text in batch.columns[ORIGINAL].to_pylist())
        return pa.array(map(_as_key, found), pa.binary())

    def partitions(self, batch: Batch, count: int) -> Any:
        """Rows without a key take turns."""
        if count == 1:
            return np.zeros(len(batch), np.int64)
        keys, turns = self.keys(batch), np.asarray(batch.columns["number"]) % count
        return np.where(keys.is_null(), turns, partitions_for(keys.fill_null(b""), count))

    def _value(self, text: str, time: float, shift: int) -> bytes:
        row = rows.loads(text)
        try:
            if shift:
                self._mover.move(row, shift)
            return self._frame + self._avro.write(row) if self._avro else rows.dumps(row)
        except (ValueError, TypeError) as error:
            when = format_time(time)
            raise InputError(f"{self.name}: the row of {when} cannot be sent: {error}") from None

    def _rows(self) -> Iterator[Record]:
        for batch in self.batches():
            yield from map(rows.loads, batch.columns[ORIGINAL].to_pylist())

    def _key_path(self, name: str) -> KeyPath | None:
        if name == NONE:
            return None
        names: dict[str, KeyPath] = {}
        for row in self._rows():
            names |= {".".join(path): path for path in paths_of(shape_of(row))}
            alike = (path for other, path in names.items() if plain(other) == plain(name))
            if path := names.get(name) or next(alike, None):
                return path
        raise InputError(f"--key-field: there is no field {name!r} among {[*names][:30]}")

    def _choose_schema(self, options: Original) -> Codec:
        from tagstream.posts.codecs.avro import Avro
        from tagstream.replay.replayer.original.avro import AvroWriter, inferred_schema

        originals = self._originals
        try:
            if options.schema:
                self._schema = options.schema.read_text("utf-8-sig")
            else:
                timestamp = originals.layout.paths["time"] if originals.has_typed_times else None
                self._schema = inferred_schema(self._rows(), timestamp)
            self._avro = AvroWriter(self._schema, originals.clock, originals.separator)
        except (OSError, ValueError) as error:
            raise InputError(f"{options.schema}: {getattr(error, 'strerror', error)}") from None
        return Avro(self._schema)

    def _try_out(self, dataset: Dataset, codec: Codec, is_looped: bool) -> None:
        reader, self.total = ReadingBack(self._originals, codec), 0
        digest = hashlib.blake2b(repr((self._key, self._schema)).encode(), digest_size=16)
        for batch in self.batches():
            values = self.values(batch)
            if np.diff(np.frombuffer(values.buffers()[1], np.int32)).max() > _LARGEST_RECORD:
                raise InputError(f"{self.name}: a row is larger than {_LARGEST_RECORD:,} bytes")
            reader.add(values)
            digest.update(content(values))
            self.total += len(batch)
        self._fingerprint = digest.hexdigest()
        self.shape = OriginalShape(reader.fields.given(), reader.obstacle(dataset, is_looped))
        if self._avro and self._avro.left_out:
            log.info(f"The schema has no place for these fields: {sorted(self._avro.left_out)}.")
        if self.shape.obstacle:
            log.info(f"`evaluate` will refuse this topic: {self.shape.obstacle}.")


def _as_key(value: Any) -> bytes | None:
    if value is None or value == "":
        return None
    return value.encode() if isinstance(value, str) else rows.dumps(value)
