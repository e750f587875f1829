"""What records' keys add to their values: a change event's id, and which post a tombstone ends."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts import change
from tagstream.posts.batch import Batch
from tagstream.posts.codecs import Codec
from tagstream.posts.decoder import TOMBSTONE, Decoded, Decoder
from tagstream.posts.fields.envelope import within_row
from tagstream.posts.fields.names import plain
from tagstream.posts.post import EARLIEST_TIME, Post
from tagstream.transport.records import Records


class KeyedDecoder:
    """Decodes whole records. Where posts have ids, a tombstone is a delete, and else a reject."""

    def __init__(self, decoder: Decoder, event_partitions: Iterable[int]) -> None:
        self._decoder, self._fields = decoder, decoder.fields
        self.event_partitions = frozenset(event_partitions)
        """Those that have held change events."""

    def decode(self, records: Records) -> Decoded:
        batch, rows, rejects = self._decoder.decode(records.values())
        if batch.extra("change") is not None:
            self.event_partitions |= {records.partition}
            if len(batch) and not self._fields.names_an_id:
                batch = self._with_keys_as_ids(batch, records[rows])
        elif len(batch) and not (self._fields.names_an_id or self.event_partitions):
            self._fields.refuse_without_ids()
        tombstones = [reject.record for reject in rejects if reject.cause == TOMBSTONE]
        if not tombstones or not (ended := self._ended_by(records, tombstones)):
            return Decoded(batch, rows, rejects)
        deletes = Batch.of([Post("", "", EARLIEST_TIME, ())] * len(ended))
        deletes = deletes.replace(id=[*ended.values()], change=[change.TOMBSTONE] * len(ended))
        rows = np.append(rows, [*ended])
        order = rows.argsort(kind="stable")
        others = [reject for reject in rejects if reject.record not in ended]
        return Decoded(Batch.concat([batch, deletes])[order], rows[order], others)

    def _with_keys_as_ids(self, events: Batch, records: Records) -> Batch:
        """Keys are read one by one, unless the first shows that they only repeat the row's `id`."""
        names = events.columns.schema.names
        own = events.columns["id"] if "id" in names else pa.repeat("", len(events))
        first = records.origin(0).key
        repeats = first and [*self._parts(first)] == ["id"] and pc.min(own).as_py()
        if repeats and self._id(first) == own[0].as_py():
            return events
        keys = records.keys().to_pylist()
        return events.replace(id=[*map(self._id, keys, own.to_pylist())])

    def _ended_by(self, records: Records, tombstones: list[int]) -> dict[int, str]:
        """The id that each tombstone deletes. A change event's key is known by having fields."""
        has_ids = self._fields.names_an_id or records.partition in self.event_partitions
        keys = zip(tombstones, records[np.array(tombstones)].keys().to_pylist(), strict=True)
        return {row: self._id(k) for row, k in keys if k and (has_ids or "" not in self._parts(k))}

    def _id(self, key: bytes | None, otherwise: str = "") -> str:
        return id_in(key, self._decoder.codec, self._fields.id_field) if key else otherwise

    def _parts(self, key: bytes) -> Mapping[str, Any]:
        return _parts(key, self._decoder.codec)


def id_in(key: bytes, codec: Codec, id_field: str | None) -> str:
    """A key's only field, or else that of the name `id_field`, or else all its fields."""
    parts = _parts(key, codec)
    if len(parts) > 1 and id_field:
        wanted = plain(within_row(id_field))
        parts = {name: value for name, value in parts.items() if plain(name) == wanted} or parts
    return ",".join(map(str, parts.values()))


def _parts(key: bytes, codec: Codec) -> Mapping[str, Any]:
    """A key's fields. One that has none is all under the name `""`."""
    found: Any = codec.parse_key(key)
    if isinstance(found, str) and key.startswith(b"\0") and len(key) in (4, 8):
        found = int.from_bytes(key)  # as Java's serialisers write a number
    if isinstance(found, dict) and found.keys() == {"schema", "payload"}:
        found = found["payload"]
    return found if isinstance(found, dict) else {"": found}
