"""Whether the posts had any text for content models to read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from tagstream.posts.batch import Batch
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer, Step
from tagstream.stream.result import Result


def has_text(batch: Batch) -> bool:
    return bool(pc.max(pc.binary_length(batch.columns["text"])).as_py())


class TextWatch(Observer):
    """Sets `extras["without_text"]` if some posts were met, and none had text."""

    optional = True

    def __init__(self) -> None:
        self._met_posts = self._met_text = False

    def observe(self, step: Step) -> None:
        self._met_posts, self._met_text = True, self._met_text or has_text(step.batch)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        if self._met_posts and not self._met_text:
            result.extras["without_text"] = True

    def save(self) -> dict[str, Any]:
        return {"met": np.array([self._met_posts, self._met_text])}

    def load(self, arrays: Mapping[str, Any]) -> None:
        self._met_posts, self._met_text = arrays["met"].tolist()
