"""Intervals and tests over users. SciPy is slow to import, so it waits until it is needed.

One user's posts are far from independent, so the user is the unit that is resampled and paired.
"""

import math
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.scoring.metrics import Floats
from tagstream.stream.scoring.tally import ratio

LEAST_USERS = 10  # with fewer, a bootstrap's interval is too narrow to be believed
_DRAWS_AT_ONCE = 4_000_000
DIGITS = 12  # beyond these, sums differ only by the order in which they were added


def resampled_means(sums: Floats, posts: NDArray[Any], resamples: int, seed: int) -> Floats:
    """The mean over posts of each column of `sums`, for each resample of its rows, the users.

    `posts` has each user's number of posts, for all columns or for each.
    """
    from scipy import stats

    def means(users: NDArray[np.int64]) -> Floats:
        copies = np.bincount(users, minlength=len(posts)).astype(float)
        return ratio(copies @ sums, copies @ posts)

    bootstrap = stats.bootstrap(
        [np.arange(len(posts))],
        means,
        n_resamples=resamples,
        batch=max(_DRAWS_AT_ONCE // len(posts), 1),
        vectorized=False,
        method="percentile",
        rng=seed,
    )
    return np.asarray(bootstrap.bootstrap_distribution)


def interval(
    resampled: Floats | None, posts: NDArray[Any], confidence: float
) -> dict[str, float | None]:
    """The expanded percentile interval of a resampled figure.

    Plain percentiles are too narrow where a few users make most of the posts. So the tails are cut
    where Student's t would cut them, for the number of equal users that would weigh as these do.
    """
    from scipy import stats

    if resampled is None or np.count_nonzero(posts) < LEAST_USERS or np.isnan(resampled).all():
        return {"low": None, "high": None}
    users = _effective_number(posts)
    reach = stats.t.isf((1 - confidence) / 2, users - 1) * math.sqrt(users / (users - 1))
    tail = stats.norm.sf(reach)
    low, high = np.nanquantile(resampled, [tail, 1 - tail]).round(DIGITS)
    return {"low": float(low), "high": float(high)}


def jackknife(
    value: float, without_fold: Floats, weights: Floats, confidence: float
) -> dict[str, float | None]:
    """A figure's interval, and its test against 0, from its values without each fold of users.

    Student's t has the degrees of freedom of the equal folds that would weigh as these do.
    """
    from scipy import special

    folds = len(without_fold)
    if folds < LEAST_USERS or np.isnan(value + without_fold).any():
        return dict.fromkeys(["low", "high", "p"])
    error, freedom = math.sqrt((folds - 1) * without_fold.var()), _effective_number(weights) - 1
    reach = float(special.stdtrit(freedom, (1 + confidence) / 2)) * error
    p = 2 * special.stdtr(freedom, -abs(value) / error) if error else value == 0
    return {"low": value - reach, "high": value + reach, "p": float(p)}


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction for having made all these tests."""
    order = np.argsort(p_values, kind="stable")
    corrected = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return list(corrected.clip(0, 1)[np.argsort(order)].tolist())


def p_values(ours: Floats, theirs: Floats) -> dict[str, float | None]:
    """Two-sided tests on each user's means."""
    from scipy import stats

    gains, samples = gains_of(ours, theirs), (ours.round(DIGITS), theirs.round(DIGITS))

    def p_value(test: Any, *data: Floats) -> float | None:
        if len(gains) < 2 or not gains.any():
            return None
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # no variance
            p = float(test(*data).pvalue)
        return None if math.isnan(p) else p

    return {
        "wilcoxon": p_value(stats.wilcoxon, gains),
        "paired_t": p_value(stats.ttest_rel, *samples),
        "rank_sum": p_value(stats.mannwhitneyu, *samples),
        "two_sample_t": p_value(stats.ttest_ind, *samples),
    }


def gains_of(ours: Floats, theirs: Floats) -> Floats:
    return np.asarray((ours - theirs).round(DIGITS))


def verdict(gains: Floats, is_ahead: bool, is_behind: bool) -> str:
    """`better`, `worse`, `unclear`, `same` or `too few users`, given each user's gain."""
    if len(gains) and not gains.any():
        return "same"
    if np.count_nonzero(gains) < LEAST_USERS:
        return "too few users"
    return "better" if is_ahead else "worse" if is_behind else "unclear"


def _effective_number(weights: NDArray[Any]) -> float:
    return float(1 / np.square(weights / weights.sum()).sum())
