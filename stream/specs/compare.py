"""What a comparison of two saved results takes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from tagstream.posts.errors import InputError
from tagstream.posts.options import NAME, Kind, Options, count, number, option, path, text
from tagstream.stream.specs.gates import Thresholds, parse_amount
from tagstream.stream.specs.measures import CONFIDENCE, RESAMPLES


class Tolerance(NamedTuple):
    """An amount in the measure's own unit, or a percentage of the old figure."""

    amount: float
    is_percentage: bool = False

    @classmethod
    def parse(cls, value: object) -> Self:
        if isinstance(value, cls):
            return value
        return cls(parse_amount(str(value).removesuffix("%")), str(value).endswith("%"))

    def around(self, figure: float) -> float:
        return self.amount / 100 * abs(figure) if self.is_percentage else self.amount

    def as_option(self) -> str:
        return f"{self.amount:g}{'%' if self.is_percentage else ''}"


@dataclass(frozen=True)
class CompareSpec(Options):
    heading = "Main options"

    old: Path | None = option(None, path(), "The result to measure against.")
    new: Path | None = option(None, path(), "The result to judge.")
    metrics: tuple[str, ...] = option(
        (),
        NAME,
        "A measure to compare. Repeatable.  [default: f1@5, or of latency p50 and p99]",
        "--metric",
        many=True,
    )
    tolerance: Tolerance | None = option(
        None,
        Kind("AMOUNT", Tolerance.parse),
        "How much worse NEW may be, as in 0.005, 2% or 1ms.  [default: 0, or of latency 10%]",
    )
    old_model: str | None = option(None, text("MODEL"), "Take only this model of OLD.")
    new_model: str | None = option(None, text("MODEL"), "Take only this model of NEW.")
    confidence: float = option(CONFIDENCE, number(0.5, 0.999, "SHARE"), "The paired test's level.")
    resamples: int = option(RESAMPLES, count(100, 100_000), "How often the bootstrap draws users.")
    thresholds: Thresholds = field(default_factory=Thresholds)
    report: Path | None = option(
        None, path("OUT.html"), "Write the comparison as one HTML file.", heading="Gates"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.new is None:
            if self.old is None or not self.thresholds.all:
                raise InputError("name two results, OLD and NEW, or one with a threshold")
            of_pairs = ("metrics", "tolerance", "old_model", "confidence", "resamples")
            self.refuse("needs two results, OLD and NEW", *of_pairs)
