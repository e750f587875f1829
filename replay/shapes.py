"""The options that give a load its shape: stages and ramps, bursts, a daily rhythm, chance."""

import re
from dataclasses import dataclass
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.posts.options import SPAN, Kind, Options, number, one_of, option, seed_option

HIGHEST_RATE = 10_000_000
MAX_STAGES = 10_000

_RATE = number(0, HIGHEST_RATE)
_STAGE = re.compile(r"(.+?)(?:(?<!e)-(.+))?:(.+)")
_BURST = re.compile(r"(.+):(.+)/(.+)")


@dataclass(frozen=True)
class Stage:
    """For `seconds`, the rate moves evenly from `first` to `last` posts a second."""

    first: float
    last: float
    seconds: float

    @property
    def posts(self) -> float:
        return (self.first + self.last) / 2 * self.seconds

    def head(self, seconds: float) -> "Stage":
        last = self.first + (self.last - self.first) * seconds / self.seconds
        return self if seconds >= self.seconds else Stage(self.first, last, seconds)

    def as_option(self) -> str:
        ramp = f"-{self.last:.15g}" if self.last != self.first else ""
        return f"{self.first:.15g}{ramp}:{self.seconds:.15g}s"


@dataclass(frozen=True)
class Burst:
    """`rate` posts a second, in the last `seconds` of each `period`."""

    rate: float
    seconds: float
    period: float

    def as_option(self) -> str:
        return f"{self.rate:.15g}:{self.seconds:.15g}s/{self.period:.15g}s"


def _stage(value: Any) -> Stage:
    if isinstance(value, Stage):
        return value
    if not (match := _STAGE.fullmatch(str(value).strip())):
        raise InputError(f"{value!r} is not a stage such as 100:10s, or a ramp such as 0-500:1m")
    return Stage(_RATE.parse(match[1]), _RATE.parse(match[2] or match[1]), SPAN.parse(match[3]))


def _stages(value: Any) -> tuple[Stage, ...]:
    stages = tuple(map(_stage, value if isinstance(value, list | tuple) else str(value).split(",")))
    if len(stages) > MAX_STAGES or not any(stage.posts for stage in stages):
        raise InputError(f"give at most {MAX_STAGES:,} stages, and one with a rate above 0")
    return stages


def _burst(value: Any) -> Burst:
    if isinstance(value, Burst):
        return value
    if not (match := _BURST.fullmatch(str(value))):
        raise InputError(f"{value!r} is not like 5000:2s/30s, which is 2s at 5000 in every 30s")
    burst = Burst(_RATE.parse(match[1]), SPAN.parse(match[2]), SPAN.parse(match[3]))
    if burst.seconds >= burst.period:
        raise InputError("a burst must be shorter than the time in which it recurs")
    return burst


@dataclass(frozen=True, kw_only=True)
class Shape(Options):
    """A base for options that have a `rate`."""

    stages: tuple[Stage, ...] | None = option(
        None,
        Kind("RATE[-RATE]:SPAN,...", _stages),
        "In place of --rate, rates and ramps in turn, such as 100:10s,100-2000:1m.",
    )
    burst: Burst | None = option(
        None,
        Kind("RATE:SPAN/EVERY", _burst),
        "Leave --rate for another now and then: 5000:2s/30s is 2s in every 30s.",
        needs="rate",
    )
    rhythm: float | None = option(
        None,
        SPAN,
        "Follow the data's own daily rhythm, with a day this long and --rate as the mean.",
        needs="rate",
    )
    arrivals: str = option(
        "even", one_of("even", "poisson"), "Space posts evenly, or at random around the rate."
    )
    seed: int = seed_option()

    hourly: tuple[float, ...] = ()
    """For `rhythm`, the data's posts in each hour of the day against the mean. See `fitted`."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.stages:
            self.refuse("does not go with --stages, which sets the rate", "rate", "speed")
        if self.burst:
            self.refuse("does not go with --burst", "rhythm")

    def profile(self, rate: float | None) -> tuple[tuple[Stage, ...], bool]:
        """The rate over time, and whether that repeats. If not, its last rate is held."""
        if self.stages or rate is None:
            assert self.stages
            return self.stages, not self.stages[-1].last
        if burst := self.burst:
            calm = Stage(rate, rate, burst.period - burst.seconds)
            return (calm, Stage(burst.rate, burst.rate, burst.seconds)), True
        if day := self.rhythm:
            assert self.hourly, "the rhythm has not been fitted"
            return tuple(Stage(rate * hour, rate * hour, day / 24) for hour in self.hourly), True
        return (Stage(rate, rate, 1.0),), False
