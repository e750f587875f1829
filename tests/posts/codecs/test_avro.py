import io
import json
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import fastavro
import pytest

from tagstream import replay
from tagstream.posts.codecs.avro import Avro
from tagstream.posts.codecs.schema_file import SchemaFile
from tagstream.posts.errors import InputError
from tagstream.posts.post import Post
from tests.support.codecs import agreeing, by_column, damaged


def record(name, /, **fields):
    members = [{"name": key, "type": kind} for key, kind in fields.items()]
    return {"type": "record", "name": name, "fields": members}


def array(items):
    return {"type": "array", "items": items}


def written(schema, records):
    schema, messages = fastavro.parse_schema(schema), []
    for one in records:
        fastavro.schemaless_writer(stream := io.BytesIO(), schema, one)
        messages.append(stream.getvalue())
    return messages


START = datetime(2020, 1, 1, tzinfo=UTC)
RICH = record(
    "shop.Event",
    author=["null", record("Author", id="long", score="float")],
    editor=["null", "Author"],
    at={"type": "long", "logicalType": "timestamp-micros"},
    day={"type": "int", "logicalType": "date"},
    item={"type": "string", "logicalType": "uuid"},
    price={"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2},
    state={"type": "enum", "name": "State", "symbols": ["NEW", "OLD"]},
    tags=array(record("Tag", name="string", weight="double")),
    title=["string", "null"],
    meta={"type": "map", "values": ["null", "string"]},
    grid=array(array("int")),
    seen="boolean",
    digest={"type": "fixed", "name": "Digest", "size": 2},
)
FIELDS = {"user_field": "author.id", "resource_field": "item", "time_field": "at"}


def rich(number, rng):
    return {
        "author": {"id": -number * 10**12, "score": 0.1} if number % 9 else None,
        "editor": rng.choice([None, {"id": 1, "score": 2.0}]),
        "at": START + timedelta(microseconds=number),
        "day": date(2020, 1, 2),
        "item": f"{number:032X}",
        "price": Decimal("1.50"),
        "state": rng.choice(["NEW", "OLD"]),
        "tags": [{"name": tag, "weight": 1.0} for tag in "äbc"[: number % 4]],
        "title": rng.choice([None, "Über", ""]),
        "meta": rng.choice([{"lang": "de"}, {"lang": None}]),
        "grid": [[1, 2], []][: number % 3],
        "seen": bool(number % 2),
        "digest": b"xy",
    }


@pytest.fixture(scope="module")
def messages():
    rng = random.Random(0)
    return written(RICH, [rich(number, rng) for number in range(400)])


def test_every_type_comes_out_as_expected(messages):
    codec = Avro(json.dumps(RICH))
    extra = ["state", "price", "seen", "meta.lang", "grid", "day", "author.score"]
    posts, causes = agreeing(codec, messages, **FIELDS, extra_fields=extra)
    assert posts[0][:4] == ("-1000000000000", f"{1:032}", START.timestamp() + 1e-6, ("ä",))
    assert json.loads(posts[0].extra_fields).items() >= {"price": "1.50", "seen": True}.items()
    assert len(posts) == sum(bool(n % 9 and n % 4) for n in range(400)) == 400 - len(causes)
    assert by_column(codec, messages) > 300


def test_damaged_messages_mean_the_same_alone_and_together(messages):
    codec = Avro(json.dumps(RICH))
    for seed in range(4):
        _, causes = agreeing(codec, damaged(messages, seed), **FIELDS)
        assert any("does not fit its Avro schema" in cause for cause in causes)


def test_a_bad_text_or_time_leaves_the_other_messages_in_columns():
    schema = record("P", user="string", time=RICH["fields"][2]["type"], tags=array("string"))
    good = written(schema, [{"user": "u", "time": START, "tags": ["a"]}] * 100)
    bad = [b"\x02\xff" + good[0][2:], *written(schema, [{"user": "u", "time": 2**62, "tags": []}])]
    posts, causes = agreeing(Avro(json.dumps(schema)), good + bad)
    assert (len(posts), len(causes)) == (100, 2)
    assert by_column(Avro(json.dumps(schema)), good + bad) == 100


def test_arrays_in_blocks_with_sizes():
    schema = record("P", user="string", time="int", tags=array("string"))
    message = b"\x02u\x02" + b"\x01\x04\x02a" + b"\x02\x02b" + b"\x00"
    posts, _ = agreeing(Avro(json.dumps(schema)), [message] * 60)
    assert [post.tags for post in posts] == [("a", "b")] * 60


@pytest.mark.parametrize("more", [["null", "P"], ["long", "string"]])
def test_recursion_and_unions_of_several_types(more):
    schema = record("P", user=["long", "string"], time="int", tags=array("string"), more=more)
    rows = [{"user": user, "time": 5, "tags": ["a"], "more": None} for user in [7, "ann"] * 40]
    rows = rows if "null" in more else [row | {"more": row["user"]} for row in rows]
    posts, _ = agreeing(Avro(json.dumps(schema)), written(schema, rows))
    assert [post.user for post in posts] == ["7", "ann"] * 40


def test_a_schema_file(tmp_path):
    schema = record("P", text=["null", "string"], user="string", item="string", time="int")
    schema["fields"].append({"name": "tags", "type": array("string")})
    (file := tmp_path / "post.avsc").write_text(json.dumps(schema))
    (message,) = written(schema, [{"user": "u", "item": "r", "time": 5, "tags": ["a"]}])
    assert message[0] == 0  # as a frame begins
    posts, causes = agreeing(SchemaFile(file), [message, b"\0\0\0\0\1" + message])
    assert posts == [Post("u", "r", 5.0, ("a",))]
    assert "--schema-registry" in causes[0]
    file.write_text('{"type": "recrod"}')
    with pytest.raises(InputError, match=r"post\.avsc: it is no Avro schema"):
        SchemaFile(file)


def test_a_container_file_is_a_dataset(tmp_path):
    rows = [rich(number, random.Random(0)) for number in range(1, 8) if number % 4]
    with (file := tmp_path / "posts.avro").open("wb") as out:
        fastavro.writer(out, RICH, rows, "deflate")
    expected, _ = agreeing(Avro(json.dumps(RICH)), written(RICH, rows), **FIELDS)
    posts = list(replay.read(file, **FIELDS))
    assert [(p.user, p.time, p.tags) for p in posts] == [(p.user, p.time, p.tags) for p in expected]
    assert len(replay.read(tmp_path, **FIELDS)) == 6
    file.write_bytes(file.read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot be read as Avro"):
        replay.read(file, **FIELDS)
