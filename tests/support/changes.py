"""Posts as the records of a live system: change events, edits, deletes and redeliveries.

The events have the shape that Debezium 3.1 gave them for a table in PostgreSQL.
"""

import random
from datetime import UTC, datetime

import numpy as np
import orjson

from tagstream.transport.records import Outgoing
from tagstream.transport.topics import Topics
from tests.support.kafka import outbox_for

_TYPES = {"id": "int32", "author": "string", "url": "string", "title": "string", "tags": "array"}
_ROW = [{"type": kind, "optional": True, "field": name} for name, kind in _TYPES.items()]
_ROW += [{"type": "string", "name": "io.debezium.time.ZonedTimestamp", "field": "created_at"}]
_SCHEMA = {
    "type": "struct",
    "fields": [
        *({"type": "struct", "fields": _ROW, "field": side} for side in ("before", "after")),
        {"type": "string", "optional": False, "field": "op"},
    ],
    "name": "shop.public.posts.Envelope",
}
_KEY_SCHEMA = {"type": "struct", "fields": _ROW[:1], "name": "shop.public.posts.Key"}


def _avro(name, **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": n, "type": t} for n, t in fields.items()],
    }


_TEXT = ["null", "string"]
_TAGS = ["null", {"type": "array", "items": _TEXT}]
_VALUE = _avro(
    "Value", id="int", author="string", url=_TEXT, title=_TEXT, tags=_TAGS, created_at="string"
)
KEY_SCHEMAS = {
    "avro": _avro("Key", id="int"),
    "protobuf": 'syntax = "proto3";\nmessage Key { int32 id = 1; }',
}
EVENT_SCHEMAS = {
    "avro": _avro(
        "Envelope",
        before=["null", _VALUE],
        after=["null", "Value"],
        source=_avro("Source", connector="string", ts_ms="long", snapshot=_TEXT),
        transaction=_TEXT,
        op="string",
        ts_ms="long",
    ),
    "protobuf": """syntax = "proto3";
message Value {
  int32 id = 1; string author = 2; string url = 3; string title = 4;
  repeated string tags = 5; string created_at = 6;
}
message Source { string connector = 1; int64 ts_ms = 2; string snapshot = 3; }
message Envelope {
  Value before = 1; Value after = 2; Source source = 3;
  string transaction = 4; string op = 5; int64 ts_ms = 6;
}""",
}


def row(number, post):
    created = datetime.fromtimestamp(post.time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    found = {"id": number, "author": post.user, "url": post.resource, "title": post.text}
    return found | {"tags": list(post.tags), "created_at": created}


def event(op, number, post, seconds_later=0, wrapped=False):
    """A key and a value. An update has no `before`, and a delete's holds only the key."""
    blank = dict.fromkeys(_TYPES) | {"id": number, "author": "", "created_at": "1970-01-01T00:00Z"}
    committed = round((post.time + seconds_later) * 1000)
    in_snapshot = "true" if op == "r" else "false"
    value = {
        "before": blank if op == "d" else None,
        "after": None if op == "d" else row(number, post),
        "source": {"connector": "postgresql", "ts_ms": committed, "snapshot": in_snapshot},
        "transaction": None,
        "op": op,
        "ts_ms": committed + 400,
    }
    key = {"id": number}
    if wrapped:
        key, value = {"schema": _KEY_SCHEMA, "payload": key}, {"schema": _SCHEMA, "payload": value}
    return orjson.dumps(key), orjson.dumps(value)


def plain(number, post, **more):
    return str(number).encode(), orjson.dumps(post.to_record() | {"id": number} | more)


def history(posts, seed=0, snapshot=0):
    """The log of a database in which these posts were made, edited and deleted, and its counts.

    Its entries are ids, keys and values. The first posts are a snapshot, in no order of time.
    """
    rng, log, counts = random.Random(seed), [], {"duplicates": 0, "edits": 0, "deletes": 0}
    for number, post in enumerate(posts):
        if number < snapshot:
            log.append((-1 - rng.random(), number, *event("r", number, post)))
            continue
        own = [(0, event("c", number, post))]
        if rng.random() < 0.2:
            edited = post._replace(tags=(*post.tags[1:], "edited"))
            own.append((later := rng.uniform(1, 9_000), event("u", number, edited, later)))
            counts["edits"] += 1
        if rng.random() < 0.05:
            key, value = event("d", number, post, 10_000)
            own += [(10_000, (key, value)), (10_000, (key, None))]
            counts["deletes"] += 1
        copies = [(s + rng.uniform(1, 20_000), r) for s, r in own if rng.random() < 0.1]
        counts["duplicates"] += len(copies)
        log += [(post.time + seconds, number, *record) for seconds, record in own + copies]
    return [entry[1:] for entry in sorted(log, key=lambda entry: entry[0])], counts


def produce(cluster, topic, entries, partitions=1):
    """Write (number, key, value) entries, each to the partition that its number gives."""
    with Topics(cluster) as topics:
        topics.ensure(topic, partitions)
    numbers, keys, values = zip(*entries, strict=True)
    with outbox_for(cluster, topic) as outbox:
        outbox.send(topic, Outgoing(values, keys, partitions=np.array(numbers) % partitions))
        outbox.flush()
