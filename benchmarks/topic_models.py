"""The topic and title models: their speed, and their cost as history grows."""

import time
from collections.abc import Iterator
from itertools import islice

from benchmarks.harness import Figure, lobsters, scaled
from benchmarks.paper_models import EXTREMES, growth
from tagstream import replay, stream
from tagstream.models.topic_model import TopicModel
from tagstream.replay import Synthetic
from tests.support.held_out import HETREC
from tests.support.plain_topics import PlainThreeLayers

MODELS = ("lda", "3l", "3lt_topic", "3lt_tag", "lhkm", "yxhd")
FILES = {"lobsters": "lobsters/posts.jsonl.gz", **HETREC}
PLAIN_EVERY = 20  # Plain answers evenly spaced posts only


def measure() -> Iterator[Figure]:
    stream.evaluate(Synthetic(100), MODELS)  # compiles
    yield against_plain()
    yield from growth("synthetic", MODELS, 100_000)
    for name, shape in (EXTREMES | {"long titles": {"words": 150}}).items():
        yield from growth(name, ("lda", "3lt_tag", "lhkm", "yxhd"), 10_000, **shape)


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
