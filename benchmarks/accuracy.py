"""The Kowald suite's time and memory, and the tables of docs/findings.md.

`python -m benchmarks.accuracy` prints those tables, and with `--update` puts them into the page.
"""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    ROOT,
    TAGSTREAM,
    Figure,
    lobsters,
    run_process,
    scaled,
    synthetic_file,
    update_page,
)
from tagstream import models, replay, stream
from tagstream.stream import experiments
from tagstream.stream.experiments import Significance, Table
from tagstream.stream.findings.table import Column, figure_column
from tagstream.stream.specs.suites import KOWALD, YIN

PAGE = ROOT / "docs" / "findings.md"
LARGE = {
    "Lobsters": "lobsters/posts.jsonl.gz",
    "Last.fm": "hetrec-lastfm-2k",
    "MovieLens": "hetrec-movielens-2k",
}
SMALL = {
    "ML small": "ml-latest-small",
    "Beer": "stackexchange-beer",
    "DS meta": "stackexchange-datascience-meta",
}

# In each pair, the paper found the first to be better.
KOWALD_CLAIMS = [
    ("mp_ur", "mp"),
    ("girptm", "mp_ur"),
    *(("bll_c", other) for other in ("mp_ur", "girptm", "cf", "folkrank", "pitf")),
    *(("3l", other) for other in ("mp_ur", "lda", "cf", "folkrank", "pitf")),
    *(("3lt_tag", other) for other in ("3l", "3lt_topic", "bll_c")),
    ("3lt_tag:topics=1000", "3lt_tag"),
    ("3lt_tag:topics=1000", "bll_c"),
]
YIN_CLAIMS = [
    ("window", "mp_u"),
    ("lz", "lz:kernel=uniform"),
    *(("tim:fill=false", other) for other in ("mp_u", "lz", "tim_user:fill=false", "tim:kappa=0")),
    *(("tim", other) for other in ("mp_u", "tim:kappa=0", "lhkm", "yxhd")),
    *(("tim:fallback=lhkm", other) for other in ("tim", "lhkm", "yxhd")),
    ("yxhd:prior=tim", "yxhd"),
]
HOLDS = {"better": "yes", "worse": "no", "unclear": "unclear", "too few users": "unclear"}


def measure() -> Iterator[Figure]:
    suite = ("--suite", "kowald", "--json")
    run_process(*TAGSTREAM, "run", synthetic_file(1_000), *suite)  # compiles
    run = run_process(*TAGSTREAM, "run", synthetic_file(scaled(400_000)), *suite)
    result = json.loads(run.output)
    seconds = {name: figures["seconds"] for name, figures in result["models"].items()}
    slowest = ", ".join(f"{n} {seconds[n]:.0f} s" for n in sorted(seconds, key=seconds.get)[:-4:-1])
    what = f"The Kowald suite on {result['posts']:,} synthetic posts"
    yield Figure(f"{what}: time", run.seconds / 60, " min", at_most=10, detail=slowest)
    yield Figure(f"{what}: memory", run.peak_bytes / 1e9, " GB", at_most=4)


@dataclass
class Found:
    """What was run on one dataset. The small ones get only the first."""

    online: stream.Result
    kowald: stream.Result | None = None
    yin: stream.Result | None = None
    tuning: experiments.Tuning | None = None
    similarity: Table | None = None


def examine(path: Path, in_depth: bool) -> Found:
    posts = replay.read(path)
    specs = sorted({*models.builtin_models(), *YIN.models})
    yin_claims = partial(Significance, metrics="f1_breakeven", pairs=YIN_CLAIMS)
    observers = [yin_claims(), experiments.DetectorScore()]
    found = Found(stream.evaluate(posts, specs, observers=observers))
    if in_depth:
        specs = [*KOWALD.models, "3lt_tag:topics=1000"]
        kowald_claims = Significance(pairs=KOWALD_CLAIMS)  # reported in place of the suite's tests
        found.kowald = experiments.run_suite("kowald", path, specs, observers=[kowald_claims])
        found.yin = experiments.run_suite("yin", posts, observers=[yin_claims()])
        found.tuning = experiments.tune(posts, ["tim", "bll_c"], metric="f1_breakeven")
        found.similarity = experiments.analyze(posts, "similarity")["similarity"]
    return found


def tables(everywhere: dict[str, Found]) -> dict[str, list[Table]]:
    """By the names of their places in the page."""
    large = {name: found for name, found in everywhere.items() if found.kowald}
    online = {name: found.online for name, found in everywhere.items()}
    kowald = {name: found.kowald for name, found in large.items()}
    yin = {name: found.yin for name, found in large.items()}
    whole = {name: online[name] for name in large}
    all_posts = {f"{name}, all": result for name, result in whole.items()}
    return {
        "online": [by_model("F1@5", online, "f1@5"), by_model("MRR@10", online, "mrr@10")],
        "kowald": [
            experiments.tables(replace(result, data=name, caveats=[]))["results"]
            for name, result in kowald.items()
        ],
        "kowald-claims": [claims("Differences in F1@5 under last-post", kowald)],
        "similarity": [by_dataset("Mean cosine to the last post", large, similarity)],
        "yin": [by_model("Break-even F1", yin | all_posts, "f1_breakeven")],
        "yin-claims": [
            claims("Differences in break-even F1 over the last 30 days", yin),
            claims("Differences in break-even F1 over all posts", whole),
        ],
        "detector": [by_dataset("The session detector on known users", large, detector)],
        "tuning": [by_dataset("Break-even F1 on the last 20% of the posts", large, tuning)],
    }


def by_model(title: str, results: dict[str, stream.Result], metric: str) -> Table:
    names = next(iter(results.values())).models
    scored = (
        f"{result[next(iter(names))]['scored']:,} ({data})" for data, result in results.items()
    )
    return Table(
        title,
        [Column("Model"), *(figure_column(data, best=max) for data in results)],
        [[name, *(result.metric(name, metric) for result in results.values())] for name in names],
        [f"Posts scored: {', '.join(scored)}."],
    )


def claims(title: str, results: dict[str, stream.Result]) -> Table:
    columns = [result.extras["significance"]["comparisons"] for result in results.values()]
    rows = [
        [
            f"{row[0]['model']} beats {row[0]['against']}",
            *(f"{HOLDS.get(c['verdict'], 'no')}, {c['difference']:+.4f}" for c in row),
        ]
        for row in zip(*columns, strict=True)
    ]
    return Table(title, list(map(Column, ["The paper found", *results])), rows)


def by_dataset(title: str, everywhere: dict[str, Found], read: Callable[[Found], list]) -> Table:
    """`read` gives a dataset's rows as dicts."""
    rows = [{"Data": data} | row for data, found in everywhere.items() for row in read(found)]
    columns = [Column(k) if isinstance(v, str) else figure_column(k) for k, v in rows[0].items()]
    return Table(title, columns, [list(row.values()) for row in rows])


def similarity(found: Found) -> list[dict]:
    rows = []
    for series in found.similarity.header[2:]:
        values = [record[series] for record in found.similarity.records()]
        near, far = values[0], float(np.mean(values[50:]))
        rows.append({"Of": series, "Lag 1": near, "Lags 51 to 100": far, "Share kept": far / near})
    return rows


def detector(found: Found) -> list[dict]:
    known = found.online.extras["session_detector"]["known_users"]
    return [
        {k.replace("_", " ").capitalize(): known[k] for k in ("precision", "recall", "base_rate")}
    ]


def tuning(found: Found) -> list[dict]:
    later = found.tuning.later
    return [
        {
            "Chosen on the first 80%": c["model"],
            "Verdict": c["verdict"],
            "Chosen": later.metric(c["model"], c["metric"]),
            "Defaults": later.metric(c["against"], c["metric"]),
        }
        for c in later.extras["significance"]["comparisons"]
    ]


def publish(everywhere: dict[str, Found], update: bool) -> None:
    for name, found in tables(everywhere).items():
        print(text := "\n".join(table.markdown() for table in found), end="\n\n")
        if update:
            update_page(PAGE, name, text)


if __name__ == "__main__":
    folder = lobsters().parent.parent
    datasets = (LARGE | SMALL).items()
    publish({n: examine(folder / path, n in LARGE) for n, path in datasets}, "--update" in sys.argv)
