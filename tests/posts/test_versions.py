"""Telling versions apart, against a slow statement of the rule."""

import itertools
import json
import math
import random
from collections import Counter
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pytest

from tagstream import replay, stream
from tagstream.posts import InputError, change
from tagstream.posts.batch import Batch
from tagstream.posts.decoder import Decoder
from tagstream.posts.fields import Fields
from tagstream.posts.identity import joining
from tagstream.posts.identity.versions import Versions, with_hashes
from tagstream.posts.post import Post
from tests.support.changes import event, history, plain, row
from tests.support.kafka import some_posts
from tests.support.programs import printed_json


class Record(NamedTuple):
    key: float
    id: str
    change: int
    changed: float
    post: Post


def random_log(rng):
    log = []
    for number in range(40):
        tags = tuple(sorted(rng.sample("abc", rng.choice([0, 1, 1, 2]))))
        post = Post(f"u{number % 3}", f"r{number}", float(rng.randrange(100)), tags)
        own, now = [Record(post.time, str(number), change.CREATE, post.time, post)], post.time
        for _ in range(rng.randrange(4)):
            now += rng.randint(1, 8)
            edited = post._replace(tags=tuple(rng.sample("ab", rng.randrange(2))))
            own.append(Record(now, str(number), change.UPDATE, now, edited))
        if rng.random() < 0.3:
            now += rng.randint(1, 8)
            own.append(Record(now, str(number), change.DELETE, now, post._replace(tags=())))
        log += own + [r._replace(key=r.key + rng.randrange(30)) for r in own if rng.random() < 0.3]
    return sorted(log, key=lambda record: record.key)


def slowly(log, settle):
    posts, counts = [], Counter()
    for first in {record.id: None for record in log}:
        own = [record[2:] for record in log if record.id == first]
        distinct = sorted(set(own), key=lambda version: version[1])
        counts["duplicates"] += len(own) - len(distinct)
        for before, (stated, _, post) in itertools.pairwise(distinct):
            same = "duplicates" if post == before[2] else "edits"
            counts["deletes" if stated == change.DELETE else same] += 1
        until = distinct[0][1] + (settle or 0)
        stated, _, post = [version for version in distinct if version[1] <= until][-1]
        if post.tags:
            posts.append(post)
        else:
            counts["withdrawn" if stated == change.DELETE else "untagged"] += 1
    return sorted(posts), +counts


def as_batch(log):
    keys, ids, changes, changed, posts = zip(*log, strict=True)
    batch = Batch.of(posts).replace(id=ids, change=changes, changed=changed, reached=keys)
    return np.array(keys), with_hashes(batch)


@pytest.mark.parametrize("settle", [None, 3, 10])
def test_the_rule_holds_whatever_the_cuts_and_restarts(settle):
    for seed in range(15):
        rng = random.Random(seed)
        log, posts, versions = random_log(rng), [], Versions(settle, {}, 256)
        cuts = sorted({0, len(log), *rng.sample(range(len(log)), 6)})
        for start, end in itertools.pairwise(cuts):
            complete_until = log[end].key if end < len(log) else math.inf
            posts += versions.posts(*as_batch(log[start:end]), complete_until)[1]
            versions = Versions(settle, json.loads(json.dumps(versions.save())), 256)
        assert [post.time for post in posts] == sorted(post.time for post in posts)
        assert (sorted(posts), versions.totals) == slowly(log, settle)


@pytest.mark.parametrize("stated", [change.UNSTATED, change.UPDATE])
def test_an_edit_of_a_forgotten_post_is_no_new_post(stated):
    posts = [Post("u", f"r{number}", float(number), ("a",)) for number in range(50)]
    log = [Record(post.time, post.resource, change.UNSTATED, math.nan, post) for post in posts]
    late = posts[45]._replace(resource="late")
    log.append(Record(49, "r3", stated, math.nan, posts[3]._replace(tags=("b",))))
    log.append(Record(49, "late", change.UNSTATED, math.nan, late))
    versions = Versions(None, {}, remembered=10)
    assert list(versions.posts(*as_batch(log), math.inf)[1]) == [*posts, late]
    assert versions.totals == {"edits": 1}
    assert len(versions.save()["recent"]["entries"]) < 10 * 16 * 1.5


@pytest.mark.parametrize("wrapped", [False, True])
@pytest.mark.parametrize("count", [1, 300])
def test_an_envelope_is_read_alike_alone_and_by_column(wrapped, count):
    post = Post("ann", "r", 1_600_000_000.25, ("a", "b"), "Title")
    values = [event(op, 7, post, 2, wrapped)[1] for op in "rcudt" for _ in range(count)]
    batch, _, rejects = Decoder().decode(pa.array(values))
    assert list(batch)[: 3 * count] == [post] * 3 * count
    assert batch.numbers("change")[::count].tolist() == [1, 2, 3, 4]
    assert set(batch.columns["id"].to_pylist()) == {"7"}
    assert set(batch.numbers("changed")) == {post.time + 2}
    assert len(rejects) == count and rejects[0].cause == "the event changes no row: its op is 't'"


@pytest.mark.parametrize("count", [1, 300])
@pytest.mark.parametrize("value", [18_323, 1_583_107_200_000, 1_583_107_200_000_000])
def test_times_are_debeziums_logical_types(value, count):
    after = {"id": 1, "author": "ann", "tags": '["a"]', "day": value}
    values = pa.array([orjson.dumps({"before": None, "after": after, "op": "c"})] * count)
    for name in "day", "after.day":
        batch = Decoder(Fields(time_field=name)).decode(values).batch
        assert batch.times.tolist() == [1_583_107_200] * count


def test_an_export_of_change_events_gives_the_posts_in_any_order(tmp_path):
    posts = some_posts(500)
    log, counts = history(posts, snapshot=100)
    lines = [value or b"null" for *_, value in log]
    random.Random(0).shuffle(lines)
    (tmp_path / "events.jsonl").write_bytes(b"\n".join(lines))
    data = replay.read(tmp_path / "events.jsonl")
    assert list(data) == posts and data.fingerprint == replay.read(posts).fingerprint
    assert (data.counts["edits"], data.counts["deletes"]) == (counts["edits"], counts["deletes"])
    assert 0 < data.counts["duplicates"] <= counts["duplicates"]  # less those of tombstones


def test_settled_tags_are_scored_and_withheld(tmp_path):
    rows = [
        ("1", 0, "draft", "first title"),
        ("1", 50, "a", "second title"),
        ("2", 90, "a", ""),  # which must not see the edit
        ("1", 101, "too-late", ""),
        ("3", 200, "a", ""),
        ("4", 300, "a", ""),
        ("4", 310, "", ""),
    ]
    table = [
        {"id": id_, "user": "u", "time": 1e9 + time, "tags": tags.split(), "title": title}
        for id_, time, tags, title in rows
    ]
    data = replay.read(table, id_field="id", settle=100)
    assert next((post.tags, post.text) for post in data) == (("a",), "first title")
    result = stream.evaluate(data, ["mp_u"], keep_predictions=True)
    assert result.predictions["recommended"].to_pylist() == [[], [], ["a"]]
    assert (result.edits, result.extras["untagged"], result.settings["delay"]) == (3, 1, 100)
    assert "1 were left with no tags" in result.caveats[0]


def test_every_result_has_the_counts_and_the_headline_names_them(tmp_path):
    from tagstream.stream.findings.summary import headline

    posts = some_posts(20)
    lines = [plain(n, post)[1] for n, post in enumerate(posts)]
    (file := tmp_path / "posts.jsonl").write_bytes(b"\n".join(lines + lines[:2]))
    found = printed_json("run", file, "-m", "mp")
    assert [found[key] for key in ("posts", "duplicates", "edits", "deletes")] == [22, 0, 0, 0]
    assert headline(stream.evaluate(file, ["mp"], id_field="id")).endswith("scored, 2 duplicates")


def test_a_post_of_the_warm_start_is_known_after_an_edit(tmp_path):
    first, second, third = some_posts(3)
    (file := tmp_path / "old.jsonl").write_bytes(plain(1, first)[1] + b"\n" + plain(2, second)[1])
    edits = [first._replace(tags=("x",)), second._replace(tags=("x",), time=third.time), third]
    table = [row(number, post) for number, post in enumerate(edits, 1)]
    assert stream.evaluate(table, ["mp"], id_field="id", warm_start=file).posts == 1


def test_settled_posts_can_be_tuned_on(tmp_path):
    lines = [value for *_, value in history(some_posts(300))[0] if value]
    (file := tmp_path / "events.jsonl").write_bytes(b"\n".join(lines))
    found = printed_json("tune", file, "-m", "bll:d=0.4|0.5", "--settle", "10s", "--jobs", 1)
    assert found["later"]["settings"]["delay"] == 10


def test_options_that_need_ids_are_refused_without():
    with pytest.raises(InputError, match="--settle needs each post's id"):
        replay.read(some_posts(3), settle="1h")
    with pytest.raises(InputError, match="no field 'number'"):
        replay.read(some_posts(3), id_field="number")
    with pytest.raises(InputError, match="all of its post's tags"):
        replay.read([{"id": 1, "user": "u", "time": 1e9, "tag": "a"}], id_field="id")


def test_the_join_is_bounded_in_time_and_in_number(monkeypatch):
    monkeypatch.setattr(joining, "MOST_WAITING", 3)
    join = joining.SuggestionJoin(10, {})
    for number in range(5):
        join.add(str(number), number, [f"tag{number}"])
    assert [join.take(post, 12.5) for post in "023"] == [[], [], ["tag3"]]
    join.expire(100)
    assert (join.unmatched_posts, join.given_up, join.save()["waiting"]) == (2, 4, [])
