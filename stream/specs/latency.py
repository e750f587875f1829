"""What a load test takes."""

import math
from dataclasses import dataclass, field

from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.options import DURATION, SPAN, TINY, Kind, Options, number, option
from tagstream.replay.spec import DataSpec
from tagstream.stream.settings import Settings
from tagstream.stream.specs.run import models_option
from tagstream.transport.settings import Endpoint, Sending

HIGHEST_RATE = 10_000_000
LONGEST = 7 * 86_400.0

# As text, 5 could be 5ms or 5s.
_BOUND = Kind("DURATION", lambda value: parse_duration(value, "" if type(value) is str else "s"))


@dataclass(frozen=True)
class Load(Options):
    """`rate` posts a second, measured for `duration` seconds after a warm-up."""

    heading = "Main options"

    rate: float = option(None, number(TINY, HIGHEST_RATE), "Posts a second. Without it, search.")
    duration: float = option(10.0, SPAN, "How long a rate is measured.")
    warm_up: float = option(2.0, DURATION, "How long it is held before that.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if max(self.duration, self.warm_up) > LONGEST:
            raise InputError("--duration and --warm-up must be at most 7d")

    @property
    def warm_posts(self) -> int:
        return round(self.rate * self.warm_up)

    @property
    def posts(self) -> int:
        """How many are measured."""
        return math.ceil(round(self.rate * self.duration, 6)) or 1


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

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse("does nothing in a load test", "resume", "window")
        if not self.load.rate and self.kafka.topic and not self.sending.append:
            raise InputError("a search sends many replays: leave out --topic, or add --append")
