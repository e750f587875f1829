"""Counting a model's failed calls, and deciding when they are too many."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from tagstream.models.answers import CallFailed
from tagstream.posts.errors import TagstreamError

LEAST_CALLS = 1_000
"""In mid-run a share is of at least so many calls, so that an early failure does not end it."""

HUNG_SECONDS = 60.0
"""After failing every call for this long, a model is judged as if its run had just begun."""


class TooManyFailures(TagstreamError):
    """A larger share of a model's calls failed than `--max-errors` allows."""


class _Streak(NamedTuple):
    """The start of some failures in a row."""

    started: float
    failed_before: int
    sound_before: int


class Failures:
    """Predictions and learns are judged apart, so that sound learns hide no failing predictions."""

    def __init__(self, model: str, limit: float = 1.0) -> None:
        self._model, self.limit = model, limit
        self.calls, self.failed, self.by_cause = Counter[str](), Counter[str](), Counter[str]()
        self.is_final = False
        """Whether the figures are. The posts that are taught after that can end no run."""
        self._latest: dict[str, str] = {}
        self._streaks: dict[str, _Streak] = {}

    def count(self, action: str, calls: int, failures: Sequence[CallFailed]) -> None:
        """Count calls to `predict` or to `learn`. Raises `TooManyFailures`."""
        self.calls[action] += calls
        for failure in failures:
            self.failed[action] += 1
            self.by_cause[failure.cause if action == "predict" else f"learn {failure.cause}"] += 1
            self._latest[action] = str(failure)
        if not failures or self.is_final:
            return
        if excess := self.excess(LEAST_CALLS) or self._outage(action, len(failures)):
            raise TooManyFailures(excess)

    def excess(self, least_calls: int = 0) -> str | None:
        """A sentence on the failures, if they are above the limit."""
        for action, failed in self.failed.items():
            if failed > round(self.limit * max(self.calls[action], least_calls), 6):
                latest = f"; the latest: {self._latest[action]}" if action in self._latest else ""
                return (
                    f"model {self._model} failed {failed:,} of {self.calls[action]:,} calls to "
                    f"{action}, above --max-errors {100 * self.limit:g}%{latest}"
                )
        return None

    def figures(self) -> dict[str, Any]:
        """What a result says of them."""
        causes = {"errors_by_cause": dict(self.by_cause.most_common())} if self.by_cause else {}
        return {"errors": self.by_cause.total(), **causes}

    def save(self) -> dict[str, dict[str, int]]:
        return {name: dict(getattr(self, name)) for name in ("calls", "failed", "by_cause")}

    def load(self, saved: Mapping[str, Mapping[str, int]]) -> None:
        for name in ("calls", "failed", "by_cause"):
            getattr(self, name).update(saved.get(name, {}))

    def _outage(self, action: str, new_failures: int) -> str | None:
        """After a long sound run, timeouts would take hours to raise the share above the limit."""
        now, failed = time.monotonic(), self.failed[action]
        sound, streak = self.calls[action] - failed, self._streaks.get(action)
        if streak is None or streak.sound_before != sound:
            streak = self._streaks[action] = _Streak(now, failed - new_failures, sound)
        count, seconds = failed - streak.failed_before, now - streak.started
        if self.limit == 1 or seconds < HUNG_SECONDS or count <= self.limit * LEAST_CALLS:
            return None
        return (
            f"model {self._model} failed its last {count:,} calls to {action}, "
            f"over {seconds:.0f}s; the latest: {self._latest[action]}"
        )


def failures_in_words(model: str, figures: Mapping[str, Any]) -> str:
    """A note for a table, from a model's figures."""
    causes = ", ".join(f"{cause}: {n:,}" for cause, n in figures["errors_by_cause"].items())
    return f"Failed calls of {model} ({causes})."
