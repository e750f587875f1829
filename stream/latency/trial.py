"""One load test at one rate."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from tagstream.models.registry import Model
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.replay.options import Pace
from tagstream.replay.pacing import paced
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.latency.laps import Laps
from tagstream.stream.latency.recorder import Recorder
from tagstream.stream.monitor.redaction import public_names
from tagstream.stream.result import Interrupted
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
    rate: float
    duration: float
    warm_up: float
    laps: float | None  # how many times over the data was sent
    posts: int  # measured and scored
    unscored: int  # were due, but still waiting when the test was ended
    achieved_rate: float
    interrupted: bool
    end_to_end: Summary | None
    stages: dict[str, Summary | None]
    models: dict[str, dict[str, Any]]

    @property
    def silence(self) -> str | None:
        """A model that answers nothing is quick for the wrong reason."""
        silent = [name for name, model in self.models.items() if model["coverage"] == 0]
        return f"model {silent[0]} recommended nothing for any post" if silent else None

    def failure(self, max_p99: float | None = None) -> str | None:
        """Why the trial does not pass, if it does not."""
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
        return asdict(self)


def hold(
    source: Source,
    models: Mapping[str, Model],
    load: Load,
    settings: Settings | None = None,
    kafka: Endpoint | None = None,
    sending: Sending | None = None,
    give_up_above: float | None = None,
) -> Trial:
    """Send `source` at the load's rate, looping it if it runs short, and time every post.

    Ctrl-C ends the test early, and gives a trial that is `interrupted`.
    """
    if not load.rate:
        raise InputError("the load has no rate; `load_test` searches for one")
    models = dict(zip(public_names(models).values(), models.values(), strict=True))
    recorder, pace = Recorder(load, models, give_up_above), Pace(load.rate)
    laps = Laps(source, load.warm_posts + load.posts)
    evaluation = Evaluation(models, settings or Settings(), [recorder])
    interrupted = False
    with ExitStack() as stack:
        if kafka:
            from tagstream.replay.replayer.through import through_kafka

            posts: Source = stack.enter_context(through_kafka(laps, kafka, pace, sending))
        else:
            posts = paced(laps, pace)
        stack.enter_context(_heap_frozen())
        try:
            evaluation.run(posts)
        except Interrupted:
            interrupted = not recorder.gave_up

    timings = recorder.timings.to_dict()
    for name, figures in timings["models"].items():
        board = evaluation.boards[name]
        figures["by_history"] = recorder.by_history[name].to_list()
        figures["coverage"] = (board.total if board.total.scored else board.late).mean("coverage")
    seconds = recorder.seconds + 1 / load.rate  # the last post has a slot too
    return Trial(
        data=source.name,
        synthetic=source.synthetic,
        through_kafka=kafka is not None,
        **asdict(load),
        laps=evaluation.posts / source.total if source.total else None,
        posts=recorder.scored,
        unscored=recorder.unscored,
        achieved_rate=recorder.handled / seconds,
        interrupted=interrupted,
        **timings,
    )


@contextmanager
def _heap_frozen() -> Iterator[None]:
    """The garbage collector still walks what a model makes, but not the compiler's leavings."""
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
