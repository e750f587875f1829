"""Where the time goes: in each model for single events, and on a post's way to its score."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagstream.posts.source import Source
from tagstream.replay.pacing import Paced
from tagstream.stream.monitor.measures.durations import Durations
from tagstream.stream.monitor.measures.notes import Rounds

STAGES = {
    "replayer": "replayer lateness",
    "transit": "transit and queueing",
    "models": "model time",
}
"""Planned to sent; sent to the start of the post's round, queueing included; that round."""


@dataclass(frozen=True)
class Timings:
    end_to_end: Durations
    """From when a post was *planned* to be sent, so that a stalled sender hides nothing."""

    stages: dict[str, Durations]
    predict: dict[str, Durations]
    learn: dict[str, Durations]

    @classmethod
    def empty(cls, models: Iterable[str], digits: int = 2) -> "Timings":
        names = list(models)
        groups = list(STAGES), names, names
        return cls(Durations(digits), *({key: Durations(digits) for key in g} for g in groups))

    def add(self, rounds: Rounds, source: Source) -> None:
        for name, work in rounds.work.items():
            self.predict[name].add(work.predicting[work.predicted])
            self.learn[name].add(work.learning)
        timed = np.flatnonzero((rounds.scored | rounds.late) & ~np.isnan(rounds.planned))
        planned, sent = rounds.planned[timed], rounds.sent[timed]
        free, started, finished = rounds.spans[timed].T
        if isinstance(source, Paced):
            # Such a replayer has to wait for the round before, and that wait is queueing.
            sent = planned + np.maximum(sent - np.maximum(planned, free), 0)
        self.end_to_end.add((finished - planned) * 1e9)
        parts = sent - planned, started - sent, finished - started
        for stage, seconds in zip(self.stages.values(), parts, strict=True):
            stage.add(seconds * 1e9)

    def copy(self) -> "Timings":
        groups = self.stages, self.predict, self.learn
        copies = ({key: durations.copy() for key, durations in g.items()} for g in groups)
        return Timings(self.end_to_end.copy(), *copies)

    def save(self) -> list[dict[str, Any]]:
        return [durations.save() for durations in self._all()]

    def load(self, saved: list[dict[str, Any]]) -> None:
        for durations, own in zip(self._all(), saved, strict=False):
            durations.load(own)

    def _all(self) -> list[Durations]:
        """Model by model, so that what was saved with fewer models is a beginning of it."""
        models = (own[name] for name in self.predict for own in (self.predict, self.learn))
        return [self.end_to_end, *self.stages.values(), *models]

    def to_dict(self) -> dict[str, Any]:
        return {
            "end_to_end": self.end_to_end.summary(),
            "stages": {stage: durations.summary() for stage, durations in self.stages.items()},
            "models": {
                name: {"predict": predict.summary(), "learn": self.learn[name].summary()}
                for name, predict in self.predict.items()
            },
        }
