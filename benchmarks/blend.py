"""`blend`'s accuracy and cost, and what each group of its signals is worth.

`python -m benchmarks.blend` prints the table of docs/blend.md that leaves out each group.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial

from benchmarks.harness import Figure, best_time, lobsters, scaled
from benchmarks.paper_models import TIMED
from benchmarks.rivals import ENCODER
from tagstream import replay, stream
from tagstream.models.blend import Blend
from tagstream.models.blend.signals import GROUPS
from tagstream.models.encoding.encoder import load_encoder, text_of
from tagstream.posts.source import Arrivals
from tests.support.plain import PlainBLLC

DATASETS = {
    "Lobsters": "lobsters/posts.jsonl.gz",
    "Shadertoy": "shadertoy/posts.jsonl.gz",
    "Beer": "stackexchange-beer",
    "Last.fm": "hetrec-lastfm-2k",
    "MovieLens": "hetrec-movielens-2k",
    "ML small": "ml-latest-small",
}
TARGETS = {
    "Lobsters": 0.396,
    "Shadertoy": 0.35,
    "Beer": 0.305,
    "Last.fm": 0.277,
    "MovieLens": 0.211,
}
ENCODER_TARGETS = {"Lobsters": 0.412, "Shadertoy": 0.363, "Beer": 0.345}
ENCODER_GROUPS = ("meaning", "paraphrases")


def measure() -> Iterator[Figure]:
    datasets = read_datasets()
    for label, encoder, targets in (("", None, TARGETS), (", encoder", ENCODER, ENCODER_TARGETS)):
        for name, target in targets.items():
            f1 = score(datasets[name], Blend(encoder=encoder))["f1@5"]
            what = f"`blend`'s F1@5 on {name}{label}"
            yield Figure(what, f1, "", at_least=target, detail=f"{f1:.4f}")

    posts = datasets["Lobsters"]
    ours, plain = cost(posts, Blend()), cost(posts, PlainBLLC())
    what = "`blend` predicting and learning on Lobsters, against Plain `bll_c`"
    yield Figure(what, plain / ours, at_least=3, detail=both(ours, plain))
    yield from against_older_version()
    yield from encoder_costs(posts)

    lone = list(replay.Synthetic(scaled(101_000), seed=5, users=1))
    early, late = (cost_after(lone, scaled(history)) for history in (1_000, 100_000))
    what = "`blend`'s cost a post after 100,000 posts of one user, against after 1,000"
    yield Figure(what, late / early, at_most=3, detail=both(late, early))
    for label, encoder in (("", None), (", cached vectors", ENCODER)):
        early, late = (cost_after(posts, scaled(n), encoder) for n in (10_000, 79_000))
        what = f"`blend`'s cost a post after 79,000 Lobsters posts, against after 10,000{label}"
        yield Figure(what, late / early, at_most=2, detail=both(late, early))


def against_older_version() -> Iterator[Figure]:
    """Run only if `BENCH_OLDER_PYTHON` names a Python that has the first release."""
    if older := os.environ.get("BENCH_OLDER_PYTHON"):
        for name in ("Lobsters", "MovieLens"):
            data = lobsters().parent.parent / DATASETS[name]
            before, now = (
                float(subprocess.check_output([python, "-P", "-c", TIMED, "blend", data]))
                for python in (older, sys.executable)
            )
            what = f"`blend`'s cost a title-only post against the first release's, {name}"
            yield Figure(what, now / before, at_most=1.5, detail=both(now, before))


def encoder_costs(posts) -> Iterator[Figure]:
    """These are of whole runs. The accuracy runs have filled the cache."""
    some, encode = posts[: scaled(10_000)], load_encoder(ENCODER).encode
    alone = best_time(lambda: [encode(text_of(post.to_query())) for post in some]) / len(some)
    ours = best_time(lambda: score(some, Blend(encoder=ENCODER, cache=False))) / len(some)
    what = "`blend`'s cost a post with the encoder, against the encoder alone"
    yield Figure(what, ours / alone, at_most=1.3, detail=both(ours, alone))
    cached, plain = (
        best_time(lambda make=make: score(posts, make())) / len(posts)
        for make in (partial(Blend, encoder=ENCODER), Blend)
    )
    what = "`blend`'s cost a post with cached vectors, against plain `blend`"
    yield Figure(what, cached / plain, at_most=5, detail=both(cached, plain))


def read_datasets():
    folder = lobsters().parent.parent
    whole = {name: list(replay.read(folder / file)) for name, file in DATASETS.items()}
    return {name: posts[: scaled(len(posts))] for name, posts in whole.items()}


def score(posts, model):
    return stream.evaluate(Arrivals(posts), {"model": model})["model"]


def cost(posts, model):
    return score(posts, model)["seconds"] / len(posts)


def cost_after(posts, history, encoder=None):
    model = Blend(encoder=encoder)
    score(posts[:history], model)
    return cost(posts[history : history + scaled(1_000)], model)


def both(first, second):
    return f"{first * 1e6:.3g} and {second * 1e6:.3g} µs a post"


def print_worth(datasets, groups, encoder=None) -> None:
    def f1s(**parameters):
        return [score(p, Blend(encoder=encoder, **parameters))["f1@5"] for p in datasets.values()]

    full = f1s()
    print("\n| Left out |", " | ".join(datasets), "|\n|---" + "|---:" * len(datasets) + "|")
    print("| Nothing (F1@5) |", " | ".join(f"{f1:.4f}" for f1 in full), "|")
    changes = {"Nothing, another seed": {"seed": 1}} | {f"`{g}`": {"without": g} for g in groups}
    for label, parameters in changes.items():
        pairs = zip(f1s(**parameters), full, strict=True)
        print(
            f"| {label} |", " | ".join(f"{f1 - whole:+.4f}" for f1, whole in pairs), "|", flush=True
        )


if __name__ == "__main__":
    everything = read_datasets()
    own_groups = [group for group in GROUPS if group not in (*ENCODER_GROUPS, "adviser")]
    print_worth(everything, [*own_groups, "following+preceding+own_following"])
    print_worth({name: everything[name] for name in ENCODER_TARGETS}, ENCODER_GROUPS, ENCODER)
