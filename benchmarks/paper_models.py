"""The baselines of Kowald et al.: speed against their references, and cost as history grows."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from itertools import islice

from benchmarks.harness import SCALE, Figure, lobsters, scaled
from tagstream import models, replay, stream
from tagstream.replay import Synthetic
from tests.support.held_out import HETREC, last_post_split
from tests.support.plain_graph import BatchPageRank
from tests.support.plain_paper import PlainBLLAC, PlainCF, PlainGIRP, PlainGIRPTM

MODELS = ("girp", "girptm", "bll_ac", "cf", "apr", "folkrank", "pitf", "fm")
EXTREMES = {
    "one user": {"users": 1},
    "one resource": {"resources": 1, "shared": 1},
    "a million tags": {"tags": 10**6},
}
QUERIES = 5_000
TIMED = """
import sys
from tagstream import replay, stream
name, data = sys.argv[1:]
source = replay.Synthetic(int(data), seed=11) if data.isdigit() else replay.read(data)
print(min(stream.evaluate(source, [name])[name]["seconds"] for _ in range(5)) / source.total)
"""


def measure() -> Iterator[Figure]:
    stream.evaluate(Synthetic(100), MODELS)  # compiles
    yield from against_older_version()
    yield from against_plain()
    yield from against_power_iteration()
    yield from growth("synthetic", MODELS, 100_000)
    for name, shape in EXTREMES.items():  # folkrank has apr's code, and fm has pitf's
        yield from growth(name, ("girptm", "bll_ac", "cf", "apr", "pitf"), 30_000, **shape)


def against_older_version() -> Iterator[Figure]:
    """Run only if `BENCH_OLDER_PYTHON` names a Python that has the first release."""
    older = os.environ.get("BENCH_OLDER_PYTHON")
    if older is None:
        return
    datasets = {name: str(lobsters().parent.parent / file) for name, file in HETREC.items()}
    for label, data in (datasets | {"synthetic": str(scaled(200_000))}).items():
        for name, target in (("bll_c", 1.5), ("bll_ac", 3)):
            before, now = (
                float(subprocess.check_output([python, "-P", "-c", TIMED, name, data]))
                for python in (older, sys.executable)
            )
            what = f"`{name}` against the first release, {label}"
            detail = f"{now * 1e6:.2f} against {before * 1e6:.2f} µs a post"
            yield Figure(what, before / now, at_least=target, detail=detail)


def against_plain() -> Iterator[Figure]:
    source = replay.read(lobsters())
    posts = list(islice(source, scaled(source.total)))
    source = source if SCALE == 1 else replay.read(posts)
    events = [(post.to_query(), post.tags) for post in posts]
    for name, plain, target, every in (
        ("girp", PlainGIRP(), 25, 1),
        ("girptm", PlainGIRPTM(), 25, 1),
        ("bll_ac", PlainBLLAC(), 25, 10),
        ("cf", PlainCF(), 20, 100),
    ):
        predicting = learning = 0.0
        for number, (x, tags) in enumerate(events):
            start = time.perf_counter()
            if number % every == 0:  # the slow references answer evenly spaced posts only
                plain.predict_one(x)
                predicting += (time.perf_counter() - start) * every
            start = time.perf_counter()
            plain.learn_one(x, tags)
            learning += time.perf_counter() - start
        slow = (predicting + learning) / len(posts)
        fast = min(stream.evaluate(source, [name])[name]["seconds"] for _ in range(3)) / len(posts)
        detail = f"{fast * 1e6:.1f} against {slow * 1e6:,.0f} µs a post"
        yield Figure(
            f"`{name}` against Plain, lobsters", slow / fast, at_least=target, detail=detail
        )


def against_power_iteration() -> Iterator[Figure]:
    """SciPy is timed with its matrix and its weights under a uniform preference ready."""
    for name, file in HETREC.items():
        learned, held_out = last_post_split(replay.read(lobsters().parent.parent / file))
        queries = [post.to_query() for post in held_out[: scaled(len(held_out))]]
        model, exact = models.create("folkrank"), BatchPageRank(differential=True)
        for post in learned:
            model.learn_one(post.to_query(), post.tags)
            exact.learn_one(post.to_query(), post.tags)
        fast, slow = (time_a_query(ask, queries) for ask in (model.predict_one, exact.tag_weights))
        detail = f"{fast * 1e6:,.0f} against {slow * 1e6:,.0f} µs a query"
        yield Figure(f"`folkrank` against SciPy, {name}", slow / fast, at_least=20, detail=detail)


def time_a_query(ask, queries) -> float:
    ask(queries[0])
    start = time.perf_counter()
    for x in queries:
        ask(x)
    return (time.perf_counter() - start) / len(queries)


def growth(what: str, specs, posts: int, **shape) -> Iterator[Figure]:
    few, many = scaled(posts), scaled(10 * posts)
    for spec in specs:
        (before, _), (after, size) = map(partial(cost_a_post, spec, **shape), (few, many))
        yield Figure(
            f"`{spec}`, {what}: cost a post at {many:,} posts against {few:,}",
            after / before,
            at_most=3,
            detail=f"{before * 1e6:.1f} to {after * 1e6:.1f} µs; {size / 1e6:,.0f} MB",
        )


class Stopwatch(stream.Observer):
    predicting = learning = 0

    def observe(self, step):
        for play in step.outputs.values():
            self.predicting += play.predict_nanoseconds[step.scored].sum()
            self.learning += play.learn_nanoseconds.sum()


def cost_a_post(spec: str, posts: int, **shape) -> tuple[float, int]:
    """Seconds to predict and learn a post, and the final state's bytes.

    Every post is learned. A random sample is predicted, unless predicting is cheap.
    """
    model, watch = models.create(spec), Stopwatch()
    sample = None if spec.startswith(("girp", "bll")) else QUERIES
    result = stream.evaluate(
        Synthetic(posts, **shape), {spec: model}, observers=[watch], sample=sample
    )
    nanoseconds = watch.predicting / result[spec]["scored"] + watch.learning / posts
    return nanoseconds / 1e9, model.state.nbytes
