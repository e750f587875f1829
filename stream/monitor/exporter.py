"""A snapshot as Prometheus metrics. What is not known is left out, never stale or zero."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from tagstream.stream.monitor.measures.durations import Durations
from tagstream.stream.monitor.snapshot import Progress, Snapshot
from tagstream.stream.scoring.metrics import REPORTED

BUCKETS = [float(f"{step}e{power}") for power in range(-7, 2) for step in (1, 2.5, 5)]
"""From 100 ns to 50 s."""

LONG_BUCKETS = [*BUCKETS, 100.0, 300.0, 1e3, 3e3, 1e4, 3e4, 1e5, 1e6]
"""On to 11 days, since a post may lie in its topic for long."""

_OTHER_RECORDS = {
    "duplicates": "Records that repeated a post.",
    "edits": "Records that changed a post.",
    "deletes": "Records that deleted a post.",
    "unmatched_posts": "Posts for which no suggestions were logged.",
    "unmatched_suggestions": "Logged suggestions for which no post came.",
}

Labels = dict[str, str]
Samples = Iterable[tuple[Labels, float | None]]


class Exporter(Collector):
    """Register it with any `CollectorRegistry`. Its work is done on the scraping thread."""

    def __init__(self, snapshot: Callable[[], Snapshot | None]) -> None:
        self._snapshot = snapshot
        self._version = version("tagstream")

    def collect(self) -> Iterator[Metric]:
        if snapshot := self._snapshot():
            about = {"version": self._version, "synthetic": str(snapshot.synthetic).lower()}
            families = [
                _gauge(
                    "run_info", "The version, and whether the posts are synthetic.", [(about, 1)]
                ),
                *_scores(snapshot),
                *_models(snapshot),
                *_stream(snapshot),
                *_faults(snapshot.progress),
                *_timings(snapshot),
            ]
            yield from (family for family in families if family.samples)


def _scores(snapshot: Snapshot) -> Iterator[Metric]:
    models = snapshot.models
    totals = [({"model": model.label}, model.total) for model in models.values()]
    if snapshot.partitions is not None:
        totals = [
            ({"model": models[name].label, "partition": str(partition)}, scores)
            for partition, owned in snapshot.partitions.items()
            for name, scores in owned.items()
        ]
    scored = ((labels, scores.scored) for labels, scores in totals)
    yield _counter("scored_posts", "Posts in the score sums.", scored)

    sums = [(labels, scores.sums()) for labels, scores in totals]
    means = [({"model": model.label}, model.rolling.means()) for model in models.values()]
    for kind in dict.fromkeys(metric.partition("@")[0] for metric in REPORTED):
        yield _gauge(f"rolling_{kind}", f"Mean {kind} in the rolling window.", _at_k(kind, means))
        yield _counter(f"{kind}_sum", f"Sum of {kind} over the scored posts.", _at_k(kind, sums))


def _at_k(kind: str, rows: Iterable[tuple[Labels, Mapping[str, float | None]]]) -> Samples:
    for labels, figures in rows:
        for metric, value in figures.items():
            name, _, k = metric.partition("@")
            if name == kind:
                yield labels | {"k": k} if k else labels, value


def _models(snapshot: Snapshot) -> Iterator[Metric]:
    models = [({"model": model.label}, model) for model in snapshot.models.values()]
    window = ((labels, model.rolling.scored) for labels, model in models)
    yield _gauge("rolling_posts", "Posts in the rolling window.", window)
    sizes = ((labels, model.state_bytes) for labels, model in models)
    yield _gauge("state_bytes", "Memory that the model's state holds.", sizes)
    alarms = ((labels, model.alarms) for labels, model in models)
    yield _counter("drift_alarms", "Lasting falls in F1@5 that ADWIN has found.", alarms)


def _stream(snapshot: Snapshot) -> Iterator[Metric]:
    counts = snapshot.progress.counts
    for family, name, meaning, value in (
        (_counter, "consumed_posts", "Posts that the models have been given.", counts.consumed),
        (_counter, "late_posts", "Posts that came too late and were scored apart.", counts.late),
        (_counter, "rejected_posts", "Rows or records that were unusable.", counts.rejected),
        (_counter, "session_starts", "Posts that began a user's session.", counts.session_starts),
        (_counter, "sent_posts", "Posts sent to Kafka.", counts.sent),
        (_counter, "acknowledged_posts", "Posts that Kafka has stored.", counts.acknowledged),
        (_gauge, "consumer_lag_posts", "Posts in the topic that are not yet scored.", counts.lag),
        (_gauge, "event_time_seconds", "The stream's time, as Unix time.", snapshot.event_time),
        (_gauge, "running", "1 until the run has ended.", int(snapshot.status == "running")),
    ):
        yield family(name, meaning, [({}, value)])


def _faults(progress: Progress) -> Iterator[Metric]:
    calls, stall = progress.failed_calls, dict([progress.stall] if progress.stall else [])
    stalls = (({"model": model}, stall.get(model, 0)) for model in calls)
    yield _gauge("stalled_seconds", "How long a call has lasted, if over a second.", stalls)
    meaning = "Time since the loop last came round or finished a post."
    yield _gauge("heartbeat_age_seconds", meaning, [({}, progress.heartbeat_age)])

    failed = (({"model": model}, sum(causes.values())) for model, causes in calls.items())
    yield _counter("failed_calls", "Calls to the model that failed.", failed)
    by_cause = (
        ({"model": model, "cause": cause}, count)
        for model, causes in calls.items()
        for cause, count in causes.items()
    )
    yield _counter("failed_calls_by_cause", "The failed calls, by cause.", by_cause)
    rejected = (({"cause": cause}, count) for cause, count in progress.rejected_by_cause.items())
    yield _counter("rejected_by_cause", "The unusable rows or records, by cause.", rejected)
    for kind, count in progress.other_records.items():
        yield _counter(kind, _OTHER_RECORDS.get(kind, "Records of this kind."), [({}, count)])


def _timings(snapshot: Snapshot) -> Iterator[Metric]:
    timings = snapshot.timings
    for action, models in ("predict", timings.predict), ("learn", timings.learn):
        series = (({"model": snapshot.models[name].label}, times) for name, times in models.items())
        yield _histogram(action, f"Time to {action} one post.", series)
    if timings.end_to_end.count:
        meaning = "Time from a post's planned sending, or its record's timestamp, to its score."
        yield _histogram("end_to_end", meaning, [({}, timings.end_to_end)], LONG_BUCKETS)
        stages = (({"stage": stage}, times) for stage, times in timings.stages.items())
        yield _histogram("stage", "The end-to-end time, in its parts.", stages, LONG_BUCKETS)


def _gauge(name: str, meaning: str, samples: Samples) -> Metric:
    return _filled(GaugeMetricFamily(f"tagstream_{name}", meaning), "", samples)


def _counter(name: str, meaning: str, samples: Samples) -> Metric:
    return _filled(CounterMetricFamily(f"tagstream_{name}", meaning), "_total", samples)


def _filled(family: Metric, suffix: str, samples: Samples) -> Metric:
    for labels, value in samples:
        if value is not None:
            family.add_sample(family.name + suffix, labels, value)
    return family


def _histogram(
    name: str,
    meaning: str,
    series: Iterable[tuple[Labels, Durations]],
    bounds: list[float] = BUCKETS,
) -> Metric:
    family = HistogramMetricFamily(f"tagstream_{name}_seconds", meaning)
    for labels, times in series:
        buckets = [
            *zip(map(str, bounds), times.at_most(bounds), strict=True),
            ("+Inf", times.count),
        ]
        for bound, count in buckets:
            family.add_sample(f"{family.name}_bucket", labels | {"le": bound}, count)
        family.add_sample(f"{family.name}_count", labels, times.count)
        family.add_sample(f"{family.name}_sum", labels, times.seconds)
    return family
