"""Every model's cost a post on awkward streams, against an ordinary one of the same length."""

from collections.abc import Iterator

from benchmarks.core import call
from benchmarks.harness import Figure, best_time, scaled
from tagstream import models, replay, stream
from tagstream.posts.durations import DAY

SHAPES = {
    "one user": {"users": 1},
    "one resource": {"resources": 1, "shared": 1},
    "a million tags": {"tags": 1_000_000},
    "monthly ties": {"resolution": 30 * DAY},
    "long titles": {"words": 150},
}


def measure() -> Iterator[Figure]:
    pairs = [(post.to_query(), post.tags) for post in replay.Synthetic(scaled(5_000), seed=23)]
    for name in models.builtin_models():
        usual = cost(name, {})
        ratios = {label: cost(name, shape) / usual for label, shape in SHAPES.items()}
        worst = max(ratios, key=ratios.get)
        called = best_time(lambda name=name: call(models.create(name), pairs), 2) / len(pairs)
        detail = f"usually {usual * 1e6:.3g} µs a post, or {called * 1e6:.3g} µs by single calls"
        yield Figure(f"`{name}` at its worst: {worst}", ratios[worst], detail=detail)


def cost(name, shape):
    result = stream.evaluate(replay.Synthetic(scaled(50_000), seed=23, **shape), name)
    return result[name]["seconds"] / result.posts
