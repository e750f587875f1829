"""Each option of reading acts or is refused, whatever the data's format."""

import json

import pyarrow as pa
import pytest

from tagstream.posts import InputError, Post
from tagstream.replay.files import ReadOptions, read, write

T = 1_600_000_000
POSTS = [Post("7", "8", T, ("a", "b"), "One", body="More")]
QUESTION = 'Id="8" PostTypeId="1" OwnerUserId="7" CreationDate="2020-09-13T12:26:40" Tags="|a|b|"'
FILES = {
    "p.csv": f"user,item,tags,time,title,body\n7,8,a|b,{T},One,More\n",
    "p.jsonl": json.dumps(POSTS[0].to_record()),
    "tags.csv": f"userId,movieId,tag,timestamp\n7,8,a,{T}\n7,8,b,{T}\n",
    "tags.dat": f"7::8::a::{T}\n7::8::b::{T}\n",
    "p.txt": f'"7";"8";"{T}";"a,b";"k"\n',
    "Posts.xml": f'<posts>\n<row {QUESTION} Title="One" Body="More" />\n</posts>',
    "marks.html": f'<DL><DT><A HREF="8" ADD_DATE="{T}" TAGS="a,b">One</A><DD>More',
    "citeulike": "8|7|2020-09-13 12:26:40+00|a\n8|7|2020-09-13 12:26:40+00|b\n",
}
OPTIONS = {
    **{f"{field}_field": "absent" for field in ("user", "resource", "time", "tags", "text")},
    **{f"{field}_field": "absent" for field in ("body", "topics", "suggested", "id", "changed")},
    **{"extra_fields": "absent", "tag_separator": "b", "time_unit": "ms", "time_format": "%Y"},
    **{"day_first": True, "format": "pints", "encoding": "utf-16-le", "delimiter": "+"},
    **{"columns": "a,b", "records": "absent", "sheet": "absent", "use_topics": True},
    **{"since": "2021", "until": "2019", "drop_tags": "a", "core": 2, "settle": "1h"},
}
TESTED_ELSEWHERE = {"merge_within", "skip_bad", "save_bad", "sample_users", "seed"}


@pytest.fixture(params=[*FILES, "p.parquet", "table", "posts"])
def data(request, file, tmp_path):
    if request.param == "p.parquet":
        write(read(POSTS), tmp_path / request.param)
        return tmp_path / request.param
    if request.param in FILES:
        return file(FILES[request.param], request.param)
    return POSTS if request.param == "posts" else pa.Table.from_pylist([POSTS[0].to_record()])


def outcome(data, **options):
    try:
        return list(read(data, **options))
    except InputError:
        return None


def test_no_option_is_ignored(data):
    assert {*OPTIONS, *TESTED_ELSEWHERE} == ReadOptions.definitions().keys()
    plain = list(read(data))
    assert [post.tags for post in plain] == [("a", "b")]
    assert [
        name for name, value in OPTIONS.items() if outcome(data, **{name: value}) == plain
    ] == []


def test_any_field_but_the_time_and_the_tags_can_be_left_out(data):
    nothing = {f"{field}_field": "none" for field in ("user", "resource", "text", "body")}
    assert list(read(data, **nothing)) == [Post("user", "post-0000000001", T, ("a", "b"))]


def test_the_fingerprint_of_posts_is_the_same_with_their_bodies_but_for_a_suffix():
    bare = read(POSTS, body_field="none").fingerprint
    assert bare == "8725915f36c3cf52cc7e8af9f0af2712"  # as stored checkpoints hold it
    prints = {read([POSTS[0]._replace(body=body)]).fingerprint for body in ("More", "Other")}
    assert (len(prints), {one.partition("+")[0] for one in prints}) == (2, {bare})


def test_a_full_pass_gives_the_fingerprint_and_a_part_of_one_does_not(monkeypatch):
    posts, expected = read(POSTS), read(POSTS).fingerprint
    next(posts.batches())
    assert list(posts) == POSTS
    monkeypatch.setattr(posts, "batches", None)
    assert posts.fingerprint == expected
