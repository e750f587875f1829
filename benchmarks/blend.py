"""`blend`'s accuracy and cost, and what each group of its signals is worth.

`python -m benchmarks.blend` prints the table of docs/blend.md that leaves out each group.
"""

from collections.abc import Iterator

from benchmarks.harness import Figure, lobsters, scaled
from tagstream import replay, stream
from tagstream.models.blend import Blend
from tagstream.models.blend.signals import GROUPS
from tagstream.posts.source import Arrivals
from tests.support.plain import PlainBLLC

TARGETS = {
    "lobsters/posts.jsonl.gz": 0.385,
    "hetrec-lastfm-2k": 0.274,
    "hetrec-movielens-2k": 0.215,
}


def measure() -> Iterator[Figure]:
    datasets = read_datasets()
    for name, posts in datasets.items():
        f1 = score(posts, Blend())["f1@5"]
        what = f"`blend`'s F1@5 on {name.partition('/')[0]}"
        yield Figure(what, f1, "", at_least=TARGETS[name], detail=f"{f1:.4f}")

    posts = datasets["lobsters/posts.jsonl.gz"]
    ours, plain = cost(posts, Blend()), cost(posts, PlainBLLC())
    what = "`blend` predicting and learning on lobsters, against Plain `bll_c`"
    yield Figure(what, plain / ours, at_least=3, detail=both(ours, plain))

    lone = list(replay.Synthetic(scaled(101_000), seed=5, users=1))
    early, late = (cost_after(lone, scaled(history)) for history in (1_000, 100_000))
    what = "`blend`'s cost a post after 100,000 posts of one user, against after 1,000"
    yield Figure(what, late / early, at_most=3, detail=both(late, early))


def read_datasets(*more):
    folder = lobsters().parent.parent
    whole = {name: list(replay.read(folder / name)) for name in (*TARGETS, *more)}
    return {name: posts[: scaled(len(posts))] for name, posts in whole.items()}


def score(posts, model):
    return stream.evaluate(Arrivals(posts), {"model": model})["model"]


def cost(posts, model):
    return score(posts, model)["seconds"] / len(posts)


def cost_after(posts, history):
    model = Blend()
    score(posts[:history], model)
    return cost(posts[history : history + scaled(1_000)], model)


def both(first, second):
    return f"{first * 1e6:.3g} and {second * 1e6:.3g} µs a post"


def print_worth() -> None:
    datasets = read_datasets("ml-latest-small", "stackexchange-beer").values()
    full = [score(posts, Blend())["f1@5"] for posts in datasets]
    print(
        "| Left out | Lobsters | Last.fm | MovieLens | ML small | Beer |\n|---" + "|---:" * 5 + "|"
    )
    for group in (*GROUPS, "following+preceding+own_following"):
        found = [score(posts, Blend(without=group))["f1@5"] for posts in datasets]
        changes = (f"{f1 - whole:+.4f}" for f1, whole in zip(found, full, strict=True))
        print(f"| `{group}` |", " | ".join(changes), "|", flush=True)


if __name__ == "__main__":
    print_worth()
