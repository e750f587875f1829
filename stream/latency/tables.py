"""A load test's findings, laid out for reading."""

from collections.abc import Iterator

from tagstream.posts.durations import format_duration
from tagstream.stream.findings.table import Column, Table, count_column
from tagstream.stream.findings.titles import data_title
from tagstream.stream.latency.trial import Summary, Trial
from tagstream.stream.monitor.measures.timings import STAGES
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.runners.failures import failures_in_words

_FIGURES = ("p50", "p99", "p99.9", "max", "mean")
_ACTIONS = ("predict", "learn")


def tables(trial: Trial) -> list[Table]:
    found = [_overall(trial)]
    if len(trial.load_stages) > 1:
        found.append(_by_stage(trial))
    found.append(_by_history(trial))
    return [table for table in found if table.rows]


def _overall(trial: Trial) -> Table:
    times = {"end to end": trial.end_to_end}
    times |= {f"  {STAGES[stage]}": summary for stage, summary in trial.stages.items()}
    for name, model in trial.models.items():
        times |= {f"{name} {action}": model[action] for action in _ACTIONS if model[action]}
    way = (
        "through Kafka" if trial.through_kafka else "over HTTP" if trial.over_http else "in process"
    )
    is_steady = (
        len(trial.load_stages) == 1 and abs(trial.planned_rate - trial.rate) * trial.duration <= 1
    )
    rate = f"{trial.rate:,.10g}" if is_steady else f"a mean of {trial.planned_rate:,.1f}"
    return Table(
        f"{data_title(redacted(trial.data), trial.synthetic)}, {way}: "
        f"{trial.posts:,} posts at {rate} a second, "
        f"{trial.achieved_rate:,.1f} achieved",
        [Column("Time a post"), *(Column(figure, format_duration) for figure in _FIGURES)],
        [[name, *_picked(summary, *_FIGURES)] for name, summary in times.items()],
        list(_notes(trial)),
    )


def _notes(trial: Trial) -> Iterator[str]:
    if trial.interrupted:
        yield "The test was interrupted."
    if trial.unscored:
        yield (
            f"{trial.unscored:,} more posts were still waiting at the end. They count with their "
            "wait until then, so the true end-to-end times are longer."
        )
    if trial.held_back:
        yield (
            f"{trial.held_back:,} posts left late, because --max-in-flight calls were open. "
            "Their wait counts as queueing."
        )
    for name, model in trial.models.items():
        if model["errors"]:
            yield f"{failures_in_words(name, model)} They count with the time that they took."
    if trial.laps and trial.laps > 1:
        yield f"The data ran short, and was sent {trial.laps:,.1f} times over with time moving on."


def _by_stage(trial: Trial) -> Table:
    rows = [
        [
            f"{format_duration(stage['from'])} to {format_duration(stage['to'])}",
            stage["planned_rate"],
            stage["achieved_rate"],
            *_picked(stage["end_to_end"], "p50", "p99", "max"),
        ]
        for stage in trial.load_stages
    ]
    rates = (Column(f"{kind} a second", "{:,.1f}".format) for kind in ("Planned", "Achieved"))
    times = (Column(figure, format_duration) for figure in ("p50", "p99", "max"))
    return Table("End to end, stage by stage", [Column("Stage"), *rates, *times], rows)


def _by_history(trial: Trial) -> Table:
    rows = [
        [
            name,
            f"{group['from']:,} to {group['to']:,}" if group["to"] else "0",
            *_picked(group["predict"], "count", "p50", "p99"),
            *_picked(group["learn"], "p50", "p99"),
        ]
        for name, model in trial.models.items()
        for group in model["by_history"]
    ]
    times = (Column(f"{a.title()} {p}", format_duration) for a in _ACTIONS for p in ("p50", "p99"))
    columns = [Column("Model"), Column("Earlier posts"), count_column("Predicted"), *times]
    return Table("Cost by the length of the user's history", columns, rows)


def _picked(summary: Summary | None, *figures: str) -> list[float | None]:
    return [summary[figure] if summary else None for figure in figures]
