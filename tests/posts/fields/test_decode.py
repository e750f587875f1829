import json
import random

import pyarrow as pa
import pytest

from tagstream.posts import Post, wire
from tagstream.posts.batch import Batch
from tagstream.posts.fields import Fields
from tagstream.posts.fields.mapping import Decoder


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
    assert list(decode_lines(Fields(), lines)[0]) == list(wire.decode(lines)[0])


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
        ({"time": None}, "time must be"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(change, cause):
    posts, causes = decode(GOOD, GOOD | change)
    assert posts == [POST]
    assert cause in causes[1]


def test_no_record_raises_and_cuts_do_not_matter():
    rng = random.Random(5)
    values = [None, True, 1.5, -1, 1e308, 2**64 - 1, "", " ", "[", "{}", "[1, [", "['a' 'b']", "\0"]
    values += [[], [None], [{}], [{"a": 1}, 2], {}, {"id": []}, "9" * 5000, "1 Jan 1 00:00+99:00"]
    values += [
        "0001-01-01T00:00+01:00",
        "99/99/9999",
        "٣",
        "['\\ud800']",
        "[b'a']",
        "1" * 30 + " Jan",
    ]
    keys = [*GOOD, "text", "topics", "suggested", "other"]
    lines = [b"", b"\xff", b"[]", b"{}", b'{"a":' * 900 + b"1" + b"}" * 900]
    lines += [json.dumps(GOOD | {key: value}).encode() for key in keys for value in values]
    rng.shuffle(lines)

    fields = Fields(suggested_field="suggested")
    batch, causes = decode_lines(fields, lines)
    alone = [decode_lines(fields, [line]) for line in lines]
    assert list(batch) == [post for one, _ in alone for post in one]
    assert causes == {position: cause[0] for position, (_, cause) in enumerate(alone) if cause}
    assert len(batch) + len(causes) == len(lines)
