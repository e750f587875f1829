"""A batch with all its columns as bytes, for another process or a saved position."""

import pyarrow as pa

from tagstream.posts.batch import Batch


def to_bytes(batch: Batch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.columns.schema) as writer:
        writer.write_batch(batch.columns)
    return bytes(sink.getvalue().to_pybytes())


def from_bytes(data: bytes) -> Batch:
    return Batch(pa.ipc.open_stream(data).read_next_batch())
