"""A load test's findings, laid out for reading."""

from collections.abc import Iterator

from tagstream.posts.durations import format_duration
from tagstream.stream.findings.table import Column, Table, count_column
from tagstream.stream.latency.trial import Summary, Trial
from tagstream.stream.monitor.measures.timings import STAGES

_FIGURES = ("p50", "p99", "p99.9", "max", "mean")
_ACTIONS = ("predict", "learn")


def tables(trial: Trial) -> list[Table]:
    return [_overall(trial), _by_history(trial)]


def _overall(trial: Trial) -> Table:
    times = {"end to end": trial.end_to_end}
    times |= {f"  {STAGES[stage]}": summary for stage, summary in trial.stages.items()}
    times |= {f"{name} {a}": model[a] for name, model in trial.models.items() for a in _ACTIONS}
    label = " (synthetic)" if trial.synthetic and "synthetic" not in trial.data else ""
    return Table(
        f"{trial.data}{label}, {'through Kafka' if trial.through_kafka else 'in process'}: "
        f"{trial.posts:,} posts at {trial.rate:,.10g} a second, "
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
    if trial.laps and trial.laps > 1:
        yield f"The data ran short, and was sent {trial.laps:,.1f} times over with time moving on."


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
