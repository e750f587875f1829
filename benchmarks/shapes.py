"""Every model's cost a post on awkward streams, against an ordinary one of the same length."""

from collections.abc import Iterator

from benchmarks.core import call
from benchmarks.harness import Figure, best_time, scaled
from tagstream import models, replay, stream
from tagstream.posts.durations import DAY
from tests.support.shapes import TIED, wide_posts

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
    yield from growth_with_ties()
    yield from wide()


def growth_with_ties() -> Iterator[Figure]:
    """`3l` and `lda` are still climbing to their bounds at these sizes, so they have no target."""
    few, many = scaled(4_000), scaled(40_000)
    sources = {label: [replay.read(make(n)) for n in (few, many)] for label, make in TIED.items()}
    for name in models.builtin_models():
        times = {label: [seconds(posts, name) for posts in pair] for label, pair in sources.items()}
        ratios = {label: after / before for label, (before, after) in times.items()}
        yield Figure(
            f"`{name}`, tied tags: time for {many:,} posts against {few:,}",
            max(ratios.values()),
            at_most=None if name.startswith(("3l", "lda")) else 15,
            detail="; ".join(f"{label} {ratio:.3g}×" for label, ratio in ratios.items()),
        )


def wide() -> Iterator[Figure]:
    posts = wide_posts(scaled(100))
    for name in models.builtin_models():
        model = models.create(name)
        spent = stream.evaluate(posts, {name: model})[name]["seconds"] / len(posts)
        size = model.state.nbytes / len(posts) / 1e3
        what = f"`{name}`: memory for a post of 1,000 new tags"
        yield Figure(what, size, " kB", at_most=1_000, detail=f"{spent * 1e3:.2g} ms a post")


def seconds(source, name):
    """The least of up to five runs, as many as fit in a second."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        times.append(stream.evaluate(source, name)[name]["seconds"])
    return min(times)


def cost(name, shape):
    result = stream.evaluate(replay.Synthetic(scaled(50_000), seed=23, **shape), name)
    return result[name]["seconds"] / result.posts
