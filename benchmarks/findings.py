"""`python -m benchmarks.findings` runs findings.toml, and prints the tables of docs/findings.md.

With `--update` it puts them into the page. Finished cells are kept in build/findings.
"""

import logging
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks.harness import ROOT, fill_in
from tagstream.stream.experiments import StudyResult, Table, analyze, study
from tagstream.stream.findings.table import Column, figure_column

STUDY = Path(__file__).with_suffix(".toml")
LARGE = ("Lobsters", "Last.fm", "MovieLens")
SMALL = ("ML small", "Beer", "DS meta")
TEXT = ("Lobsters", "Shadertoy", "Beer", "DS meta")
HOLDS = {"better": "yes", "worse": "no", "same": "no"}


def tables(found: StudyResult) -> dict[str, list[Table]]:
    """By the names of their places in the page."""
    online, whole = found.only(*LARGE, *SMALL), found.only(*LARGE)
    kowald, yin, tuning = (
        found.only(*(f"{name}, {part}" for name in LARGE))
        for part in ("last-post", "30 days", "last 20%")
    )

    def some(part: StudyResult, *names: str) -> list[Table]:
        return [part.tables()[name] for name in names]

    return {
        "online": some(without_marks(online), "f1@5", "mrr@10"),
        "rivals": some(without_marks(found.only(*(f"{name}, text" for name in TEXT))), "f1@5"),
        "kowald": some(without_marks(kowald), "f1@5", "f1@5_20", "mrr@10", "map@10"),
        "kowald-claims": [
            claims("Differences in F1@5 under last-post", kowald, "f1@5"),
            claims("The same for users with 20 posts", kowald, "f1@5", "regulars"),
        ],
        "similarity": [similarity(whole)],
        "yin": some(without_marks(yin), "f1_breakeven")
        + some(without_marks(whole), "f1_breakeven"),
        "yin-claims": [
            claims("Differences in break-even F1 over the last 30 days", yin, "f1_breakeven"),
            claims("Differences in break-even F1 over all posts", whole, "f1_breakeven"),
        ],
        "detector": some(whole, "sessions"),
        "tuning": some(tuning, "f1_breakeven", "tuned"),
    }


def without_marks(part: StudyResult) -> StudyResult:
    """The tables of claims give each test in full."""
    means = [row | {"mark": ""} for row in part.content["means"]]
    datasets = [dataset | {"marks": ""} for dataset in part.content["datasets"]]
    return StudyResult(part.content | {"means": means, "datasets": datasets})


def claims(title: str, part: StudyResult, metric: str, users: str = "all") -> Table:
    rows = defaultdict(list)
    for test in part.content["comparisons"]:
        if (test["metric"], test["users"]) == (metric, users):
            difference = "" if test["difference"] is None else f", {test['difference']:+.4f}"
            claim = f"{test['model']} beats {test['against']}"
            rows[claim].append(HOLDS.get(test["verdict"], "unclear") + difference)
    header = ["The paper found", *(dataset["name"] for dataset in part.content["datasets"])]
    return Table(title, list(map(Column, header)), [[claim, *row] for claim, row in rows.items()])


def similarity(part: StudyResult) -> Table:
    """It describes the data and scores no model, so it is no cell of the study."""
    rows = []
    for name, file in {cell["dataset"]: cell["spec"]["file"] for cell in part.cells}.items():
        table = analyze(file, "similarity")["similarity"]
        for series in table.header[2:]:
            values = [record[series] for record in table.records()]
            near, far = values[0], fmean(values[len(values) // 2 :])
            rows.append([name, series, near, far, far / near])
    figures = map(figure_column, ["Lag 1", "Lags 51 to 100", "Share kept"])
    return Table("Mean cosine to the last post", [Column("Data"), Column("Of"), *figures], rows)


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    result = study(STUDY, output=ROOT / "build" / "findings")
    if result.failures:
        sys.exit("\n".join(result.failures))
    for place, found in tables(result).items():
        print(text := "\n".join(table.markdown() for table in found), end="\n\n")
        if "--update" in sys.argv:
            fill_in(ROOT / "docs" / "findings.md", place, text)
