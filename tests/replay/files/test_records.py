"""JSON and Parquet."""

import json
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tagstream.posts import InputError, Post
from tagstream.replay.files import read

T = 1_600_000_000
RECORDS = [
    {"user": "é", "resource": f"r{n}", "time": T + n, "tags": ["b", "A"], "text": "x"}
    for n in range(20)
]
POSTS = [Post("é", f"r{n}", T + n, ("a", "b"), "x") for n in range(20)]


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    "content",
    [
        lines(RECORDS),
        lines(RECORDS[::-1]).replace("\n", " \r\n\r\n"),
        lines(RECORDS).encode("utf-16"),
        lines(RECORDS).encode("cp1252"),
        lines({key.upper(): value for key, value in record.items()} for record in RECORDS),
        lines(record | {"tags": "b, A", "time": str(record["time"])} for record in RECORDS),
        lines(record | {"user": {"id": "é"}, "more": [{}]} for record in RECORDS),
        lines(record | {"tags": [{"name": "b"}, {"name": "A"}]} for record in RECORDS),
        json.dumps(RECORDS),
        json.dumps(RECORDS, indent=2),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    ],
    ids=range(11),
)
def test_json_saved_another_way_gives_the_same_posts(file, content):
    assert list(read(file(content, "export"))) == POSTS


def test_nested_paths_and_numbers_as_names(file):
    record = {"payload": {"author": {"id": 7}, "at": T * 1000, "Labels": [2005, "x"]}, "url": 1}
    paths = {"user_field": "payload.author.id", "time_field": "payload.at"}
    posts = read(file(lines([record])), **paths, tags_field="payload.labels")
    assert list(posts) == [Post("7", "1", T, ("2005", "x"))]


@pytest.mark.usefixtures("any_size")
def test_optional_fields_may_appear_late(file):
    plain = [{k: v for k, v in record.items() if k != "text"} for record in RECORDS]
    last = RECORDS[-1] | {"time": T + 99, "topics": {"t": 0.5}, "suggested": ["Z", "a", "z "]}
    posts = read(file(lines([*plain, last])))
    assert list(posts)[-1][4:6] == ("x", (("t", 0.5),))
    suggested = [s for batch in posts.batches() for s in batch.columns["suggested"].to_pylist()]
    assert suggested == [[]] * 20 + [["z", "a"]]


@pytest.mark.usefixtures("any_size")
def test_a_named_field_may_start_late_but_must_exist(file):
    late = [
        RECORDS[0] | {"time": T + 99 + n, "log": {"shown": ["Z", " ", "a", "z"]}} for n in range(3)
    ]
    path = file(lines([*RECORDS, *late]))
    batches = read(path, suggested_field="log.shown").batches()
    suggested = [s for batch in batches for s in batch.columns["suggested"].to_pylist()]
    assert suggested == [[]] * 20 + [["z", "a"]] * 3
    with pytest.raises(InputError, match="no field 'shwn'"):
        read(path, suggested_field="shwn")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"user": "u"', "not JSON"),
        ("[1]", "not a JSON object"),
        ("null", "not a JSON object"),
        (json.dumps(RECORDS[0]) * 2, "not JSON"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "not JSON"),
        ('{"user": "u", "resource": "r", "tags": ["a"]}', "the time is empty"),
        *(
            (json.dumps(RECORDS[0] | change), cause)
            for change, cause in [
                ({"user": None}, "user is missing"),
                ({"user": ""}, "user is empty"),
                ({"user": "\udc00"}, "not JSON"),
                ({"resource": 1.5}, "resource must be text"),
                ({"time": True}, "time must be a number"),
                ({"time": float("nan")}, "not JSON|not in the years"),
                ({"time": 1e300}, "not in the years"),
                ({"tags": "a"}, "tags must be a list"),
                ({"tags": ["a", None]}, "a tag is null|a tag must be text"),
                ({"tags": [["a"]]}, "a tag must be text"),
                ({"text": 1.5}, "text must be text"),
                ({"topics": {"t": -1}}, "weight"),
                ({"suggested": 5}, "suggested must be a list"),
            ]
        ),
    ],
    ids=lambda value: value[:30],
)
@pytest.mark.parametrize("position", [0, 10])
def test_a_bad_line_is_named_or_counted(file, line, cause, position):
    path = file(lines(RECORDS[:position]) + line + "\n" + lines(RECORDS[position:]), "p.jsonl")
    with pytest.raises(InputError, match=f"p.jsonl, line {position + 1}: .*({cause})"):
        read(path)
    posts = read(path, skip_bad=True)
    assert (list(posts), posts.rejected) == (POSTS, 1)


def test_untagged_records_are_counted(file):
    untagged = [RECORDS[0] | {"tags": tags} for tags in ([], None, [" "])]
    posts = read(file(lines([*RECORDS, *untagged, {"user": "u", "time": T}])))
    assert (list(posts), posts.causes) == (POSTS, {"no tags": 4})


@pytest.mark.parametrize("cut", [1, 5])
def test_an_array_that_is_cut_short_is_refused(file, cut):
    with pytest.raises(InputError, match="record 20"):
        read(file(json.dumps(RECORDS)[:-cut]), skip_bad=True)


@pytest.mark.parametrize(
    "time",
    [
        pa.array([1_599_955_200_000]),
        pa.array(["2020-09-13"]).dictionary_encode(),
        pa.array([date(2020, 9, 13)]),
        pa.array([datetime(2020, 9, 13, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
    ],
)
def test_parquet_columns_of_any_fitting_type(tmp_path, time):
    tags = pa.array([["B", "a"]], pa.large_list(pa.large_string()))
    table = pa.table({"Author": [{"id": 7}], "url": ["r"], "created_at": time, "tags": tags})
    pq.write_table(table, tmp_path / "export")
    assert list(read(tmp_path / "export")) == [Post("7", "r", 1_599_955_200, ("a", "b"))]


def test_bad_parquet(tmp_path):
    path = tmp_path / "p.parquet"
    time = pa.array([T, None, 2**50], pa.timestamp("ms"))
    pq.write_table(pa.table({"user": ["u"] * 3, "time": time, "tag": ["a"] * 3}), path)
    with pytest.raises(InputError, match=r"row 2: .*time is empty"):
        read(path)
    assert read(path, skip_bad=True).rejected == 2
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"p.parquet: it cannot be read as Parquet"):
        read(path)


def test_posts_in_memory_are_checked_and_ordered():
    assert list(read([*RECORDS[:9:-1], *POSTS[:10]])) == list(read(read(iter(POSTS)))) == POSTS
    assert read([]).total == 0
    with pytest.raises(InputError, match=r"item 2: .*'now' is not a time"):
        read([POSTS[0], POSTS[0]._replace(time="now")])


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("titled", [range(1, 300, 2), [298], range(200, 300)])
def test_titles_are_found_however_rare_or_late(file, titled):
    records = [{"user": "u", "item": n, "time": T + n, "tags": ["a"]} for n in range(300)]
    for number in titled:
        records[number]["Title"] = "x"
    posts = read(file(lines(records), "posts.jsonl"))
    assert [number for number, post in enumerate(posts) if post.text] == list(titled)


@pytest.mark.usefixtures("any_size")
def test_resource_that_starts_late_is_not_passed_over(file):
    records = [{"user": "u", "time": T + n, "tags": ["a"]} for n in range(300)]
    records[-1]["item_id"] = "r"
    with pytest.raises(InputError, match=r"line 1: the resource is missing|'item_id' is missing"):
        read(file(lines(records), "posts.jsonl"))


@pytest.mark.parametrize("text", ["车冯霸咖" * 9, "é" * 40, "→★☆" * 20, "ÃŸÞ¿" * 9])
def test_utf8_is_never_taken_for_a_code_page_however_odd_its_text(file, text):
    records = [record | {"user": "u"} for record in RECORDS[:12]]
    records[0]["text"] = text
    assert next(iter(read(file(lines(records), "posts.jsonl")))).text == text


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("key", ["dc:title", "__title__"])
def test_named_field_that_starts_late_may_have_any_punctuation(file, key):
    records = [{"user": "u", "item": n, "time": T + n, "tags": ["a"]} for n in range(300)]
    records[-1][key] = "x"
    *_, last = read(file(lines(records), "posts.jsonl"), text_field=key)
    assert last.text == "x"
