"""A result as tables, and its comparisons in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

from tagstream.posts.durations import format_duration
from tagstream.stream.findings.splits import REGULARS
from tagstream.stream.findings.staleness import staleness_table
from tagstream.stream.findings.statistics import LEAST_USERS
from tagstream.stream.findings.table import Column, Table, count_column, figure_column
from tagstream.stream.result import Result
from tagstream.stream.specs.suites import SUITES

SHOWN = ("f1@5", "mrr@10", "map@10", "ndcg@10", "coverage")

_TITLES = {
    "f1": "F1",
    "mrr": "MRR",
    "map": "MAP",
    "ndcg": "nDCG",
    "first_hit_mrr": "First-hit MRR",
    "f1_breakeven": "Break-even F1",
}
_TESTS = {
    "wilcoxon": "Wilcoxon",
    "paired_t": "Paired t",
    "rank_sum": "Rank-sum",
    "two_sample_t": "Two-sample t",
}


def tables(result: Result) -> dict[str, Table]:
    """`results`, and where the run has them `splits`, `sessions`, `staleness`, `intervals`,
    `tests` and `differences`."""
    metrics = result.settings.get("metrics", SHOWN)
    splits = dict(result.extras.get("splits", {}))
    regulars = splits.pop(REGULARS.name, {}).get(REGULARS.groups[-1])
    found = {"results": _results(result, metrics, regulars)}
    if splits:
        found["splits"] = _splits(splits, list(result.models), metrics[0])
    if detector := result.extras.get("session_detector"):
        found["sessions"] = _sessions(detector)
    if staleness := result.extras.get("staleness"):
        found["staleness"] = staleness_table(staleness, metric_title)
    if significance := result.extras.get("significance"):
        if result.settings.get("intervals") or not significance["comparisons"]:
            found["intervals"] = _intervals(significance)
        if significance["comparisons"]:
            found |= {"tests": _tests(significance), "differences": differences(significance)}
    return found


def metric_title(metric: str) -> str:
    kind, at, k = metric.partition("@")
    return _TITLES.get(kind, kind.title()) + at + k


def data_title(name: str, synthetic: bool) -> str:
    return f"{name} (synthetic)" if synthetic and "synthetic" not in name else name


def headline(result: Result) -> str:
    scored = max(figures["scored"] for figures in result.models.values())
    counts = [f"{result.posts:,} posts", f"{scored:,} scored"]
    if (span := result.settings.get("score_last")) is not None:
        counts[-1] += f" in the last {span if isinstance(span, str) else format_duration(span)}"
    counts += [f"{result.late:,} late and scored apart"] * bool(result.late)
    counts += [f"{result.rejected:,} rejected"] * bool(result.rejected)
    ending = ", cut short" if result.error else ", until interrupted" * result.interrupted
    return f"{data_title(result.data, result.synthetic)}: {', '.join(counts)}{ending}"


def in_words(comparison: Mapping[str, Any]) -> str:
    """The verdict of a comparison, as a sentence."""
    model, against, verdict = comparison["model"], comparison["against"], comparison["verdict"]
    measure = metric_title(comparison["metric"])
    if verdict == "same":
        return f"{model} and {against} have the same {measure} for every user."
    if verdict == "too few users":
        return (
            f"There is too little to tell {model} from {against}: "
            f"fewer than {LEAST_USERS} users differ in {measure}."
        )
    if verdict == "unclear":
        sentence = f"The difference in {measure} between {model} and {against} may be chance."
    else:
        change = (
            f"{abs(comparison['difference']):.4f} {'higher' if verdict == 'better' else 'lower'}"
        )
        sentence = (
            f"{model} is {verdict} than {against}: "
            f"its {measure} is {change}, which is unlikely to be chance."
        )
    if (by_user := comparison["verdict_by_user"]) not in (verdict, "unclear"):
        sentence += f" If users count equally, however much they post, {model} is {by_user}."
    return sentence


def differences(significance: Mapping[str, Any], title: str = "Differences") -> Table:
    comparisons = significance["comparisons"]
    return Table(
        f"{title}, {_bootstrap(significance)}",
        [
            *map(Column, ["Model", "Against", "Measure", "Verdict"]),
            *(Column(title, "{:+.4f}".format) for title in ("Difference", "Low", "High")),
        ],
        [[*_pair(c), c["verdict"], c["difference"], c["low"], c["high"]] for c in comparisons],
        [in_words(c) for c in comparisons if c["metric"] == comparisons[0]["metric"]],
    )


def _results(result: Result, metrics: Sequence[str], regulars: Mapping[str, Any] | None) -> Table:
    columns = [Column("Model"), *(figure_column(metric_title(m), True) for m in metrics)]
    rows = {name: [name, *map(figures.get, metrics)] for name, figures in result.models.items()}
    notes = [*result.caveats, *[f"The run was cut short: {result.error}"] * bool(result.error)]
    if regulars:
        columns += [figure_column(f"{metric_title(metric)} 20+", True) for metric in metrics]
        for name, row in rows.items():
            row += map(regulars["models"][name].get, metrics)
        notes.insert(
            0, f"20+ is the {regulars['scored']:,} scored posts that are a user's 20th or later."
        )
    if suite := SUITES.get(result.settings.get("suite", "")):
        columns.insert(1, Column("In the paper"))
        for name, row in rows.items():
            row.insert(1, suite.models.get(name, ""))
    else:
        columns.append(Column("Time a post", format_duration))
        for name, row in rows.items():
            row.append(result[name]["seconds"] / max(result.posts, 1))
    if any(figures.get("errors") for figures in result.models.values()):
        columns.append(count_column("Errors"))
        for name, row in rows.items():
            row.append(result[name]["errors"])
    return Table(headline(result), columns, list(rows.values()), notes)


def _splits(splits: Mapping[str, Any], models: Sequence[str], metric: str) -> Table:
    return Table(
        f"{metric_title(metric)} by kind of post",
        [Column("Split"), Column("Group"), count_column("Posts"), *map(figure_column, models)],
        [
            [split, group, found["scored"], *(found["models"][m].get(metric) for m in models)]
            for split, groups in splits.items()
            for group, found in groups.items()
        ],
    )


def _sessions(detector: Mapping[str, Any]) -> Table:
    return Table(
        "The session detector",
        [
            Column("Posts of"),
            *map(count_column, ["Posts", "Began a session", "Called"]),
            *map(figure_column, ["Precision", "Recall", "Base rate"]),
        ],
        [[whose.replace("_", " "), *figures.values()] for whose, figures in detector.items()],
    )


def _intervals(significance: Mapping[str, Any]) -> Table:
    return Table(
        f"Means, {_bootstrap(significance)}",
        [Column("Model"), Column("Measure"), *map(figure_column, ["Mean", "Low", "High"])],
        [
            [name, metric_title(metric), found["mean"], found["low"], found["high"]]
            for name, intervals in significance["intervals"].items()
            for metric, found in intervals.items()
        ],
    )


def _tests(significance: Mapping[str, Any]) -> Table:
    return Table(
        "Users served better and worse, and the p-values of tests on each user's mean",
        [
            *map(Column, ["Model", "Against", "Measure"]),
            *map(count_column, ["Better", "Worse"]),
            *(Column(title, "{:.2g}".format) for title in _TESTS.values()),
        ],
        [
            [*_pair(c), c["users_better"], c["users_worse"], *map(c["p"].get, _TESTS)]
            for c in significance["comparisons"]
        ],
    )


def _pair(comparison: Mapping[str, Any]) -> list[str]:
    return [comparison["model"], comparison["against"], metric_title(comparison["metric"])]


def _bootstrap(significance: Mapping[str, Any]) -> str:
    return (
        f"with {significance['confidence'] * 100:g}% intervals "
        f"from a bootstrap over {significance['users']:,} users"
    )
