"""Batches kept for reading again: in memory while they are few, then in a temporary file."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tagstream.posts.batch import OPTIONAL_TEXTS, SCHEMA, widen
from tagstream.posts.errors import TagstreamError

_IN_MEMORY = 1 << 25
_ORDER = [*SCHEMA.names, "suggested", *OPTIONAL_TEXTS]  # in which they break ties


class Spool:
    """Posts, or rows of one tag each. A column that only some batches have is empty in the rest."""

    def __init__(self, batches: Iterable[pa.RecordBatch]) -> None:
        self.rows = 0
        self.bytes = 0
        self.first_time = np.inf
        self.last_time = -np.inf
        self.in_time_order = True
        self._types: dict[str, pa.DataType] = {}
        self._parts: list[tuple[int, int, pa.Schema]] = []
        self._lock = threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY, prefix="tagstream-")  # noqa: SIM115
        self.close = weakref.finalize(self, self._file.close)
        for batch in batches:
            self.add(batch)

    @property
    def schema(self) -> pa.Schema:
        first = {name: self._types[name] for name in _ORDER if name in self._types}
        return pa.schema(first | self._types)

    def __iter__(self) -> Iterator[pa.RecordBatch]:
        schema = self.schema
        for start, size, own_schema in self._parts:
            data = pa.allocate_buffer(size)
            with self._lock:
                self._file.seek(start)
                self._file.readinto(data)
            yield widen(pa.ipc.read_record_batch(data, own_schema), schema)

    def add(self, batch: pa.RecordBatch) -> None:
        if not len(batch):
            return
        times = np.asarray(batch["time"])
        self.in_time_order &= bool(self.last_time <= times[0] and (times[:-1] <= times[1:]).all())
        self.first_time = min(self.first_time, float(times.min()))
        self.last_time = max(self.last_time, float(times.max()))
        self._types.update(zip(batch.schema.names, batch.schema.types, strict=True))
        data = batch.serialize()
        try:
            self._file.write(data)
        except OSError as error:
            raise TagstreamError(
                f"cannot write to {tempfile.gettempdir()}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None
        self._parts.append((self.bytes, len(data), batch.schema))
        self.bytes += len(data)
        self.rows += len(batch)
