"""A result as tables, and its comparisons in plain words."""

from collections.abc import Mapping, Sequence
from typing import Any

from tagstream.posts.durations import format_duration
from tagstream.stream.findings import tag_tables
from tagstream.stream.findings.splits import REGULARS
from tagstream.stream.findings.staleness import staleness_table
from tagstream.stream.findings.statistics import LEAST_USERS
from tagstream.stream.findings.table import Column, Table, count_column, figure_column
from tagstream.stream.findings.titles import data_title, metric_title
from tagstream.stream.result import NO_NEW_POSTS, Result
from tagstream.stream.specs.suites import SUITES

SHOWN = ("f1@5", "mrr@10", "map@10", "ndcg@10", "coverage")

_NO_TEXT = "The posts have no text, so the marked rows say nothing about content models."
_TESTS = {
    "wilcoxon": "Wilcoxon",
    "paired_t": "Paired t",
    "rank_sum": "Rank-sum",
    "two_sample_t": "Two-sample t",
}


def tables(result: Result) -> dict[str, Table]:
    """`results`, and those of the splits, tests and the rest that the run was asked for."""
    metrics = result.settings.get("metrics", SHOWN)
    splits = dict(result.extras.get("splits", {}))
    regulars = splits.pop(REGULARS.name, {}).get(REGULARS.groups[-1])
    found = {"results": _results(result, metrics, regulars)}
    if splits:
        found["splits"] = _splits(splits, metrics[0])
    if detector := result.extras.get("session_detector"):
        found["sessions"] = _sessions(detector)
    if staleness := result.extras.get("staleness"):
        found["staleness"] = staleness_table(staleness)
    if significance := result.extras.get("significance"):
        if result.settings.get("intervals") or not significance["comparisons"]:
            found["intervals"] = _intervals(significance)
        if significance["comparisons"]:
            found |= {"tests": _tests(significance), "differences": differences(significance)}
    if since := result.extras.get("since_joining"):
        found["since"] = Table(
            f"Since the last model joined: {since['scored']:,} scored posts",
            [Column("Model"), *_measure_columns(result, metrics)],
            [[name, *map(figures.get, metrics)] for name, figures in since["models"].items()],
        )
        if "significance" in since:
            found["since_differences"] = differences(since["significance"], "Differences since")
    if (regulars := result.extras.get("significance_b_min")) and regulars["users"]:
        found["tests_20"] = _tests(regulars, "Users with 20 posts")
        found["differences_20"] = differences(regulars, "Differences for users with 20 posts")
    if (tags := result.extras.get("by_tag")) and tags["tags"]:
        found["tags"] = tag_tables.by_tag(tags)
    if pairs := result.extras.get("disagreements"):
        found["differing_posts"] = tag_tables.differing_posts(pairs)
        found["differing_tags"] = tag_tables.differing_tags(pairs)
    return found


def headline(result: Result) -> str:
    scored = max(figures["scored"] for figures in result.models.values())
    counts = [f"{result.posts:,} posts", f"{scored:,} scored"]
    if (span := result.settings.get("score_last")) is not None:
        counts[-1] += f" in the last {span if isinstance(span, str) else format_duration(span)}"
    if "average" in result.settings:
        counts.append("averaged by user")
    if result.late:
        counts.append(f"{result.late:,} late and scored apart")
    if result.rejected:
        counts.append(f"{result.rejected:,} rejected")
    for name in NO_NEW_POSTS:
        if count := getattr(result, name):
            counts.append(f"{count:,} {name.removesuffix('s') if count == 1 else name}")
    if result.error or result.interrupted:
        counts.append("cut short" if result.error else "until interrupted")
    return f"{data_title(result.data, result.synthetic)}: {', '.join(counts)}"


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
        difference = comparison["difference"]
        change = f"{abs(difference):.4f} {'higher' if difference > 0 else 'lower'}"
        sentence = (
            f"{model} is {verdict} than {against}: "
            f"its {measure} is {change}, which is unlikely to be chance."
        )
    if (by_user := comparison["verdict_by_user"]) not in (verdict, "unclear", None):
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


def _measure_columns(result: Result, metrics: Sequence[str], suffix: str = "") -> list[Column]:
    lowest = result.settings.get("lower_is_better", ())
    return [figure_column(metric_title(m) + suffix, min if m in lowest else max) for m in metrics]


def _results(result: Result, metrics: Sequence[str], regulars: Mapping[str, Any] | None) -> Table:
    columns = [Column("Model"), *_measure_columns(result, metrics)]
    rows = {name: [name, *map(figures.get, metrics)] for name, figures in result.models.items()}
    notes = list(result.caveats)
    if result.error:
        notes.append(f"The run was cut short: {result.error}")
    if regulars:
        columns += _measure_columns(result, metrics, " 20+")
        for name, row in rows.items():
            row += map(regulars["models"][name].get, metrics)
        notes.insert(
            0, f"20+ is the {regulars['scored']:,} scored posts that are a user's 20th or later."
        )
    textless: Sequence[str] = ()
    if suite := SUITES.get(result.settings.get("suite", "")):
        columns.insert(1, Column("In the paper"))
        textless = [
            m for m in suite.content_models if m in rows and "without_text" in result.extras
        ]
        for name, row in rows.items():
            label = suite.models.get(name, "")
            row.insert(1, f"{label} (no text)" if name in textless else label)
        if suite.models.keys() <= rows.keys():
            notes = [*suite.notes, *notes]
        if textless:
            notes.append(_NO_TEXT)
    else:
        columns.append(Column("Time a post", format_duration))
        for name, row in rows.items():
            row.append(result[name]["seconds"] / max(result.posts, 1))
    if any(figures.get("errors") for figures in result.models.values()):
        columns.append(count_column("Errors"))
        for name, row in rows.items():
            row.append(result[name]["errors"])
    unranked = {
        (list(rows).index(name), place) for name in textless for place in range(len(columns))
    }
    return Table(headline(result), columns, list(rows.values()), notes, unranked=unranked)


def _splits(splits: Mapping[str, Any], metric: str) -> Table:
    models = next(found["models"] for groups in splits.values() for found in groups.values())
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


def _tests(significance: Mapping[str, Any], whom: str = "Users") -> Table:
    return Table(
        f"{whom} served better and worse, and the p-values of tests on each user's mean",
        [
            *map(Column, ["Model", "Against", "Measure"]),
            *map(count_column, ["Better", "Worse"]),
            *(Column(title, "{:.2g}".format) for title in _TESTS.values()),
        ],
        [
            [*_pair(c), c["users_better"], c["users_worse"], *map(c["p"].get, _TESTS)]
            for c in significance["comparisons"]
            if c["p"]
        ],
    )


def _pair(comparison: Mapping[str, Any]) -> list[str]:
    return [comparison["model"], comparison["against"], metric_title(comparison["metric"])]


def _bootstrap(significance: Mapping[str, Any]) -> str:
    return (
        f"with {significance['confidence'] * 100:g}% intervals "
        f"from resampling {significance['users']:,} users"
    )
