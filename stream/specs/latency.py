"""What a load test takes."""

from dataclasses import dataclass, field
from pathlib import Path

from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.options import DURATION, SPAN, TINY, Kind, count, number, option, path
from tagstream.replay.shapes import HIGHEST_RATE, Shape
from tagstream.replay.spec import DataSpec
from tagstream.stream.settings import Settings
from tagstream.stream.specs.failures import max_errors_option
from tagstream.stream.specs.gates import save_result_option
from tagstream.stream.specs.run import models_option
from tagstream.transport.settings import Endpoint, Sending

LONGEST = 7 * 86_400.0

# As text, 5 could be 5ms or 5s.
_BOUND = Kind("DURATION", lambda value: parse_duration(value, "" if type(value) is str else "s"))


@dataclass(frozen=True)
class Load(Shape):
    """`rate` posts a second for `duration` seconds, or some `stages`, after a warm-up."""

    heading = "Main options"

    rate: float = option(None, number(TINY, HIGHEST_RATE), "Posts a second. Without it, search.")
    duration: float = option(10.0, SPAN, "How long a rate is measured.")
    warm_up: float = option(2.0, DURATION, "How long it is held before that.")
    max_in_flight: int = option(
        1_000, count(1, 20_000), "The most calls that a service has open. Further posts wait."
    )
    max_errors: float = max_errors_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stages:
            self.refuse("does not go with --stages, which have their own", "duration")
        if max(self.seconds, self.warm_up) > LONGEST:
            raise InputError("--duration, --stages and --warm-up must be at most 7d")

    @property
    def seconds(self) -> float:
        """How long is measured."""
        return sum(stage.seconds for stage in self.stages) if self.stages else self.duration

    @property
    def needs_search(self) -> bool:
        """Whether the rate is left to a search."""
        return not (self.rate or self.stages)


@dataclass(frozen=True)
class LatencySpec(DataSpec):
    heading = "Main options"

    models: tuple[str, ...] = models_option()
    load: Load = field(default_factory=Load)
    max_p99: float | None = option(
        None, _BOUND, "Fail if the end-to-end p99 is longer. A search keeps to 10ms unless told."
    )
    settings: Settings = field(default_factory=Settings)
    kafka: Endpoint = field(default_factory=Endpoint)
    sending: Sending = field(default_factory=Sending)
    report: Path | None = option(
        None, path("OUT.html"), "Write the tables, with charts over time and by percentile."
    )
    save_result: Path | None = save_result_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse("does nothing in a load test", "resume", "window")
        if self.load.needs_search and self.kafka.topic and not self.sending.append:
            raise InputError("a search sends many replays: leave out --topic, or add --append")

    def command_line(self) -> list[str]:
        words = super().command_line()
        if self.max_p99 is not None:
            words[words.index("--max-p99") + 1] += "s"  # as text, it needs a unit
        return words
