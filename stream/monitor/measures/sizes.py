"""How much memory each model's state holds."""

import time
from collections.abc import Mapping

from tagstream.stream.runners.base import ModelRunner

SHARE = 0.002
"""Measuring walks all of a state, so it gets at most this share of the time."""


class StateSizes:
    """A plain Python model is measured as River does it, if it is a River estimator."""

    def __init__(self, runners: Mapping[str, ModelRunner]) -> None:
        self._runners = runners
        self._due = 0.0
        self.bytes: dict[str, int] = {}

    def measure_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.measure()

    def measure(self) -> None:
        began = time.thread_time()
        sizes = {name: _size(runner) for name, runner in self._runners.items()}
        self.bytes = {name: size for name, size in sizes.items() if size is not None}
        self._due = time.monotonic() + (time.thread_time() - began) / SHARE


def _size(runner: ModelRunner) -> int | None:
    size = runner.state_bytes()
    return getattr(runner.model, "_raw_memory_usage", None) if size is None else size
