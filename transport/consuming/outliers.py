"""Finding posts dated so far ahead that believing them would make those after them late."""

import numpy as np
from numpy.typing import NDArray

WITNESSES = 8
"""How many later posts of its partition decide whether a leap in time is believed."""

NEAR = 2 * WITNESSES

LEAP = 60.0
"""Seconds. A smaller step forward, or one within the allowance for lateness, is always believed."""

CLOCK_SKEW = 300.0
"""Seconds by which a post's time may be later than the moment at which it was written."""


def after_their_writing(
    times: NDArray[np.float64], written: NDArray[np.float64], now: float
) -> NDArray[np.bool_]:
    """Which posts are dated after their own records, or after the present."""
    return times > np.minimum(written, now) + CLOCK_SKEW


def repeats(posts: NDArray[np.uint64], earlier: NDArray[np.uint64]) -> NDArray[np.bool_]:
    """Which hashes are also among the `NEAR` before them. Such a record witnesses nothing new."""
    padded = np.concatenate((np.zeros(NEAR - len(earlier), np.uint64), earlier, posts))
    found = np.zeros(len(posts), bool)
    for start in range(NEAR):
        found |= padded[start:][: len(posts)] == posts
    return found


def false_leaps(
    times: NDArray[np.float64], latest: float, lateness: float, final: bool, front: float = -np.inf
) -> tuple[list[int], int]:
    """The positions of the posts that leap ahead alone, and how many posts could be judged.

    A leap is false if more of the next posts go on from before it than from after it. `latest` is
    the latest time believed so far. Unless `final`, a leap waits for all of its witnesses. Even
    then it needs one, or to end near `front`, the time that the whole stream has reached.
    """
    leap = max(LEAP, lateness)
    if times.max(initial=-np.inf) <= latest + leap:
        return [], len(times)
    padded, floor = np.concatenate((times, np.full(WITNESSES, -np.inf))), times - leap
    behind = np.zeros(len(times), np.int8)
    for step in range(1, WITNESSES + 1):
        behind += padded[step:][: len(times)] < floor
    behind[-WITNESSES:] = WITNESSES  # for these lack some
    false: list[int] = []
    believed_to = 0
    for position in np.flatnonzero(behind > WITNESSES // 2).tolist():
        latest = times[believed_to:position].max(initial=latest)
        believed_to = position
        if times[position] <= latest + leap:
            continue
        witnesses = times[position + 1 : position + 1 + WITNESSES]
        if len(witnesses) < WITNESSES and not final:
            return false, position
        following = witnesses >= times[position] - leap
        if (~following & (witnesses >= latest - lateness)).sum() > following.sum():
            false.append(position)
            believed_to += 1
        elif len(witnesses) < WITNESSES and not following.any() and times[position] > front + leap:
            return false, position
    return false, len(times)
