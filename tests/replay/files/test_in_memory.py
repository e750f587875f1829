"""Data frames, Arrow streams and dicts, and their agreement with files and topics."""

import csv
import json
import random
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tagstream.posts import InputError, Post, wire
from tagstream.posts.decoder import Decoder
from tagstream.posts.fields import Fields
from tagstream.replay.files import read, tables, write

T = 1_599_955_200  # the start of 13 September 2020
RECORDS = [
    {"who": 7, "url": "r", "ts": T, "tags": ["b", "A"], "title": "One"},
    {"who": 8, "url": "s", "ts": T + 1, "tags": ["c"], "title": None},
    {"who": 8, "url": "t", "ts": T + 2, "tags": None, "title": "No tags"},
    {"who": None, "url": "u", "ts": T + 3, "tags": ["c"], "title": "No user"},
]
POSTS = [Post("7", "r", T, ("a", "b"), "One"), Post("8", "s", T + 1, ("c",))]
KINDS = {
    "dicts": list,
    "generator": iter,
    "pandas": pd.DataFrame,
    "pandas' records": lambda rows: pd.DataFrame(rows).to_dict("records"),
    "pandas' tuples": lambda rows: pd.DataFrame(rows).itertuples(),
    "pandas' own types": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "pandas from Arrow": lambda rows: pa.Table.from_pylist(rows).to_pandas(),
    "Polars": pl.DataFrame,
    "lazy Polars": pl.LazyFrame,
    "Arrow": pa.Table.from_pylist,
    "an Arrow stream": lambda rows: pa.Table.from_pylist(rows).to_reader(1),
    "DuckDB": lambda rows: duckdb.from_arrow(pa.Table.from_pylist(rows)),
}


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_a_table_has_the_options_and_checks_of_a_file(make, tmp_path):
    posts = read(make(RECORDS), user_field="who", save_bad=tmp_path / "bad")
    assert (list(posts), posts.causes) == (POSTS, {"no tags": 1, "unreadable user": 1})
    assert "No user" in (tmp_path / "bad").read_text()
    with pytest.raises(InputError, match=r"(row|item) 4: the user is missing"):
        read(make(RECORDS), user_field="who")
    with pytest.raises(InputError, match=r"no user field and no field 'titel' .*--user-field who"):
        read(make(RECORDS), text_field="titel")


MIDNIGHT = datetime(2020, 9, 13, tzinfo=UTC)
TEXTS = pa.array(["7"])


@pytest.mark.parametrize(
    "column",
    [
        *(
            {"user": TEXTS.cast(kind)}
            for kind in (pa.large_string(), pa.string_view(), pa.binary())
        ),
        *({"user": pa.array([7], kind)} for kind in (pa.uint8(), pa.float32(), pa.decimal128(9))),
        {"user": TEXTS.cast(pa.string_view()).dictionary_encode()},
        {"user": pa.array([{"name": "Sam", "login": "7"}])},
        *({"time": pa.array([MIDNIGHT], pa.timestamp(u, "Asia/Tokyo"))} for u in ("s", "ns")),
        *({"time": pa.array([date(2020, 9, 13)], kind)} for kind in (pa.date32(), pa.date64())),
        *({"time": pa.array([value])} for value in (20200913, T * 1e3, Decimal(T), "13/9/2020")),
        {"date": pa.array([date(2020, 9, 13)]), "time": pa.array([MIDNIGHT.time()])},
        *(
            {"tags": pa.array([["1"]], kind(pa.string_view()))}
            for kind in (pa.large_list, pa.list_view)
        ),
        {"tags": pa.array([[1]], pa.list_(pa.int8(), 1))},
        {"tags": pa.array([[{"id": 5, "name": "1"}]])},
        {"tags": pa.ListArray.from_arrays([0, 1], pa.array(["1"]).dictionary_encode())},
        {"title": pa.nulls(1), "body": pa.array([np.nan])},
    ],
    ids=lambda column: str({name: array.type for name, array in column.items()})[:60],
)
def test_columns_of_every_type(column):
    table = pa.table({"user": ["7"], "item": ["r"], "time": [T], "tags": [["1"]]} | column)
    for data in (table, table.to_pylist()):
        assert list(read(data)) == [Post("7", "r", T, ("1",))]


def test_what_only_pandas_has():
    key = uuid.UUID(int=5)
    frame = pd.DataFrame(
        {
            "user": pd.Categorical(["a", "b"]),
            "item": [key, 7],
            "tags": [{"x"}, ("y", "Z")],
            5: [object(), "ignored"],
        },
        index=pd.date_range("2020-09-13 02:00", periods=2, tz="Europe/Paris"),
    )
    posts = [Post("a", str(key), T, ("x",)), Post("b", "7", T + 86_400, ("y", "z"))]
    assert list(read(frame)) == list(read(frame.set_index("user", append=True))) == posts
    assert list(read(frame.tz_convert(None).to_period("D"))) == posts


def test_mostly_missing_tags_do_not_hide_how_the_others_are_joined():
    rows = [
        {"user": "u", "time": T + n, "tags": tags} for n, tags in enumerate([np.nan] * 3 + ["a|b"])
    ]
    assert [post.tags for post in read(rows)] == [("a", "b")]


def test_an_id_that_a_float_cannot_hold_is_refused():
    with pytest.raises(InputError, match=r"row 1: user .* has lost digits"):
        read(pd.DataFrame({"user": [2**60 + 1, None], "time": T, "tag": "a"}))


def test_rows_of_one_tag_join_also_in_memory():
    rows = [{"user": "u", "item": "r", "time": T + 600 * n, "tag": f"t{n}"} for n in range(3)]
    for data in (rows, pl.DataFrame(rows)):
        assert (len(read(data)), len(read(data, merge_within="5m"))) == (1, 3)


def test_a_stream_is_read_once_though_its_last_row_settles_the_spelling(monkeypatch):
    monkeypatch.setattr(tables, "ROWS", 8)
    dates = ["03/04/2020"] * 40 + ["19/04/2020"]
    table = pa.table({"user": ["u"] * 41, "item": range(41), "date": dates, "tag": ["a"] * 41})
    posts = list(read(table.to_reader(4)))
    assert (len(posts), posts[0].time) == (41, 1_585_872_000)


def test_a_source_keeps_what_it_says_of_itself(file):
    first = read(file(f"user,item,tags,time\nu,r,a|b,{T}\nu,r,a|b,{T + 1}\nu,r,,{T}\n"), core=2)
    again = read(first, merge_within="all")
    assert (again.name, again.caveats, again.inputs) == (first.name, first.caveats, first.inputs)
    assert (again.total, again.rejected, again.causes) == (1, 1, {"no tags": 1})


@pytest.mark.parametrize("data", [5, {"user": ["u"]}, ["a"], pa.chunked_array([[1]])], ids=range(4))
def test_what_is_no_table_is_refused(data):
    with pytest.raises(InputError):
        read(data)


TIMES = [
    lambda moment: moment.timestamp(),
    lambda moment: int(moment.timestamp() * 1000),
    lambda moment: int(f"{moment:%Y%m%d}"),
    lambda moment: moment.isoformat(),
    lambda moment: f"{moment:%a %b %d %I:%M:%S %p %Y}",
]
TAGS = [json.dumps, repr, "|".join, ", ".join, lambda tags: "{" + ",".join(tags) + "}"]


@pytest.mark.parametrize("seed", range(5))
def test_a_file_a_table_and_a_topic_give_the_same_posts(seed, tmp_path):
    rng = random.Random(seed)
    rows = [
        {
            "author": rng.choice(["007", "é"]),
            "link": rng.choice([f"r{n}", ""]),
            "created": TIMES[seed](datetime.fromtimestamp(T + rng.randrange(10**6), UTC)),
            "labels": TAGS[seed](rng.sample(["NA", "É", "c++", "1.10"], rng.randint(1, 3))),
            "title": rng.choice(["", "a\nb", "#x"]),
            "description": rng.choice(["", "More"]),
            "site": rng.choice(["", "one", "two"]),
        }
        for n in range(300)
    ]
    with (tmp_path / "p.csv").open("w", newline="") as stream:
        csv.writer(stream).writerows([rows[0], *(row.values() for row in rows)])
    lines = [json.dumps(row).encode() for row in rows]
    (tmp_path / "p.jsonl").write_bytes(b"\n".join(lines))
    fields = {"extra_fields": ["site"]}

    posts = read(tmp_path / "p.csv", **fields)
    for data in (tmp_path / "p.jsonl", rows, pd.DataFrame(rows), pl.DataFrame(rows)):
        assert read(data, **fields).fingerprint == posts.fingerprint
    assert sorted(Decoder(Fields(**fields)).decode(pa.array(lines)).batch) == sorted(posts)
    assert {post.to_query().get("site") for post in posts} == {None, "one", "two"}

    for name in ("out.jsonl", "out.parquet"):
        write(posts, tmp_path / name)
        assert list(read(tmp_path / name)) == list(posts)
    (batch,) = posts.batches()
    assert list(Decoder(wire.FIELDS).decode(wire.lines(batch)).batch) == list(posts)


def test_posts_without_a_resource_share_none_on_a_topic_either():
    rows = [{"user": "u", "date": "2020-09-13", "tags": [tag]} for tag in "abc"]
    on_topic = Decoder().decode(pa.array([json.dumps(row).encode() for row in rows])).batch
    assert len({p.resource for p in on_topic}) == len({p.resource for p in read(rows)}) == 3


@pytest.mark.parametrize("name", ["meta.tags", "meta"])
def test_the_tags_cannot_be_an_extra_field(name):
    record = {"user": "u", "time": T, "meta": {"tags": ["a"], "site": "x"}}
    with pytest.raises(InputError, match="would show the tags"):
        read([record], tags_field="meta.tags", extra_fields=[name])


def test_an_extra_field_replaces_no_part_of_a_query():
    record = {"user": "u", "item": "r", "time": T, "tags": ["a"], "title": "#a", "text": "x"}
    (post,) = read([record], text_field="title", extra_fields=["text", "item"])
    assert post.to_query() == {"user": "u", "resource": "r", "time": T, "text": "", "item": "r"}
