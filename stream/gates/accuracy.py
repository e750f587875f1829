"""Whether a new evaluation is less accurate than an old one: the paired test over users."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tagstream.posts.errors import InputError
from tagstream.stream.findings import statistics
from tagstream.stream.gates.results import SavedResult
from tagstream.stream.gates.verdict import Check
from tagstream.stream.scoring.metrics import Floats
from tagstream.stream.specs.compare import CompareSpec, Tolerance


def accuracy_checks(
    old: SavedResult, new: SavedResult, pairs: dict[str, tuple[str, str]], spec: CompareSpec
) -> Iterator[Check]:
    """A drop fails if it is beyond the tolerance and the test says that it is no chance.

    With too few users for a test, the drop alone decides.
    """
    if _by_user(old)["digest"] != _by_user(new)["digest"]:
        raise InputError(f"the results cannot be compared: {new.path} scored other posts")
    posts = np.array(_by_user(new)["posts"], np.int64)
    if not len(posts):
        raise InputError("the results cannot be compared: no post was scored")
    users_count_equally = new.content["settings"].get("average") == "user"
    weights = np.ones_like(posts) if users_count_equally else posts
    tolerance = spec.tolerance or Tolerance(0)

    for label, (old_model, new_model) in pairs.items():
        for metric in spec.metrics or ["f1@5"]:
            means = [_sums(new, new_model, metric) / posts, _sums(old, old_model, metric) / posts]
            after, before = (float(np.average(mean, weights=weights)) for mean in means)
            gains, draws = statistics.gains_of(*means), None
            if len(posts) >= statistics.LEAST_USERS:
                sums = (gains * weights)[:, None]
                draws = statistics.resampled_means(sums, weights, spec.resamples, 0)[0]
            low, high = statistics.interval(draws, weights, spec.confidence).values()
            verdict = statistics.verdict(gains, (low or 0) > 0, (high or 0) < 0)
            allowed = tolerance.around(before)
            is_worse = np.average(gains, weights=weights) < -allowed and (high is None or high < 0)
            rule = f"within {tolerance.as_option()} of old" if allowed else "no worse"
            yield Check(label, metric, rule, not is_worse, verdict, after, before, low, high)


def _by_user(result: SavedResult) -> Any:
    if "by_user" not in result.content:
        raise InputError(f"{result.path} lacks what a paired test needs; use --save-result")
    return result.content["by_user"]


def _sums(result: SavedResult, model: str, metric: str) -> Floats:
    sums = _by_user(result)["sums"][model]
    if metric not in sums:
        raise InputError(f"{result.path} has no {metric}; make it with --metric {metric}")
    return np.array(sums[metric], float)
