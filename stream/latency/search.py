"""The highest rate at which a bound on latency is kept."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from tagstream.posts.durations import format_duration
from tagstream.replay.shapes import HIGHEST_RATE
from tagstream.stream.latency.trial import Trial

FIRST_RATE = 1_000.0
LOWEST_RATE = 1.0
STEP = 4
PRECISION = 1.1
KEEPING_UP = 0.95  # of the rate; a loose bound can be kept for a while by a growing queue

log = logging.getLogger(__name__)


@dataclass
class Search:
    trials: list[Trial] = field(default_factory=list)
    best: Trial | None = None
    """The trial at the highest rate that kept the bound."""

    interrupted: bool = False


def highest_rate(try_rate: Callable[[float], Trial], max_p99: float) -> Search:
    """Step up or down until the limit is passed, then close in on it to within a tenth.

    A rate is given up only after a second miss, since one hiccup of the machine spoils a trial.
    """
    search, rate = Search(), FIRST_RATE
    low, high = 0.0, math.inf
    while high > max(low * PRECISION, LOWEST_RATE) and low < HIGHEST_RATE:
        for _ in range(2):
            try:
                trial = try_rate(rate)
            except KeyboardInterrupt:
                search.interrupted = True
            if search.interrupted or trial.interrupted:
                search.interrupted = True
                return search
            search.trials.append(trial)
            if trial.silence and not trial.unscored:
                return search
            kept = trial.keeps(max_p99) and trial.achieved_rate >= KEEPING_UP * trial.planned_rate
            log.info(f"{rate:,.0f} posts/s: {'kept' if kept else 'missed'}, {_p99(trial)}.")
            if kept:
                search.best, low = trial, rate
                break
        else:
            high = rate
        rate = _between(low, high)
        if rate in (low, high):
            break
    return search


def _between(low: float, high: float) -> float:
    rate = high / STEP if not low else low * STEP if high == math.inf else math.sqrt(low * high)
    return float(f"{min(max(rate, LOWEST_RATE), HIGHEST_RATE):.3g}")


def _p99(trial: Trial) -> str:
    return f"p99 {format_duration(trial.end_to_end['p99'])}" if trial.end_to_end else "no post"
