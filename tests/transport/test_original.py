"""`replay --original`, as read by Confluent's consumer and by `evaluate`."""

import csv
import json
import threading
import time
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import SerializationContext

from tagstream import replay, stream
from tagstream.posts.errors import InputError
from tagstream.replay.replayer import sender
from tagstream.transport.topics import Topics
from tests.support.kafka import some_posts

POSTS = some_posts(200)


def when(post):
    return datetime.fromtimestamp(post.time * 60 % 2e9, UTC)


def as_csv(folder):
    rows = [
        {
            "Issue id": post.resource,
            "Author": post.user,
            "Created": when(post).strftime("%d/%m/%Y %H:%M"),
            "Labels": " ".join(post.tags).upper(),
            "Price": "1.10",
        }
        for post in POSTS
    ]
    with (file := folder / "export.csv").open("w", newline="") as out:
        writer = csv.DictWriter(out, rows[0])
        writer.writeheader()
        writer.writerows(reversed(rows))
    return file, rows, {"day_first": True, "resource_field": "Issue id"}


def as_nested_json(folder):
    rows = [
        {
            "author": {"id": int(post.user[1:]), "name": None},
            "url": post.resource,
            "created_at": int(post.time * 1000),
            "tags": [{"name": tag} for tag in post.tags],
            "meta": {"@lang": "de"},
        }
        for post in POSTS
    ]
    (file := folder / "export.json").write_text(json.dumps({"items": rows}, indent=1))
    return file, rows, {}


def as_parquet(folder):
    rows = [
        {"user": p.user, "item": p.resource, "ts": when(p), "tags": [*p.tags], "n": Decimal("1.5")}
        for p in POSTS
    ]
    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), file := folder / "export.parquet")
    return file, [row | {"ts": row["ts"].isoformat(), "n": "1.5"} for row in rows], {}


def consumed(cluster, topic, count, partitions=1):
    consumer = Consumer({"bootstrap.servers": cluster.address, "group.id": topic})
    consumer.assign([TopicPartition(topic, number, 0) for number in range(partitions)])
    try:
        return consumer.consume(count, 30)
    finally:
        consumer.close()


def avro_rows(registry, messages):
    by_topic = {"subject.name.strategy": topic_subject_name_strategy}
    read = AvroDeserializer(SchemaRegistryClient({"url": registry}), conf=by_topic)
    return [read(m.value(), SerializationContext(m.topic(), "value")) for m in messages]


def figures(posts=None, **options):
    result = stream.evaluate(posts, ["bll_c"], **options)
    return result.posts, result["bll_c"]["f1@5"], result["bll_c"]["ndcg@10"]


@pytest.fixture
def where(cluster, topic):
    return {"kafka": cluster.address, "topic": topic}


@pytest.mark.parametrize("make", [as_csv, as_nested_json, as_parquet])
def test_rows_go_out_whole_and_give_the_files_figures(cluster, topic, where, tmp_path, make):
    file, rows, options = make(tmp_path)
    assert replay.send(file, original="json", partitions=3, **where, **options)["sent"] == 200
    sent = [json.loads(message.value()) for message in consumed(cluster, topic, 200, 3)]
    assert sorted(sent, key=str) == sorted(rows, key=str)
    assert figures(**where, stop_at_end=True) == figures(file, **options)


@pytest.mark.parametrize("make", [as_csv, as_nested_json, as_parquet])
def test_avro_with_an_inferred_schema(registry, cluster, topic, where, tmp_path, make):
    file, rows, options = make(tmp_path)
    where |= {"schema_registry": registry}
    replay.send(file, original="avro", **where, **options)
    rows = [{key.replace(" ", "_"): value for key, value in row.items()} for row in rows]
    if make is as_parquet:
        rows = [row | {"ts": datetime.fromisoformat(row["ts"])} for row in rows]
    sent = avro_rows(registry, consumed(cluster, topic, 200))
    assert all(row in rows for row in sent) and len(sent) == 200
    assert figures(**where, stop_at_end=True) == figures(file, **options)


def test_text_is_converted_to_a_given_schema(registry, cluster, topic, where, tmp_path):
    file, _, options = as_csv(tmp_path)
    types = {
        "issue_id": "string",
        "author": "string",
        "created": {"type": "long", "logicalType": "timestamp-millis"},
        "labels": {"type": "array", "items": "string"},
        "price": ["null", "double"],
    }

    def schema(**changes):
        fields = [{"name": name, "type": kind} for name, kind in (types | changes).items()]
        (path := tmp_path / "issue.avsc").write_text(
            json.dumps({"type": "record", "name": "Issue", "fields": fields})
        )
        return path

    with pytest.raises(InputError, match=r"cannot be sent: in 'price', '1\.10' is no long"):
        replay.send(file, original="avro", schema=schema(price="long"), **where, **options)
    with Topics(cluster) as topics:
        assert not topics.describe(topic)

    replay.send(
        file, original="avro", schema=schema(), schema_registry=registry, **where, **options
    )
    first = avro_rows(registry, consumed(cluster, topic, 1))[0]
    assert (first["created"], first["price"]) == (when(POSTS[0]), 1.1)
    assert first["labels"] == [tag.upper() for tag in POSTS[0].tags]

    where |= {"topic": f"{topic}-unframed", "schema": schema()}
    replay.send(file, original="avro", **where, **options)
    assert figures(**where, stop_at_end=True) == figures(file, **options)


def test_order_keys_and_verbatim_lines(cluster, topic, where, tmp_path):
    lines = [
        '{"user": "b", "time": 1600000001, "tags": ["X"], "doc": {"n": 1.10}}',
        '{"user": "z", "time": 1600000000, "tags": [], "doc": {"n": "k"}}',
        '{"user": "a", "time": 1600000001, "tags": ["y"]}',
    ]
    (file := tmp_path / "rows.jsonl").write_text("\r\n".join(lines))
    replay.send(file, original="json", key_field="doc.n", **where)
    sent = [(m.key(), m.value().decode()) for m in consumed(cluster, topic, 3)]
    assert sent == [(b"k", lines[1]), (b"1.10", lines[0]), (None, lines[2])]
    with pytest.raises(InputError, match="there is no field 'nope'"):
        replay.send(file, original="json", key_field="nope", **where)


def test_a_shifted_replay_gives_the_same_figures(cluster, topic, where, tmp_path):
    file, _, options = as_csv(tmp_path)
    replay.send(file, original="json", shift_to_now=True, **where, **options)
    created = json.loads(consumed(cluster, topic, 1)[0].value())["Created"]
    first = datetime.strptime(created, "%d/%m/%Y %H:%M").replace(tzinfo=UTC)
    assert 0 <= time.time() - first.timestamp() < 180
    assert figures(**where, stop_at_end=True) == figures(file, **options)


def test_a_loop_is_resumed_without_a_gap_or_a_repeat(cluster, topic, where, monkeypatch):
    rows = [{"user": "u", "date": f"2020-01-0{day}", "tags": ["a"]} for day in (1, 2, 4)]
    options = {"original": "json", "loop": True, "rate": 2_000, "key_field": "none", **where}
    send = sender.send

    def briefly(*args):
        threading.Timer(1.2 if args[4].resume else 0.5, args[-1].set).start()
        return send(*args)

    monkeypatch.setattr(sender, "send", briefly)
    count = sum(replay.send(rows, **options, resume=resume)["sent"] for resume in (False, True))
    dates = [json.loads(message.value())["date"] for message in consumed(cluster, topic, count)]
    days = [(datetime.fromisoformat(date) - datetime(2020, 1, 1)).days for date in dates]
    assert days == [5 * (n // 3) + (0, 1, 3)[n % 3] for n in range(count)] and count > 3
    assert "looped" in stream.evaluate(models=["mp"], **where, stop_at_end=True).caveats[0]
    with pytest.raises(InputError, match="cannot resume"):
        replay.send(rows, **options | {"key_field": "user"}, resume=True)


def test_rows_of_one_tag_each_are_sent_but_not_evaluated(cluster, topic, where, tmp_path):
    (file := tmp_path / "tags.csv").write_text(
        "userId,movieId,tag,timestamp\n1,7,Fun,1600000000\n1,7,dark,1600000005\n"
    )
    replay.send(file, original="json", **where)
    last = json.loads(consumed(cluster, topic, 2)[1].value())
    assert last == {"userId": "1", "movieId": "7", "tag": "dark", "timestamp": "1600000005"}
    with pytest.raises(InputError, match="one tag each"):
        figures(**where, stop_at_end=True)


def test_rows_that_repeat_ids_are_sent_but_not_evaluated(where):
    rows = [{"id": 1, "user": "u", "time": 1_600_000_000, "tags": [tag]} for tag in "ab"]
    assert replay.send(rows, original="json", id_field="id", **where)["sent"] == 2
    with pytest.raises(InputError, match="repeat ids"):
        figures(**where, stop_at_end=True)
    with pytest.raises(InputError, match="not change events"):
        replay.send([{"op": "c", "before": None, "after": rows[0]}], original="json", **where)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"original": "json", "protocol": "last-post"}, "--protocol is not for --original"),
        ({"original": "json", "pack": 5}, "--pack is not for --original"),
        ({"original": "json", "schema": "a.avsc"}, "--schema needs --original avro"),
        ({"original": "avro"}, "needs --schema-registry"),
        ({"key_field": "user"}, "--key-field needs --original"),
    ],
)
def test_what_cannot_be_carried_is_refused(where, options, cause):
    with pytest.raises(InputError, match=cause):
        replay.send(POSTS, **where, **options)
