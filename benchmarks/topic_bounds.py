"""What the bounds of the topic and title models change."""

from collections.abc import Iterator

from benchmarks.harness import Figure, scaled
from benchmarks.topic_models import FILES, posts_of
from tagstream import models, replay, stream
from tests.support.held_out import HETREC, Comparison, compare, last_post_split
from tests.support.plain_titles import PlainYXHD
from tests.support.plain_topics import lda_as_learned, lda_in_batch

ALL = 2**31 - 1
UNBOUNDED = {
    "3l": f"history={ALL}",
    "3lt_topic": f"history={ALL}",
    "3lt_tag": f"history={ALL}",
    "lhkm": f"reach={ALL}",
    "yxhd": f"history={ALL},reach={ALL}",
}
SAMPLE = 20_000


def measure() -> Iterator[Figure]:
    yield from against_unbounded()
    yield against_nearest_users()
    yield from against_batch_lda()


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
