"""`bll_c` and `tim` against Plain: in the evaluator, called from Python, at length, in memory."""

import random
import sys
from collections.abc import Iterator
from functools import cached_property
from unittest.mock import MagicMock

from benchmarks.harness import Figure, best_time, lobsters, run_process, scaled
from tagstream import models, replay, stream
from tagstream.models.packing import pack, pack_tags
from tagstream.posts.source import Arrivals
from tests.support.plain import PlainBLLC, PlainTIM

PLAIN = {"bll_c": PlainBLLC, "tim": PlainTIM}


def measure() -> Iterator[Figure]:
    posts = list(replay.read(lobsters()))[: scaled(100_000)]
    pairs = [(post.to_query(), list(post.tags)) for post in posts]
    for name, plain in PLAIN.items():
        slow = stream.evaluate(Arrivals(posts), {name: plain()})[name]["seconds"] / len(posts)
        fast = cost(name, posts)
        in_batch = fast
        what = f"`{name}` predicting and learning on lobsters, against Plain"
        yield Figure(what, slow / fast, at_least=40, detail=micro(fast, slow))

        slow = best_time(lambda plain=plain: call(plain(), pairs), 1) / len(posts)
        fast = best_time(lambda name=name: call(models.create(name), pairs)) / len(posts)
        what = f"`{name}` through `predict_one` and `learn_one`, against Plain"
        yield Figure(what, slow / fast, at_least=3, detail=micro(fast, slow))

        if name == "bll_c":
            what = "`bll_c` through `predict_one` and `learn_one`, against the same post in a batch"
            yield Figure(what, fast / in_batch, at_most=4, detail=micro(fast, in_batch))
            yield from thread_safety(posts, pairs)

    lone = list(replay.Synthetic(scaled(100_000), seed=5, users=1))
    length = max(len(lone) // 100, 1)
    users = {
        "in turn": [post._replace(user=f"u{n // length}") for n, post in enumerate(lone)],
        "mixed": [
            post._replace(user=f"u{random.Random(n).randrange(100)}") for n, post in enumerate(lone)
        ],
    }
    for name in PLAIN:
        long, short = cost(name, lone), min(cost(name, split) for split in users.values())
        what = f"`{name}`, one user with 100,000 posts against 100 with 1,000"
        yield Figure(what, long / short, at_most=3, detail=micro(long, short))

    ours, theirs = (
        int(run_process(sys.executable, "-m", __name__, kind).output) for kind in ("ours", "plain")
    )
    what = "Memory that a million posts add to `bll_c` and `tim`, against Plain"
    yield Figure(what, ours / theirs, at_most=0.333, detail=f"{ours >> 20} MiB, {theirs >> 20} MiB")


def thread_safety(posts, pairs):
    """Single calls against the same without a lock. A run's few uses are counted instead."""
    times = [
        [best_time(lambda cls=cls: call(cls(), pairs), 1) for cls in (models.BLLC, Unlocked)]
        for _ in range(9)
    ]
    locked, unlocked = (min(column) / len(pairs) for column in zip(*times, strict=True))
    what = "What thread safety adds to `predict_one` and `learn_one` with `bll_c`"
    yield Figure(
        what, 100 * (locked / unlocked - 1), "%", at_most=10, detail=micro(locked, unlocked)
    )

    counted = models.BLLC()
    counted.vocabulary.lock = lock = MagicMock()
    assert counted.state  # so that the evaluation keeps this vocabulary
    stream.evaluate(Arrivals(posts), [counted])
    uses = lock.acquire.call_count + lock.__enter__.call_count
    added = uses * (locked - unlocked) / 2
    whole = best_time(lambda: stream.evaluate(Arrivals(posts), "bll_c"))
    what = "What thread safety adds to a whole run of `bll_c`"
    detail = f"{uses} uses of the lock in {whole:.3g} s"
    yield Figure(what, 100 * added / whole, "%", at_most=3, detail=detail)


class Unlocked:
    """The two calls of `BLLC`, less their lock."""

    @cached_property
    def _live(self):
        return models.BLLC()._live

    def predict_one(self, x, top=10):
        assert type(top) is int and 1 <= top <= sys.maxsize
        live = self._live
        user, resource, time, content = pack(x, live.reads_text)
        return (live.predict or live.bind_predict())(user, resource, time, content, top)

    def learn_one(self, x, y):
        live, tags = self._live, pack_tags(y)
        user, resource, time, content = pack(x, live.reads_text)
        (live.learn or live.bind_learn())(user, resource, time, content, tags)


def cost(name, posts):
    runs = (stream.evaluate(Arrivals(posts), name)[name]["seconds"] for _ in range(5))
    return min(runs) / len(posts)


def call(model, pairs):
    for x, y in pairs:
        model.predict_one(x)
        model.learn_one(x, y)


def micro(*seconds):
    return ", ".join(f"{value * 1e6:.3g} µs" for value in seconds) + " a post"


def memory_added(kind):
    """Growth of the resident set while the models learn, after a warm-up has loaded everything."""
    import psutil

    def train(count):
        source = replay.Synthetic(count, seed=7)
        if kind == "ours":
            trained = [models.create(name) for name in PLAIN]
            stream.evaluate(source, trained)
            return trained
        trained = [plain() for plain in PLAIN.values()]
        for post in source:
            for model in trained:
                model.learn_one(post.to_query(), post.tags)
        return trained

    warm = train(scaled(30_000))
    before = psutil.Process().memory_info().rss
    kept = warm, train(scaled(1_000_000))
    return psutil.Process().memory_info().rss - before, kept


if __name__ == "__main__":
    print(memory_added(sys.argv[1])[0])
