"""The options of gates: thresholds on a run's figures, and saving its result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.options import Kind, Options, number, option, path


class Threshold(NamedTuple):
    """`f1@5=0.2` bounds that measure of every model, and `blend:f1@5=0.2` that of one."""

    model: str
    measure: str
    bound: float

    @classmethod
    def parse(cls, value: object) -> Self:
        if isinstance(value, cls):
            return value
        subject, _, bound = str(value).rpartition("=")
        model, _, measure = subject.rpartition(":")
        if not measure:
            raise InputError(f"{value!r} is not MEASURE=VALUE, such as f1@5=0.2 or p99=5ms")
        return cls(model, measure, parse_amount(bound))

    def as_option(self) -> str:
        return f"{self.model}:{self.measure}={self.bound!r}".removeprefix(":")


def parse_amount(typed: str) -> float:
    """A number, or a duration in seconds."""
    is_duration = typed[:1] in "0123456789." and typed[-1:].isalpha()
    return parse_duration(typed) if is_duration else float(number().parse(typed))


THRESHOLD = Kind("[MODEL:]MEASURE=VALUE", Threshold.parse)


def save_result_option() -> Any:
    help = "Write the result as JSON, for `tagstream compare` and --config."
    return option(None, path("OUT.json"), help, heading="Gates")


@dataclass(frozen=True)
class Thresholds(Options):
    heading = "Gates"

    at_least: tuple[Threshold, ...] = option(
        (), THRESHOLD, "Fail if a figure is lower, as in f1@5=0.2. Repeatable.", many=True
    )
    at_most: tuple[Threshold, ...] = option(
        (), THRESHOLD, "Fail if a figure is higher, as in rejected=0. Repeatable.", many=True
    )
    junit: Path | None = option(None, path("OUT.xml"), "Write each check as a JUnit test case.")

    @property
    def all(self) -> tuple[Threshold, ...]:
        return self.at_least + self.at_most


@dataclass(frozen=True)
class Gates(Thresholds):
    """Those of a run."""

    save_result: Path | None = save_result_option()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.all:
            self.refuse("needs --at-least or --at-most", "junit")
