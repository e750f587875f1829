"""Whether a new evaluation is less accurate than an old one: the paired test over users."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tagstream.posts.errors import InputError
from tagstream.stream.findings import statistics
from tagstream.stream.gates.results import SavedResult
from tagstream.stream.gates.verdict import Check
from tagstream.stream.scoring.metrics import Floats
from tagstream.stream.scoring.tally import ratio
from tagstream.stream.specs.compare import CompareSpec, Tolerance


def accuracy_checks(
    old: SavedResult, new: SavedResult, pairs: dict[str, tuple[str, str]], spec: CompareSpec
) -> Iterator[Check]:
    """A drop fails if it is beyond the tolerance and the test says that it is no chance.

    With too few users for a test, the drop alone decides.
    """
    if _by_user(old)["digest"] != _by_user(new)["digest"]:
        raise InputError(f"the results cannot be compared: {new.path} scored other posts")
    tolerance = spec.tolerance or Tolerance(0)
    for label, (old_model, new_model) in pairs.items():
        for metric in spec.metrics or ["f1@5"]:
            both = _by_measure(old, old_model, metric), _by_measure(new, new_model, metric)
            totals, weights = map(np.column_stack, zip(*both, strict=True))
            if not weights.sum(axis=0).all():
                raise InputError(f"the results cannot be compared: no post has a {metric}")
            before, after = (totals.sum(axis=0) / weights.sum(axis=0)).tolist()
            low, high = _interval(totals, weights, spec)

            sign = -1 if metric in new.content["settings"].get("lower_is_better", ()) else 1
            means = sign * ratio(totals, weights)[weights.all(axis=1)]
            least, most = sorted(sign * (bound or 0) for bound in (low, high))
            gains = statistics.gains_of(means[:, 1], means[:, 0])
            verdict = statistics.verdict(gains, least > 0, most < 0)
            allowed, drop = tolerance.around(before), sign * (before - after)
            is_worse = round(drop, statistics.DIGITS) > allowed and (high is None or most < 0)
            rule = f"within {tolerance.as_option()} of old" if allowed else "no worse"
            yield Check(label, metric, rule, not is_worse, verdict, after, before, low, high)


def _interval(totals: Floats, weights: Floats, spec: CompareSpec) -> list[float | None]:
    """Of the second column's mean less the first's. Each row is a user."""
    differences = None
    if len(totals) >= statistics.LEAST_USERS:
        old, new = statistics.resampled_means(totals, weights, spec.resamples, seed=0)
        differences = new - old
    return list(statistics.interval(differences, weights[:, 1], spec.confidence).values())


def _by_user(result: SavedResult) -> Any:
    if "by_user" not in result.content:
        raise InputError(
            f"{result.path} lacks what a paired test needs; use --save-result, "
            "or in Python keep_predictions=True"
        )
    return result.content["by_user"]


def _by_measure(result: SavedResult, model: str, metric: str) -> tuple[Floats, Floats]:
    """Each user's total and weight. The figure is the ratio of their sums."""
    by_user = _by_user(result)
    if metric not in by_user["sums"][model]:
        if metric in result.models[model]:
            raise InputError(f"{metric} is no mean over posts, so bound it with a threshold")
        raise InputError(f"{result.path} has no {metric}; make it with --metric {metric}")
    sums = np.array(by_user["sums"][model][metric], float)
    counts = np.array(by_user["counts"][model].get(metric, by_user["posts"]), float)
    if result.content["settings"].get("average") == "user":
        return sums / counts.clip(1), counts.clip(0, 1)
    return sums, counts
