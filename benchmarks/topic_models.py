"""The topic and title models: speed, cost as history grows, and what their bounds change."""

import time
from collections.abc import Iterator
from itertools import islice

from benchmarks.harness import Figure, lobsters, scaled
from benchmarks.paper_models import EXTREMES, growth
from tagstream import models, replay, stream
from tagstream.models.topic_model import TopicModel
from tagstream.replay import Synthetic
from tests.support.held_out import HETREC, Comparison, compare, last_post_split
from tests.support.plain_titles import PlainYXHD
from tests.support.plain_topics import PlainThreeLayers, lda_as_learned, lda_in_batch

MODELS = ("lda", "3l", "3lt_topic", "3lt_tag", "lhkm", "yxhd")
FILES = {"lobsters": "lobsters/posts.jsonl.gz", **HETREC}
ALL = 2**31 - 1
UNBOUNDED = {
    "3l": f"history={ALL}",
    "3lt_topic": f"history={ALL}",
    "3lt_tag": f"history={ALL}",
    "lhkm": f"reach={ALL}",
    "yxhd": f"history={ALL},reach={ALL}",
}
SAMPLE = 20_000
PLAIN_EVERY = 20  # Plain answers evenly spaced posts only


def measure() -> Iterator[Figure]:
    stream.evaluate(Synthetic(100), MODELS)  # compiles
    yield against_plain()
    yield from growth("synthetic", MODELS, 100_000)
    for name, shape in (EXTREMES | {"long titles": {"words": 150}}).items():
        yield from growth(name, ("lda", "3lt_tag", "lhkm", "yxhd"), 10_000, **shape)
    yield from against_unbounded()
    yield against_nearest_users()
    yield from against_batch_lda()


def posts_of(name: str) -> list:
    source = replay.read(lobsters().parent.parent / FILES[name])
    return list(islice(source, scaled(source.total)))


def against_plain() -> Figure:
    """Both are given the topics that the online LDA finds for a post once it has learned it."""
    topics, posts = TopicModel(), []
    for post in posts_of("lobsters"):
        topics.learn_one(post.to_query(), post.tags)
        found = topics.transform_one(post.to_query())
        posts.append(post._replace(topics=tuple(sorted(found.items()))))
    plain, slow = PlainThreeLayers("tags"), 0.0
    for number, post in enumerate(posts):
        x, start = post.to_query(), time.perf_counter()
        if number % PLAIN_EVERY == 0:
            plain.predict_one(x)
        predicted = time.perf_counter()
        plain.learn_one(x, post.tags)
        slow += (predicted - start) * PLAIN_EVERY + time.perf_counter() - predicted
    source = replay.read(posts)
    fast = min(stream.evaluate(source, ["3lt_tag"])["3lt_tag"]["seconds"] for _ in range(3))
    detail = f"{fast / len(posts) * 1e6:.1f} against {slow / len(posts) * 1e6:,.0f} µs a post"
    what = "`3lt_tag` against Plain on the same topics, lobsters"
    return Figure(what, slow / fast, at_least=20, detail=detail)


def against_unbounded() -> Iterator[Figure]:
    for name in FILES:
        source = replay.read(posts_of(name))
        for model, lifted in UNBOUNDED.items():
            both = {"bounded": models.create(model), "exact": models.create(f"{model}:{lifted}")}
            result = stream.evaluate(source, both, sample=scaled(SAMPLE))
            f1s = (result[key]["f1@5"] for key in both)
            yield difference(f"`{model}` against no bounds, {name}", *f1s)


def against_nearest_users() -> Figure:
    learned, held_out = last_post_split(posts_of("lobsters"))
    found = compare(models.create("yxhd"), PlainYXHD(), learned, held_out[::5])
    return compared("`yxhd` against Plain with the exactly nearest users, lobsters", found)


def against_batch_lda() -> Iterator[Figure]:
    for name in HETREC:
        learned, held_out = last_post_split(posts_of(name))
        for topics in (100, 1_000):
            spec = f"lda:topics={topics}"
            model = models.create(spec)
            stream.evaluate(learned, [model], sample=1)
            found = compare(model, lda_as_learned(model), [], held_out)
            yield compared(f"`{spec}` against scoring every tag, {name}", found)
            found = compare(model, lda_in_batch(learned, topics, sweeps=100), [], held_out)
            yield compared(f"`{spec}` against 100 sweeps in batch, {name}", found)


def compared(what: str, found: Comparison) -> Figure:
    note = f"; {found.overlap:.1%} of the first five tags are the same"
    return difference(what, found.f1, found.batch_f1, note)


def difference(what: str, ours: float, exact: float, note: str = "") -> Figure:
    return Figure(f"{what}: F1@5", ours - exact, "", detail=f"{ours:.4f} against {exact:.4f}{note}")
