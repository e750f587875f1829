"""What the bounds of the streaming models cost in accuracy, against exact batch methods."""

from collections.abc import Iterator

from benchmarks.harness import Figure, lobsters, scaled
from tagstream import models, replay
from tests.support.held_out import HETREC, compare, last_post_split
from tests.support.plain_factors import BatchFactors
from tests.support.plain_graph import BatchPageRank
from tests.support.plain_paper import PlainBLLAC, PlainCF


def measure() -> Iterator[Figure]:
    for dataset, file in HETREC.items():
        posts = list(replay.read(lobsters().parent.parent / file))
        split = last_post_split(posts[: scaled(len(posts))])
        for name, exact, bound in (
            ("bll_ac", PlainBLLAC(), 0.0005),
            ("cf", PlainCF(), 0.01),
            ("apr", BatchPageRank(differential=False), 0.01),
            ("folkrank", BatchPageRank(differential=True), 0.01),
        ):
            found = compare(models.create(name), exact, *split)
            what = f"`{name}`, {dataset}: distance from the exact F1@5"
            yield Figure(what, abs(found.f1 - found.batch_f1), "", None, bound, detail(found))
        for name in ("pitf", "fm"):
            batch = BatchFactors(pairwise=name == "pitf")
            found = compare(models.create(name), batch, *split)
            yield Figure(
                f"`{name}`, {dataset}: share of the F1@5 of batch training",
                100 * found.f1 / found.batch_f1,
                "%",
                at_least=90,
                detail=f"{detail(found)}; {len(batch.losses)} passes",
            )


def detail(found) -> str:
    return f"{found.f1:.4f} against {found.batch_f1:.4f}; {found.overlap:.1%} of the same top 5"
