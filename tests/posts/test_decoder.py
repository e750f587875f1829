import json
import logging
import random

import pyarrow as pa
import pytest

from tagstream.posts import InputError, Post
from tagstream.posts.batch import Batch
from tagstream.posts.codecs import Codec
from tagstream.posts.codecs.json import Json
from tagstream.posts.decoder import Decoder
from tagstream.posts.fields import Fields


def decode_lines(fields, lines):
    batch, _, rejects = Decoder(fields).decode(pa.array(lines, pa.binary()))
    return batch, {reject.record: reject.cause for reject in rejects}


T = 1_600_000_000
GOOD = {"user": "u", "resource": "r", "time": T, "tags": ["b", "A"]}
POST = Post("u", "r", T, ("a", "b"))


def decode(*records, **options):
    batch, causes = decode_lines(
        Fields(**options), [json.dumps(record).encode() for record in records]
    )
    return list(batch), causes


@pytest.mark.parametrize(
    "record",
    [
        GOOD,
        {"Author": "u", "URL": "r", "createdAt": "2020-09-13T14:26:40+02:00", "Tags": "b, A"},
        {"user": {"id": "u"}, "item_id": "r", "ts": T * 1000, "labels": "['b', 'A']"},
        GOOD | {"time": "13/09/2020 12:26:40", "tags": [{"name": "a"}, {"name": "b"}]},
    ],
)
def test_common_names_and_spellings(record):
    assert decode(record) == ([POST], {})


def test_the_wire_format_is_read_as_it_is_everywhere_else():
    lines = [json.dumps(GOOD | {"user": 7, "text": "x", "topics": {"k": 0.5}}).encode()]
    assert list(decode_lines(Fields(), lines)[0]) == [Post.from_record(json.loads(lines[0]))]


def test_nested_paths():
    record = {"payload": {"author": {"id": "u"}, "at": T, "words": "b A"}, "url": "r"}
    paths = {"user_field": "payload.author.id", "time_field": "Payload.At"}
    assert decode(record, **paths, tags_field="payload.words", tag_separator=" ") == ([POST], {})


def test_one_tag_is_not_split_and_a_post_without_a_resource_has_its_own():
    posts, _ = decode(*({"user": "u", "time": time, "tag": "a, b"} for time in (T, T + 1)))
    assert [post.tags for post in posts] == [("a, b",)] * 2
    assert posts[0].resource != posts[1].resource


def test_suggestions_keep_their_order():
    lines = [json.dumps(r).encode() for r in (GOOD | {"shown": ["Z", "", "a", "z"]}, GOOD)]
    batch, _ = decode_lines(Fields(suggested_field="shown"), lines)
    assert batch.columns["suggested"].to_pylist() == [["z", "a"], []]
    for fields in (Fields(), Fields(suggested_field="suggested")):
        logged = json.dumps(GOOD | {"suggested": ["a"]}).encode()
        assert (
            len(Batch.concat([decode_lines(fields, [line])[0] for line in (logged, *lines)])) == 3
        )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"time": "03/04/2020"}, "--day-first"),
        ({"tags": "new york"}, "--tag-separator"),
        ({"tags": None}, "no tags"),
        ({"User": "v"}, "more than one field"),
        ({"time": None}, "time is empty"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(change, cause):
    posts, causes = decode(GOOD, GOOD | change)
    assert posts == [POST]
    assert cause in causes[1]


def test_a_value_may_hold_several_lines_or_one_object_on_several():
    line = json.dumps(GOOD).encode()
    values = [line + b"\n" + line + b"\n", None, json.dumps(GOOD, indent=1).encode(), b"\n"]
    values += [line + b"\r\nbad\n\n" + line, b'{"user":{"id":"u"}\n,"time":1,"tags":["a"]}']
    _, records, rejects = Decoder().decode(pa.array(values, pa.binary()))
    assert records.tolist() == [0, 0, 2, 4, 4, 5]
    assert [reject[:2] for reject in rejects] == [(1, None), (3, b"\n"), (4, b"bad")]


@pytest.mark.parametrize("size", [1, 7, 500])
def test_a_named_field_must_be_in_one_of_the_first_hundred_records(size):
    def read(titled_from, count=300):
        records = [GOOD | ({"name": "x"} if n >= titled_from else {}) for n in range(count)]
        values = pa.array([b"junk", *(json.dumps(record).encode() for record in records)])
        decoder = Decoder(Fields(text_field="name"))
        parts = [decoder.decode(values[at : at + size]) for at in range(0, len(values), size)]
        decoder.finish()
        return sum(bool(post.text) for part in parts for post in part.batch)

    assert read(99) == 201
    for titled_from, count in [(100, 300), (5, 5)]:
        with pytest.raises(InputError, match=r"no field 'name' among .*--text-field"):
            read(titled_from, count)


def test_a_spelling_option_that_has_no_effect_is_reported(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tagstream"), "propagate", True)
    assert decode(*[GOOD] * 100, tag_separator=",")[0] == [POST] * 100
    assert "--tag-separator has no effect" in caplog.text


def test_a_new_codec_needs_only_to_parse_one_message():
    class Pairs(Codec):
        def parse(self, message):
            if b"=" not in message:
                raise InputError("it has no pairs")
            return dict(pair.split("=") for pair in message.decode().split("\n"))

    values = pa.array([b"user=u\nurl=r\ntime=1600000000\ntags=b,A", b"?"] * 60)
    batch, _, rejects = Decoder(codec=Pairs()).decode(values)
    assert (list(batch), {reject.cause for reject in rejects}) == ([POST] * 60, {"it has no pairs"})


def test_odd_records_leave_the_others_to_be_read_by_column():
    lines = [json.dumps(GOOD | {"time": T + n}).encode() for n in range(1000)]
    lines[::100] = [b"{", b"\xff", json.dumps(GOOD | {"user": {}}).encode(), b"[]", b""] * 2
    regular, others, causes = Json().parse_all(pa.array(lines))
    assert ([len(group) for _, group in regular], len(others), len(causes)) == ([990], 2, 8)


class ObjectByObject(Json):
    regular = Codec.regular


ODD = [None, True, 1.5, 7.0, -1, 7, 1e308, 2**63, 2**64 - 1, "", " ", "[", "{}", "[1, [", "\0", "é"]
ODD += [[], [None], [{}], [{"a": 1}, 2], [{"name": "A"}], [1, 2], {}, {"id": []}, {"k": 0.5}, "٣"]
ODD += ["9" * 5000, "\ud800", "😀", ["x" * 1001], [f"t{n}" for n in range(1001)], ["É", " é", ""]]
TAGS = ["['a' 'b']", "['\\ud800']", "[b'a']", "['a', ' ']", """['a', "it's"]""", '["B","a"]', "[]"]
TAGS += ['{a,"B c"}', '{"a,b"}', "<a><B>", " <a>", "[a, b]", "[none]", "a|B", "a,b|c", "a b", "|a"]
TAGS += ["a\xa0b", "a\x1fb", " a ", "a; b c", "[a|b", "<a|b>", "{}", "['a']\n", "a\u2003"]
TIMES = [20200131, 20200231, 202001311230, "20200131123059", 20200131.5, T * 1000 + 1, f"{T}.25"]
TIMES += ["1 Jan 1 00:00+99:00", "0001-01-01T00:00+01:00", "99/99/9999", "1" * 30 + " Jan", "1."]
TIMES += ["2020-09-13", "2020-09-13T12", "2020-09-13 24:00", "2020-09-13T12:26:40+24:00", "12:30"]
TIMES += ["2020-09-13T12:26:40.123456789Z", "2020-09-13 12:26:60", "1970-01-01T00:00:01.000001"]
TIMES += ["9999-12-31T23:59:59.5", "3020-09-13 1:02:03.4 UTC", "0000-01-01", "2020-09-13+02:00"]
TIMES += [f"13/Sep/20 {clock}" for clock in ("12:05 AM", "12:05 pm", "0:05 PM", "13:05 PM", "9:5")]
TIMES += ["Sun Sep 13 02:26:40 -0130 2020", "13.09.2020 23:59:59,5", "13/Sep/2020:12:26:40 +0000"]
TIMES += ["2020-09-13T12:30.5", "2020-09-13T1:02:03", "13/09/2020 7:05:09.25 p.m.", "2020-W37-7"]


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        (Json, {"extra_fields": ["x"]}),
        (ObjectByObject, {"tag_separator": "space", "time_unit": "ms"}),
        (ObjectByObject, {"tag_separator": "list", "time_format": "%d/%b/%y %I:%M %p"}),
        (
            ObjectByObject,
            {"tag_separator": "none", "time_format": "%Y%m%d", "resource_field": "none"},
        ),
    ],
    ids=range(4),
)
def test_a_record_means_the_same_in_any_company(options, codec, monkeypatch):
    good = GOOD | {"time": "13/Sep/20 1:26 PM" if "%p" in str(options) else 20200913}
    changes = [(key, value) for key in [*GOOD, "text", "topics", "suggested", "x"] for value in ODD]
    changes += [("tags", value) for value in TAGS] + [("time", value) for value in TIMES]
    changes += [("suggested", value) for value in TAGS] + [("url", ""), ("body_html", "<p>&lt;")]
    lines = [b"", b"\xff", b"[]", b"{}", b'{"a":' * 900 + b"1" + b"}" * 900]
    lines += [json.dumps(good | {key: value}).encode() for key, value in changes]
    decoder = Decoder(Fields(**options), codec())
    decoder.resume()

    def outcome(lines):
        batch, _, rejects = decoder.decode(pa.array(lines, pa.binary()))
        lists = batch.columns.to_pydict().get("suggested", [[]] * len(batch))
        return [*zip(batch, lists, strict=True)], [reject[1:] for reject in rejects]

    alone = [outcome([line]) for line in lines]
    monkeypatch.setattr("tagstream.posts.decoder._FEW", 1)
    monkeypatch.setattr("tagstream.posts.codecs.json._WORTHWHILE", 1)
    assert [outcome([line]) for line in lines] == alone
    order = random.Random(5).sample(range(len(lines)), len(lines))
    posts, rejects = outcome([lines[at] for at in order])
    assert posts == [post for at in order for post in alone[at][0]]
    assert rejects == [reject for at in order for reject in alone[at][1]]
    assert len(posts) + len(rejects) == len(lines)
    assert len(posts) > 50
