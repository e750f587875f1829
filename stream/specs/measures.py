"""What a run is to find out beyond the usual figures."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from tagstream.posts.errors import InputError
from tagstream.posts.options import FLAG, NAME, Kind, Options, count, number, one_of, option, text

CONFIDENCE = 0.95
RESAMPLES = 2_000

_TAKEN = {"model", "dataset", "seed", "scored", "seconds", "errors", "rolling", "late", "coverage"}
_TAKEN |= {"f1_breakeven", "user", "resource", "time", "tags", "text", "recommended", "scores"}


class NamedFunction(str):
    """A user's measure that was given as an object. As text, it is the function's name."""

    function: Callable[..., Any]

    @classmethod
    def of(cls, function: Callable[..., Any]) -> Self:
        named = cls(getattr(function, "__name__", type(function).__name__))
        if named in _TAKEN:
            raise InputError(f"results use the name {named} already, so rename that function")
        named.function = function
        return named

    def as_option(self) -> str:
        """Its dotted path, or a placeholder if another process could not import it."""
        module = getattr(self.function, "__module__", "__main__")
        is_global = getattr(self.function, "__qualname__", None) == self and self.isidentifier()
        return f"{module}.{self}" if is_global and module != "__main__" else f"<{self} object>"


def _measure(value: Any) -> str:
    if callable(value):
        return NamedFunction.of(value)
    return value if isinstance(value, NamedFunction) else str(NAME.parse(value))


MEASURE = Kind("NAME", _measure)


def metrics_option(help: str) -> Any:
    return option((), MEASURE, f"{help} Repeatable.", "--metric", many=True)


def average_option() -> Any:
    help = "Whether every scored post counts equally in a mean, or every user."
    return option("post", one_of("post", "user"), help)


@dataclass(frozen=True)
class Study(Options):
    """What to find out beyond each model's means. What is given here beats a suite's choice."""

    heading = "Measures and tests"

    metrics: tuple[str, ...] = metrics_option(
        "A measure to show and test, such as recall@3, novelty@5 or a function's dotted path."
    )
    average: str = average_option()
    splits: bool = option(
        False,
        FLAG,
        "Split results by new user and resource, history and session; score the detector.",
    )
    by_tag: bool = option(False, FLAG, "Give each tag's precision and recall.")
    intervals: bool = option(False, FLAG, "Give each mean a confidence interval.")
    against: tuple[str, ...] = option(
        (),
        text("MODEL"),
        "Test whether each model really differs from this one, which is added if need be.",
        many=True,
    )
    disagreements: int | None = option(
        None, count(1, 10_000), "List the N posts and tags on which two models differ most."
    )
    confidence: float = option(
        CONFIDENCE, number(0.5, 0.999, "SHARE"), "The level of intervals and verdicts."
    )
    resamples: int = option(RESAMPLES, count(100, 100_000), "How often the bootstrap draws users.")
