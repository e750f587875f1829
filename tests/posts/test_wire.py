"""Whole batches are encoded and decoded exactly as single posts are."""

import random

import orjson
import pyarrow as pa
import pytest

from tagstream.posts import wire
from tagstream.posts.batch import Batch
from tagstream.posts.decoder import Decoder
from tagstream.posts.post import Post

WORDS = [
    "NA",
    "null",
    "007",
    'a "b',
    "c\\d",
    "É",
    "e\u0301",
    " x ",
    "a\nb",
    "\x00",
    "😀",
    "\x7f",
    "z",
]
GOOD = b'{"user":"u","resource":"r","time":1,"tags":["a"]}'


def decode(lines):
    batch, _, rejects = Decoder(wire.FIELDS).decode(pa.array(lines, pa.binary()))
    return batch, {reject.record: reject.cause for reject in rejects}


def records(seed, count=300):
    rng = random.Random(seed)
    times = [0, -0.0, 1_200_000_000, -5] + ([0.1, 1e-7, 1_200_000_000.25, 2.5e11] * (seed % 2))
    return [
        {
            "user": rng.choice(WORDS),
            "resource": rng.choice(WORDS),
            "time": rng.choice(times),
            "tags": [*rng.choices([*WORDS, "", " "], k=rng.randint(0, 4)), "Last"],
            **rng.choice([{}, {"text": None}, {"text": rng.choice(WORDS)}]),
            **({"body": rng.choice(["", "#x", *WORDS])} if seed == 1 else {}),
            **({"extra_fields": {"k": [rng.choice([1, 0.5])], "a": None}} if seed == 2 else {}),
            **({"topics": {"t": 0.5, '"': 1}} if seed == 0 and rng.random() < 0.1 else {}),
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_batches_are_coded_like_single_posts(seed):
    posts = [Post.from_record(record) for record in records(seed)]
    batch, causes = decode([orjson.dumps(record) for record in records(seed)])
    assert (list(batch), causes) == (posts, {})
    assert batch.columns.schema == Batch.of(posts).columns.schema
    expected = [orjson.dumps(post.to_record()) for post in posts]
    assert wire.lines(batch).to_pylist() == expected
    assert wire.lines(batch[70:290]).to_pylist() == expected[70:290]


@pytest.mark.parametrize(
    "odd",
    [
        [b""],
        [b"null"],
        [b"{}"],
        [GOOD + GOOD],
        [GOOD + GOOD[:12], GOOD[12:]],
        [GOOD + b"\r"],
        [b"\xef\xbb\xbf" + GOOD],
        [GOOD.replace(b",", b",\n")],
        *([GOOD.replace(b'"u"', user)] for user in (b'""', b"7", b"null", b'"\xff"', b'"\\ud800"')),
        *(
            [GOOD.replace(b":1", time)]
            for time in (b":true", b':"1"', b":NaN", b":1e12", b":1e999")
        ),
        *([GOOD.replace(b'["a"]', tags)] for tags in (b"[]", b'[" "]', b"[null]", b'"a"', b"[5]")),
        [GOOD.replace(b'"a"', b'"%s"' % (b"a" * 1001))],
        [GOOD.replace(b'["a"]', orjson.dumps([f"t{n}" for n in range(1001)]))],
        [GOOD.replace(b"}", b',"other":[1,]}')],
        [GOOD.replace(b"}", b',"user":"v"}')],
    ],
    ids=lambda lines: repr(lines)[:60],
)
def test_an_odd_line_means_the_same_among_many_as_alone(odd):
    posts, causes = decode(odd)
    batch, found = decode([GOOD] * 300 + odd + [GOOD])
    assert found == {300 + position: cause for position, cause in causes.items()}
    assert list(batch)[300:-1] == list(posts)
