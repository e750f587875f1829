"""Our framing against kafka-python's own, in both directions."""

import random

import numpy as np
import pyarrow as pa
import pytest
from kafka import TopicPartition
from kafka.partitioner.default import murmur2
from kafka.record.default_records import DefaultRecordBatchBuilder
from kafka.record.memory_records import MemoryRecords, MemoryRecordsBuilder

from tagstream.transport import framing, internals
from tagstream.transport.records import Outgoing, partitions_for

NAMES = ["tagstream", "tagstream-x", "é", ""]
HEADER_BYTES = DefaultRecordBatchBuilder.HEADER_STRUCT.size


def some_bytes(rng):
    """Lengths lie around those at which a varint grows."""
    length = rng.choice([None, 0, 1, 5, 62, 63, 64, 65, 200] * 9 + [8_191, 8_192])
    return None if length is None else rng.randbytes(length)


def fetched(batches, offset=0):
    fetch = internals.Fetch(offset, TopicPartition("t", 0), MemoryRecords(b"".join(batches)))
    return fetch.take(), fetch.next_fetch_offset


def built(builder, offset):
    builder.close()
    return offset.to_bytes(8) + builder.buffer()[8:]


@pytest.mark.parametrize("seed", range(30))
def test_we_write_the_bytes_that_the_library_would(seed):
    rng = random.Random(seed)
    count, names = rng.randint(1, 150), rng.sample(NAMES, rng.randrange(4))
    keys, values, *others = ([some_bytes(rng) for _ in range(count)] for _ in range(2 + len(names)))
    headers = dict(zip(names, others, strict=True))
    records = Outgoing(pa.array([b"cut off", *values], pa.binary())[1:], keys, headers)
    rows = sorted(rng.sample(range(count), rng.randint(1, count)))
    offset, room = rng.choice([1, 60, 8_190]), rng.choice([0, 500, 20_000, 1 << 20])
    delay = rng.choice([0, 1, -70, 1 << 40])

    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 0)
    builder.append(0, 1_000, None, None, [])
    start, taken = builder.size(), 0
    builder._batch_size = start + room
    for row in rows:
        own = [(name, column[row]) for name, column in headers.items() if column[row] is not None]
        if not builder.append(offset + taken, 1_000 + delay, keys[row], values[row], own):
            break
        taken += 1
    columns = records.data, records.spans, records.names
    framed, framed_count = framing.frame(*columns, np.array(rows), offset, delay, room)
    assert (framed.tobytes(), framed_count) == (builder.build()[start:], taken)


@pytest.mark.parametrize("seed", range(30))
def test_we_read_the_records_that_the_library_does(seed):
    rng = random.Random(seed)
    batches, offset = [], rng.choice([0, 1 << 40])
    for _ in range(rng.randint(1, 4)):
        builder = MemoryRecordsBuilder(2, rng.randrange(5), 1 << 30)
        for _ in range(rng.randint(1, 80)):
            builder.skip(rng.choice([0] * 9 + [100]))  # as compaction leaves it
            headers = [(name, some_bytes(rng)) for name in rng.choices(NAMES, k=rng.randrange(4))]
            builder.append(rng.randrange(1 << 41), some_bytes(rng), some_bytes(rng), headers)
        batches.append(built(builder, offset))
        offset += builder.next_offset()
    theirs = [record for batch in MemoryRecords(b"".join(batches)) for record in batch]
    theirs = theirs[rng.randrange(len(theirs)) :]

    (ours,), end = fetched([*batches, batches[0][:30]], theirs[0].offset)
    assert end == offset
    assert ours.offsets.tolist() == [record.offset for record in theirs]
    assert ours.timestamps.tolist() == [record.timestamp for record in theirs]
    assert ours.keys().to_pylist() == [record.key for record in theirs]
    assert ours.values().to_pylist() == [record.value for record in theirs]
    assert ours.origin(0) == ("t", 0, theirs[0].offset, theirs[0].key)
    for name in NAMES:
        assert ours.header(name).to_pylist() == [dict(r.headers[::-1]).get(name) for r in theirs]


@pytest.mark.parametrize("magic", [0, 1])
def test_batches_of_old_formats_are_read(magic):
    builder = MemoryRecordsBuilder(magic, 0, 1 << 20, offset=7)
    for value in b"a", b"b":
        builder.append(5, b"k", value)
    builder.close()
    (ours,), end = fetched([builder.buffer()], 7)
    assert (ours.offsets.tolist(), ours.values().to_pylist(), end) == ([7, 8], [b"a", b"b"], 9)


def test_damage_is_an_error_and_no_span_leaves_the_data():
    rng, builder = random.Random(0), MemoryRecordsBuilder(2, 0, 1 << 20)
    for _ in range(5):
        builder.append(1, b"key", b"value", [("name", b"x")])
    whole, errors = built(builder, 0), 0
    with pytest.raises(internals.Damaged, match="checksum"):
        fetched([whole[:-1] + b"y"])
    for _ in range(3_000):
        data = np.frombuffer(whole[HEADER_BYTES:], np.uint8).copy()
        data[rng.randrange(len(data)) :][: rng.choice([1, 1, 12])] = rng.choice([1, 255, 90, 128])
        batches = np.array([[len(data), rng.choice([5] * 9 + [-1, 4, 6, 1 << 31]), 0, 0, 0]])
        try:
            _, _, spans = framing.unframe(data, batches)
        except ValueError:
            errors += 1
        else:
            assert (spans >= -1).all() and (spans.sum(axis=2) <= len(data)).all()
    assert 1_000 < errors < 3_000


def test_keys_are_hashed_as_the_library_does():
    rng = random.Random(0)
    keys = [rng.randbytes(rng.randrange(14)) for _ in range(300)]
    assert partitions_for(keys, 2**31).tolist() == [murmur2(key) & 0x7FFF_FFFF for key in keys]
