"""A load test as one self-contained HTML file."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from tagstream.stream.findings.table import Table
from tagstream.stream.latency.tables import tables
from tagstream.stream.latency.trial import Trial
from tagstream.stream.monitor.document import Line, LineChart, write_report
from tagstream.stream.monitor.measures.durations import Durations
from tagstream.stream.monitor.redaction import redacted

_BOUNDS = np.geomspace(1e-8, 1e6, 1_700).tolist()  # seconds, each 2% above the one before


def write_latency_report(
    path: Path, trial: Trial | None, verdict: str, record: Mapping[str, str | None]
) -> None:
    """A search that found no rate has no trial, and its report only says so."""
    found = tables(trial) if trial else []
    parts: list[Table | LineChart] = [*found[:1], *(_charts(trial) if trial else ()), *found[1:]]
    write_report(path, f"Load test of {record['Data']}", parts, redacted(verdict), record)


def _charts(trial: Trial) -> Iterator[LineChart]:
    periods = trial.over_time
    times = [(period["from"] + period["to"]) / 2 for period in periods]
    rates = [
        Line(kind, times, [period[f"{kind}_rate"] for period in periods])
        for kind in ("planned", "achieved")
    ]
    yield LineChart("Posts a second", rates, "duration", "count", note="From the warm-up's end.")
    latencies = [
        Line(figure, times, [(period["end_to_end"] or {}).get(figure) for period in periods])
        for figure in ("p50", "p99", "max")
    ]
    note = "End to end, by when a post was due."
    yield LineChart("Latency over time", latencies, "duration", "duration", True, note)
    curves = [
        _by_percentile(name, found) for name, found in trial.histograms.items() if found.count
    ]
    note = "So many of the times were no longer than this."
    yield LineChart("Latency by percentile", curves, "percentile", "duration", True, note)


def _by_percentile(label: str, durations: Durations) -> Line:
    counts, first = np.unique(durations.at_most(_BOUNDS), return_index=True)
    seconds = np.minimum(np.take(_BOUNDS, first), durations.longest)[counts > 0]
    return Line(
        label, (100 * counts[counts > 0] / (durations.count + 1)).tolist(), seconds.tolist()
    )
