"""Another model, of any kind, whose answers are among `blend`'s signals."""

from collections.abc import Sequence
from typing import Any

from tagstream.models.adapters.base import Answer, Query, ask
from tagstream.models.adapters.combined import Combination
from tagstream.models.base import TOP, Recommender


class Adviser(Combination):
    """Asks, teaches and saves the model. It always takes `TOP` tags, with any scores."""

    def __init__(self, model: Any) -> None:
        self.parts = [model]

    def begin(self, top: int, delay: float) -> None:
        super().begin(TOP, delay)

    def rank_many(self, xs: Sequence[Query]) -> list[Answer]:
        [model] = self.parts
        if getattr(type(model), "predict_one", None) is Recommender.predict_one:
            return [model.score_one(x) for x in xs]
        return ask(model, xs, TOP)
