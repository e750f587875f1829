"""Topics with redelivery, edits and deletes, and topics of suggestions."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import orjson
import pytest

from tagstream import replay, stream
from tagstream.posts import InputError, role
from tagstream.posts.batch import Batch
from tagstream.posts.decoder import Decoder
from tagstream.posts.fields import Fields
from tagstream.transport.consuming import earlier
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.schemas import Decoding
from tagstream.transport.settings import Cluster
from tests.support.changes import EVENT_SCHEMAS, KEY_SCHEMAS, event, history, plain, produce
from tests.support.kafka import dated, line, some_posts, take
from tests.support.programs import printed_json, wait_for
from tests.support.registry import framed

POSTS = [post._replace(time=post.time + 600 * n) for n, post in enumerate(some_posts(300))]
TO_END = Consuming(stop_at_end=True)
BY_ID = Fields(id_field="id")


def with_restarts(cluster, topic, consuming, fields=None):
    """The posts, read in small fetches and twice from a saved position, and the last counts."""
    small = Cluster(cluster.address, {"max_partition_fetch_bytes": 1})
    batches, position = [], None
    for _ in range(2):
        source = Topic(small, topic, consuming, Decoder(fields), position=position)
        batches.append(next(filter(len, reading := source.batches()), batches and batches[0][:0]))
        position = json.loads(json.dumps(source.position()))
        reading.close()
    source = Topic(small, topic, consuming, Decoder(fields), position=position)
    return Batch.concat([*batches, *source.batches()]), source.counts


def in_pieces(cluster, topic, entries, partitions):
    """A fetch takes at least one of a producer's batches, so these are small."""
    for start in range(0, len(entries), size := len(entries) // 4):
        produce(cluster, topic, entries[start : start + size], partitions)


def suggestion(number, time, tags):
    return number, None, orjson.dumps({"id": number, "time": time, "suggested": tags})


def test_change_events_give_each_post_once_with_a_snapshot_in_time_order(cluster, topic):
    log, counts = history(POSTS, snapshot=80)
    in_pieces(cluster, topic, log, 3)
    batch, found = with_restarts(cluster, topic, TO_END)
    assert (list(batch), found) == (POSTS, counts) and not (batch.roles & role.LATE).any()


def test_settling_gives_an_exports_posts_in_whatever_partition_a_change_lands(cluster, topic):
    log, _ = history(POSTS, seed=1)
    log, rng = [entry for entry in log if entry[2]], random.Random(0)
    in_pieces(cluster, topic, [(rng.randrange(3), *entry[1:]) for entry in log], 3)
    for settle in "1h", "3h":
        export = replay.read([orjson.loads(entry[2]) for entry in log], settle=settle)
        batch, counts = with_restarts(cluster, topic, TO_END, Fields(settle=settle))
        assert (list(batch), counts) == (list(export), export.counts)
        assert any("edited" in post.tags for post in batch)
    assert counts["withdrawn"] == counts["deletes"] > 0


def test_plain_records_with_ids_and_tombstones(cluster, topic):
    a, b, c = dated(1e9, 1e9 + 100, 1e9 + 200)
    edit = plain(1, a._replace(tags=("0",)))
    log = [plain(1, a), edit, edit, plain(2, b), plain(1, a), (b"2", None), plain(3, c)]
    produce(cluster, topic, [(0, *record) for record in log])
    source = Topic(cluster, topic, TO_END, Decoder(BY_ID))
    assert list(source) == [a, b, c] and source.rejected == 0
    assert source.counts == {"duplicates": 2, "edits": 1, "deletes": 1}
    source = Topic(cluster, topic, TO_END, Decoder(Fields(id_field="id", settle=50)))
    assert list(source) == [a._replace(tags=("0",)), c] and source.counts["withdrawn"] == 1
    source = Topic(cluster, topic, TO_END)
    assert (len(list(source)), source.counts, source.rejected) == (4, {"duplicates": 2}, 1)
    with pytest.raises(InputError, match="--settle needs each post's id"):
        list(Topic(cluster, topic, TO_END, Decoder(Fields(settle=50))))


@pytest.mark.parametrize("key", [b'{"site":1,"n":%d}', b"post-%d"])
def test_a_change_events_id_is_its_key_whatever_the_row_holds(cluster, topic, key):
    a, b = dated(1e9, 1e9 + 1)
    log = [(0, event("c", 7, a)), (1, event("c", 7, b)), (1, event("d", 7, b)), (1, (0, None))]
    produce(cluster, topic, [(0, key % number, record[1]) for number, record in log])
    source = Topic(cluster, topic, TO_END, Decoder(Fields(settle=5)))
    assert (list(source), source.counts) == ([a], {"deletes": 1, "withdrawn": 1})


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_change_events_and_their_keys_in_binary(cluster, topic, registry, kind):
    log, counts = history(POSTS, snapshot=20)
    keys = framed(registry, kind, KEY_SCHEMAS[kind], [orjson.loads(key) for _, key, _ in log])
    events = [orjson.loads(value) for *_, value in log if value]
    values = iter(framed(registry, kind, EVENT_SCHEMAS[kind], events))
    produce(
        cluster, topic, [(n, k, v and next(values)) for (n, _, v), k in zip(log, keys, strict=True)]
    )
    codec = Decoding(schema_registry=registry).codec(cluster)
    source = Topic(cluster, topic, TO_END, Decoder(codec=codec))
    assert (list(source), source.counts, source.rejected) == (POSTS, counts, 0)


def test_updated_at_dates_an_edit(cluster, topic):
    (post,) = dated(1e9)
    edits = [plain(1, post._replace(tags=(f"{s}",)), updated_at=1e9 + s) for s in (5, 500)]
    produce(cluster, topic, [(0, *record) for record in [plain(1, post, updated_at=1e9), *edits]])
    produce(cluster, topic, [(0, *plain(2, post, updated_at=None))])
    produce(cluster, topic, [(0, *plain(2, post._replace(tags=("b",)), updated_at=1e9 + 500))])
    for settle, wanted in (None, ["a", "a"]), (60, ["5", "a"]):
        source = Topic(cluster, topic, TO_END, Decoder(Fields(id_field="id", settle=settle)))
        assert [post.tags[0] for post in source] == wanted


def test_a_last_post_that_leaps_ahead_settles_like_any(cluster, topic):
    a, b, c = dated(1e9, 1e9 + 1, 1e9 + 9_000)
    edited = c._replace(tags=("b",))
    log = [event("c", 0, a), event("c", 1, b), event("c", 2, c), event("u", 2, edited, 5)]
    produce(cluster, topic, [(0, *record) for record in log])
    assert list(Topic(cluster, topic, TO_END, Decoder(Fields(settle=10)))) == [a, b, edited]


@pytest.mark.parametrize("remembered", [0, 10])
def test_an_edit_of_a_post_from_before_the_start_is_not_scored(
    cluster, topic, remembered, monkeypatch
):
    """With the earlier ids in reach it is known by its id, and else by coming late."""
    monkeypatch.setattr(earlier, "REMEMBERED", remembered)
    old, new, newer = dated(1e9, 1e9 + 30, 1e9 + 31)
    produce(cluster, topic, [(0, *plain(1, old))])
    position = Topic(cluster, topic, Consuming("end"), Decoder(BY_ID)).position()
    log = [plain(2, new), plain(3, newer)]
    edit = old._replace(tags=("b",), time=new.time - 1 if remembered else old.time)
    log.insert(0 if remembered else 1, plain(1, edit))
    produce(cluster, topic, [(0, *record) for record in log])
    source = Topic(cluster, topic, TO_END, Decoder(BY_ID), position=position)
    assert (list(source), source.counts) == ([new, newer], {"edits": 1})


def test_a_silent_topic_ends_its_snapshot_and_settles_its_posts(cluster, topic):
    log = [(n, *event("r", n, post, wrapped=True)) for n, post in enumerate(POSTS[9::-1])]
    produce(cluster, topic, log, 2)
    source = Topic(cluster, topic, Consuming(lateness=0), Decoder(Fields(settle=0.1)))
    assert take(source.batches(), 10) == POSTS[:10]


def test_an_exports_counts_are_kept_through_kafka(cluster):
    log, counts = history(POSTS[:50])
    events = [orjson.loads(value) for *_, value in log if value]
    assert stream.evaluate(events, ["mp"], kafka=cluster.address).edits == counts["edits"] > 0
    with pytest.raises(InputError, match="--settle withholds tags"):
        stream.evaluate(events, ["mp"], protocol="last-post", settle="1h")


def test_workers_counts_add_up(cluster, topic):
    log, counts = history(POSTS)
    produce(cluster, topic, log, 4)
    place = {"kafka": cluster.address, "topic": topic, "group": topic}
    with ThreadPoolExecutor(2) as pool:
        work = partial(stream.evaluate, None, ["mp_u"], stop_at_end=True, **place)
        jobs = [pool.submit(work), pool.submit(work)]
        assert [job.result().posts for job in jobs] == [len(POSTS)] * 2
    found = printed_json("combine", "--kafka", cluster.address, "--group", topic)
    assert {name: found[name] for name in counts} == counts
    alone = stream.evaluate(POSTS, ["mp_u"])["mp_u"]["f1@5"]
    assert found["models"]["mp_u"]["f1@5"] == pytest.approx(alone, abs=1e-12)
    with pytest.raises(InputError, match="--suggestions-topic joins in one process"):
        stream.evaluate(None, ["logged"], suggestions_topic="other", **place)


def test_a_post_gets_the_last_suggestion_from_before_its_tags(cluster, topic):
    made, expected = [], []
    for number, post in enumerate(POSTS):
        offers = [(-900, "first"), (-120, "last"), (1, "late")][number % 4 :]
        made += [(post.time + s, suggestion(number, post.time + s, [tag])) for s, tag in offers]
        expected.append(["last"] if number % 4 < 2 else [])
    made += [(POSTS[9].time, suggestion(999, 4e9, ["stray"])), (POSTS[9].time, (0, None, b"junk"))]
    made += [(time + 5_000, record) for time, record in made[::10]]
    in_pieces(cluster, f"{topic}-s", [record for _, record in sorted(made, key=lambda m: m[0])], 2)
    in_pieces(cluster, topic, [(n, *plain(n, post)) for n, post in enumerate(POSTS)], 3)
    joining = Consuming(stop_at_end=True, suggestions_topic=f"{topic}-s")
    batch, counts = with_restarts(cluster, topic, joining, BY_ID)
    assert batch.columns["suggested"].to_pylist() == expected
    assert counts == {"unmatched_posts": 150, "unmatched_suggestions": 76}
    with pytest.raises(InputError, match="needs each post's id"):
        list(Topic(cluster, topic, joining))


def test_suggestions_without_times_go_by_their_records_timestamps(cluster, topic):
    a, b = dated(1e9, 1e9 + 1)
    produce(cluster, f"{topic}-s", [(0, b"1", b'{"tags":["B","a"]}')])
    produce(cluster, topic, [(0, *event("c", 1, a)), (0, *event("c", 2, b))])
    produce(cluster, f"{topic}-s", [(0, b"2", b'{"tags":["a"]}')])
    batches = Topic(cluster, topic, Consuming(lateness=0, suggestions_topic=f"{topic}-s")).batches()
    assert next(filter(len, batches)).columns["suggested"].to_pylist() == [["b", "a"], []]


def test_lobsters_gives_the_files_figures_across_a_kill(cluster, topic, data, tmp_path):
    """As change events with edits, deletes and redelivery, and suggestions on a second topic."""
    posts = list(replay.read(data / "lobsters" / "posts.jsonl.gz"))
    offers = [list(before.tags) for before in [posts[-1], *posts[:-1]]]
    (file := tmp_path / "posts.jsonl").write_bytes(
        b"\n".join(
            orjson.dumps(post.to_record() | {"suggested": tags})
            for post, tags in zip(posts, offers, strict=True)
        )
    )
    log, counts = history(posts)
    produce(cluster, topic, log, 3)
    made = [suggestion(n, post.time - 120, offers[n]) for n, post in enumerate(posts)]
    produce(cluster, f"{topic}-s", made, 2)

    models, folder = ["-m", "bll_c", "-m", "logged"], tmp_path / "checkpoints"
    words = ["evaluate", "--kafka", cluster.address, "--topic", topic, *models, "--stop-at-end"]
    words += [
        "--suggestions-topic",
        f"{topic}-s",
    ]
    words += ["--checkpoint", folder, "--checkpoint-every", "0.1s"]
    with subprocess.Popen([sys.executable, "-m", "tagstream.cli", *map(str, words)]) as process:
        wait_for(lambda: any(size > 1e6 for size in sizes_in(folder)))
        process.kill()
    assert process.returncode == -9
    found, wanted = printed_json(*words), printed_json("run", file, *models)
    assert {name: found[name] for name in counts} == counts
    assert (found["posts"], found["late"], found["unmatched_posts"]) == (len(posts), 0, 0)
    for name, figures in wanted["models"].items():
        assert found["models"][name] | {"seconds": 0} == figures | {"seconds": 0}


def test_a_tenth_of_lobsters_redelivered_changes_nothing_without_ids(cluster, topic, data):
    posts, rng = list(replay.read(data / "lobsters" / "posts.jsonl.gz")), random.Random(0)
    copies = [(n + rng.uniform(0, 30), n) for n in range(0, len(posts), 10)]
    order = sorted([*enumerate(range(len(posts))), *copies])
    produce(cluster, topic, [(n, None, line(posts[n])) for _, n in order], 3)
    source = Topic(cluster, topic, TO_END)
    assert list(source) == posts
    assert (source.counts, source.caveats) == ({"duplicates": len(copies)}, ())


def sizes_in(folder):
    for path in folder.glob("*.zip"):
        with suppress(FileNotFoundError):
            yield path.stat().st_size
