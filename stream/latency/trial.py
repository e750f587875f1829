"""One load test at one rate, or one shape of rates."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from tagstream.models.adapters.service import Service
from tagstream.models.registry import Model
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.replay.pacing import paced
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.latency.laps import Laps
from tagstream.stream.latency.measured import Measured
from tagstream.stream.latency.open_loop import load_service
from tagstream.stream.latency.plan import LoadPlan
from tagstream.stream.latency.recorder import Recorder
from tagstream.stream.monitor.measures.durations import Durations
from tagstream.stream.monitor.redaction import public_names
from tagstream.stream.result import Interrupted
from tagstream.stream.services import refuse_needless_limit
from tagstream.stream.settings import Settings
from tagstream.stream.specs.latency import Load
from tagstream.transport.settings import Endpoint, Sending

Summary = dict[str, float]


@dataclass(frozen=True)
class Trial:
    """What a load test found. Times are in seconds, and `None` where nothing was measured."""

    data: str
    synthetic: bool
    through_kafka: bool
    over_http: bool
    rate: float  # with stages, their mean
    duration: float
    warm_up: float
    laps: float | None  # how many times over the data was sent
    sent: int  # with the warm-up's
    posts: int  # measured and scored
    unscored: int  # were due, but still waiting when the test was ended
    held_back: int  # waited because a service had `max_in_flight` calls open
    planned_rate: float  # the mean, with any bursts and as chance had it
    achieved_rate: float
    interrupted: bool
    end_to_end: Summary | None
    stages: dict[str, Summary | None]
    models: dict[str, dict[str, Any]]
    load_stages: list[dict[str, Any]]
    too_many_errors: str | None
    over_time: list[dict[str, Any]] = field(repr=False)
    histograms: dict[str, Durations] = field(repr=False)

    @property
    def silence(self) -> str | None:
        """A model that answers nothing is quick for the wrong reason."""
        silent = [n for n, m in self.models.items() if m["coverage"] == 0 and not m["errors"]]
        return f"model {silent[0]} recommended nothing for any post" if silent else None

    def failure(self, max_p99: float | None = None) -> str | None:
        """Why the trial does not pass, if it does not."""
        if self.too_many_errors:
            return self.too_many_errors
        if self.unscored:
            due = self.posts + self.unscored
            return f"the models did not keep up: {self.unscored:,} of {due:,} posts were not scored"
        if max_p99 is None:
            return None
        if not self.end_to_end or self.end_to_end["p99"] > max_p99:
            p99 = format_duration(self.end_to_end["p99"]) if self.end_to_end else "unknown"
            return f"--max-p99 {format_duration(max_p99)} was missed: the end-to-end p99 is {p99}"
        return self.silence

    def keeps(self, max_p99: float) -> bool:
        """Whether every post was scored, 99% of them in time, and no model was always silent."""
        return self.failure(max_p99) is None

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "histograms"}


def hold(
    source: Source,
    models: Mapping[str, Model],
    load: Load,
    settings: Settings | None = None,
    kafka: Endpoint | None = None,
    sending: Sending | None = None,
    give_up_above: float | None = None,
    skip: int = 0,
) -> Trial:
    """Send `source` at the load's rate, looping it if it runs short, and time every post.

    Ctrl-C ends the test early, and gives a trial that is `interrupted`.
    """
    if load.needs_search:
        raise InputError("the load has no rate; `load_test` searches for one")
    models = dict(zip(public_names(models).values(), models.values(), strict=True))
    settings, plan = settings or Settings(), LoadPlan(load, source)
    laps = Laps(source, plan.warm_posts + plan.posts, skip)
    if services := [(n, model) for n, model in models.items() if isinstance(model, Service)]:
        if len(models) > 1 or kafka:
            raise InputError("a service is load-tested directly: name one model, and no --kafka")
        settings.refuse("does nothing in a service's load test", "ties", "delay", "forget")
        with _heap_frozen():
            measured = load_service(*services[0], laps, plan, settings, give_up_above)
    else:
        load.refuse("is for a service, -m http:url=URL", "max_in_flight")
        refuse_needless_limit(models, load)
        recorder = Recorder(plan, models, give_up_above)
        _evaluate(Evaluation(models, settings, [recorder]), laps, plan, kafka, sending)
        measured = recorder.measured
    return _trial(source, plan, measured, kafka is not None, bool(services))


def _evaluate(
    evaluation: Evaluation,
    laps: Laps,
    plan: LoadPlan,
    kafka: Endpoint | None,
    sending: Sending | None,
) -> None:
    with ExitStack() as stack:
        if kafka:
            from tagstream.replay.replayer.through import through_kafka

            posts: Source = stack.enter_context(through_kafka(laps, kafka, plan.pace, sending))
        else:
            posts = paced(laps, plan.pace)
        with _heap_frozen(), suppress(Interrupted):
            evaluation.run(posts)


def _trial(
    source: Source, plan: LoadPlan, measured: Measured, through_kafka: bool, over_http: bool
) -> Trial:
    load, timings = plan.load, measured.timings
    summaries, histograms = timings.to_dict(), {"end to end": timings.end_to_end}
    for name, figures in summaries["models"].items():
        measured.failures[name].limit = load.max_errors
        figures |= measured.figures[name] | measured.failures[name].figures()
        histograms |= {
            f"{name} predict": timings.predict[name],
            f"{name} learn": timings.learn[name],
        }
    excesses = filter(None, (failures.excess() for failures in measured.failures.values()))
    seconds = measured.seconds
    if measured.scored == plan.posts:
        seconds = max(seconds, plan.duration)
    return Trial(
        data=source.name,
        synthetic=source.synthetic,
        through_kafka=through_kafka,
        over_http=over_http,
        rate=load.rate or sum(stage.posts for stage in plan.stages) / plan.duration,
        duration=plan.duration,
        warm_up=load.warm_up,
        laps=measured.sent / source.total if source.total else None,
        sent=measured.sent,
        posts=measured.scored,
        unscored=measured.unscored,
        held_back=measured.held_back,
        planned_rate=plan.posts / plan.duration,
        achieved_rate=measured.handled / seconds if seconds else 0.0,
        interrupted=measured.interrupted,
        **summaries,
        load_stages=measured.progression.stages.to_list(),
        too_many_errors=next(excesses, None),
        over_time=measured.progression.intervals.to_list(),
        histograms=histograms,
    )


@contextmanager
def _heap_frozen() -> Iterator[None]:
    """The garbage collector still walks what a model makes, but not the compiler's leavings."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
