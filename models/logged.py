"""The suggestions that a live system made, as a model."""

from typing import Any


class Logged:
    """Stands for the suggestions that a live system recorded in each post.

    The evaluator scores the post's `suggested` field in its place. It learns nothing.
    """

    name = "logged"
    scope = "user"

    def learn_one(self, x: Any, y: Any) -> None:
        """There is nothing to learn: the live system already has."""

    def predict_one(self, x: Any) -> list[str]:
        return list(x.get("suggested", ()))
