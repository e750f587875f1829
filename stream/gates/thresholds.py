"""Finding a figure in a result by its name, and holding it against a bound."""

from collections.abc import Iterator, Mapping
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.stream.gates.verdict import Check, spelling_of
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.specs.gates import Threshold, Thresholds

WHOLE_RUN = "the run"
"""Stands for the model where a figure, such as `rejected` or `p99`, is of no single one."""

_NO_FIGURES = {"models", "spec", "settings", "by_user", "error", "fingerprint"}

Figures = dict[str, float | None]


def figures_named(result: Mapping[str, Any], measure: str) -> Figures:
    """A measure of each model, or else of the whole run. Dots lead into nested figures."""
    of_models = {name: _flat(own) for name, own in result.get("models", {}).items()}
    of_run = _flat({key: result[key] for key in result.keys() - _NO_FIGURES})
    of_run |= _flat(result.get("end_to_end") or {})
    if measure in of_run:
        return {WHOLE_RUN: of_run[measure]}
    if any(measure in figures for figures in of_models.values()):
        return {name: figures.get(measure) for name, figures in of_models.items()}
    known = [*next(iter(of_models.values()), {}), *sorted(of_run)]
    names = ", ".join(name for name in known if "." not in name)
    raise InputError(f"the result has no figure {measure!r}; it has {names}")


def threshold_checks(result: Mapping[str, Any], thresholds: Thresholds) -> Iterator[Check]:
    """A figure that does not exist, such as a mean over no posts, fails."""
    for rule, sign, given in (("least", 1, thresholds.at_least), ("most", -1, thresholds.at_most)):
        for threshold in given:
            measure, bound = threshold.measure, threshold.bound
            for model, figure in _bounded(result, threshold).items():
                is_met = figure is not None and sign * (figure - bound) >= 0
                must_be = f"at {rule} {spelling_of(measure)(bound)}"
                yield Check(model, measure, must_be, is_met, "met" if is_met else "missed", figure)


def _bounded(result: Mapping[str, Any], threshold: Threshold) -> Figures:
    figures, model = figures_named(result, threshold.measure), redacted(threshold.model)
    if model and model not in figures:
        raise InputError(
            f"{threshold.measure} is not a figure of {model}, but of {', '.join(figures)}"
        )
    return {model: figures[model]} if model else figures


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Figures:
    found: Figures = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            found |= _flat(value, f"{prefix}{key}.")
        elif value is None or type(value) in (int, float):
            found[prefix + key] = value
    return found
