"""TIM with a fallback that cannot be compiled into it."""

from collections.abc import Sequence
from typing import Any

from tagstream.models.adapters.base import Answer, Query, ask
from tagstream.models.adapters.combined import Combination
from tagstream.models.registry import Model, spec_of
from tagstream.models.session_detector import SessionDetector


class WithFallback(Combination):
    """TIM's tags while a session goes on, and any other model's when a new one is expected.

    `TIM(fallback=...)` gives one of these unless the fallback is a built-in model.
    """

    def __init__(self, tim: Any, fallback: Model) -> None:
        super().__init__([tim, fallback], None)
        self.parts.append(SessionDetector(tim.kappa, tim.k))

    def description(self) -> str:
        tim, fallback = map(spec_of, self.parts[:2])
        return f"{tim}{',' if ':' in tim else ':'}fallback=({fallback})"

    def rank_many(self, xs: Sequence[Query]) -> list[Answer]:
        tim, fallback, detector = self.parts
        starts = list(map(detector.predict_one, xs))
        answers: dict[int, Answer] = {}
        for model, is_new in ((tim, False), (fallback, True)):
            if rows := [row for row in range(len(xs)) if starts[row] == is_new]:
                answers |= dict(zip(rows, ask(model, [xs[r] for r in rows], self.top), strict=True))
        return [answers[row] for row in range(len(xs))]
