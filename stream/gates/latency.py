"""Whether a new load test is slower than an old one."""

from collections.abc import Iterator

from tagstream.posts.errors import InputError
from tagstream.stream.gates.results import SavedResult
from tagstream.stream.gates.thresholds import WHOLE_RUN, figures_named
from tagstream.stream.gates.verdict import Check, is_duration, spelling_of
from tagstream.stream.specs.compare import CompareSpec, Tolerance

TOLERANCE = Tolerance(10, is_percentage=True)

_RATES = ("highest_rate", "achieved_rate")


def latency_checks(
    old: SavedResult, new: SavedResult, pairs: dict[str, tuple[str, str]], spec: CompareSpec
) -> Iterator[Check]:
    """One trial of each gives no test of chance, so the tolerance alone decides."""
    spec.refuse("is for the paired test of accuracy", "confidence", "resamples")
    if fault := next(soundness_checks(old), None):
        raise InputError(f"{old.path} is no sound baseline: {fault.model} {fault.verdict}")
    tolerance = spec.tolerance or TOLERANCE
    usual = ["highest_rate"] if "highest_rate" in new.content else ["p50", "p99"]
    for measure in spec.metrics or usual:
        if not (is_duration(measure) or measure in _RATES):
            raise InputError(f"--metric: {measure} is no time or rate, such as p99 or predict.p50")
        then, now = (figures_named(result.content, measure) for result in (old, new))
        if WHOLE_RUN in now and pairs and not len(old.models) == len(new.models) == len(pairs):
            raise InputError(
                f"{measure} is of all models of a load test, and these had different ones; "
                "compare a model's own times, as with --metric predict.p99"
            )
        compared = {WHOLE_RUN: (WHOLE_RUN, WHOLE_RUN)} if WHOLE_RUN in now else pairs
        for label, (old_model, new_model) in compared.items():
            if (before := then[old_model]) is None:
                raise InputError(f"{old.path} did not measure {measure}")
            yield _check(label, measure, before, now[new_model], tolerance)


def soundness_checks(result: SavedResult) -> Iterator[Check]:
    """A load test may be quick for a wrong reason: posts were left out, or calls gave nothing."""
    if unscored := result.content.get("unscored"):
        yield Check(WHOLE_RUN, "unscored", "0", False, "did not keep up", unscored)
    for name, figures in result.models.items():
        if result.content.get("too_many_errors") and figures.get("errors"):
            yield Check(
                name, "errors", "within --max-errors", False, "failed calls", figures["errors"]
            )
        if figures.get("coverage") == 0:
            yield Check(name, "coverage", "above 0", False, "recommended nothing", 0)


def _check(label: str, measure: str, old: float, new: float | None, tolerance: Tolerance) -> Check:
    allowed = tolerance.around(old)
    amount = tolerance.as_option() if tolerance.is_percentage else spelling_of(measure)(allowed)
    gain = -float("inf") if new is None else (new - old if measure in _RATES else old - new)
    verdict = "worse" if gain < -allowed else "better" if gain > allowed else "alike"
    return Check(label, measure, f"within {amount} of old", verdict != "worse", verdict, new, old)
