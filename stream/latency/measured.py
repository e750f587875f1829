"""What a load test gathers, whether the models are in process or a service."""

from collections.abc import Collection
from typing import Any

from tagstream.stream.latency.plan import LoadPlan
from tagstream.stream.latency.progression import Progression
from tagstream.stream.monitor.measures.timings import Timings
from tagstream.stream.runners.failures import Failures

DIGITS = 3


class Measured:
    def __init__(self, plan: LoadPlan, models: Collection[str]) -> None:
        self.timings, self.progression = Timings.empty(models, DIGITS), Progression(plan)
        self.figures: dict[str, dict[str, Any]] = {}  # of each model, beside its times
        self.failures: dict[str, Failures] = {}
        self.sent = 0  # the warm-up's included
        self.scored = self.unscored = 0  # of the measured posts
        self.held_back = 0  # measured posts that waited for room among those in flight
        self.handled = 0  # since the warm-up ended, any of its backlog included
        self.seconds = 0.0  # in which those were handled
        self.interrupted = False
