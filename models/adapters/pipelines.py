"""Text classifiers of scikit-learn and River as tag recommenders.

Each tag of a post is one example, of the title with that tag as its class. So any classifier of
many classes will do, and its most likely classes are the tags.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from tagstream.models.adapters.base import Adapter, Answer, Query, Tags
from tagstream.models.adapters.naive_bayes import NaiveBayes
from tagstream.models.adapters.retrained import Retrained
from tagstream.models.answers import CallFailed, clean_answer
from tagstream.models.parameters import whole
from tagstream.models.registry import import_named
from tagstream.posts.errors import InputError

_SCORES_AT_ONCE = 1 << 20


class Sklearn(Retrained):
    """A scikit-learn pipeline on titles, retrained every so often.

    Parameters
    ----------
    pipeline
        It takes texts, and has `predict_proba` or `decision_function`. With `-m`, the dotted path
        of one, or of a function that makes one. The default is naive Bayes on word counts.
    every, window
        As for `retrained`.
    tags
        Only so many of the commonest tags are classes. A training's memory grows with them.
    """

    name = "sklearn"

    def __init__(
        self,
        pipeline: Any = None,
        every: float | str = "7d",
        window: float | str | None = None,
        tags: int = 200,
        seed: int | None = None,
    ) -> None:
        try:
            from sklearn import base, naive_bayes
            from sklearn.feature_extraction.text import CountVectorizer
            from sklearn.pipeline import make_pipeline
        except ImportError:
            raise InputError("it needs scikit-learn: pip install 'tagstream[sklearn]'") from None
        self.pipeline, self.tags = pipeline, whole("tags", tags, 2)
        if pipeline is None:
            pipeline = make_pipeline(CountVectorizer(), naive_bayes.MultinomialNB(alpha=0.1))
        pipeline = base.clone(_found(pipeline, "predict_proba", "decision_function"))
        unseeded = [
            key
            for key, value in pipeline.get_params().items()
            if key.endswith("random_state") and value is None
        ]
        pipeline.set_params(**dict.fromkeys(unseeded, seed or 0))
        super().__init__(_TitleClassifier(pipeline, tags), every, window, seed)

    def _ask(self, model: Any, xs: list[Query]) -> list[Answer]:
        return list(map(dict.fromkeys, model.best_tags(xs, self.top)))


class _TitleClassifier:
    def __init__(self, pipeline: Any, most_tags: int) -> None:
        self._pipeline, self._most_tags = pipeline, most_tags
        self._tags: list[str] = []

    def fit(self, xs: Sequence[Query], ys: Sequence[Tags]) -> None:
        examples = [
            (x["text"], tag) for x, y in zip(xs, ys, strict=True) if x.get("text") for tag in y
        ]
        counts = Counter(tag for _, tag in examples)
        self._tags = sorted(sorted(counts, key=lambda tag: (-counts[tag], tag))[: self._most_tags])
        if len(self._tags) > 1:  # classifiers refuse a single class
            classes = {tag: number for number, tag in enumerate(self._tags)}
            examples = [(title, tag) for title, tag in examples if tag in classes]
            self._pipeline.fit([title for title, _ in examples], [classes[t] for _, t in examples])

    def best_tags(self, xs: Sequence[Query], top: int) -> list[list[str]]:
        if len(self._tags) < 2:
            return [self._tags] * len(xs)
        pipeline, tags = self._pipeline, np.array(self._tags, object)
        score = getattr(pipeline, "decision_function", None) or pipeline.predict_proba
        answers, rows = [], max(_SCORES_AT_ONCE // len(tags), 1)
        for start in range(0, len(xs), rows):
            scores = score([x.get("text", "") for x in xs[start : start + rows]])
            if scores.ndim == 1:  # of two classes, the second's margin
                scores = np.column_stack([-scores, scores])
            answers += tags[np.argsort(-scores, kind="stable")[:, :top]].tolist()
        return answers


class River(Adapter):
    """A River pipeline on titles, which learns post by post.

    Parameters
    ----------
    pipeline
        It takes a text, and has `predict_proba_one`. With `-m`, the dotted path of one, or of a
        function that makes one. The default is naive Bayes on word counts.
    """

    name = "river"

    def __init__(self, pipeline: Any = None) -> None:
        self.pipeline = pipeline
        if pipeline is None:
            from river.feature_extraction import BagOfWords

            pipeline = BagOfWords() | NaiveBayes()
        found = _found(pipeline, "predict_proba_one")
        self._classifier = found.clone() if isinstance(pipeline, str) else found
        self.parts = [self._classifier]

    def rank_many(self, xs: Sequence[Query]) -> list[Answer]:
        score = self._classifier.predict_proba_one
        return [clean_answer(score(x.get("text", "")), self.top) for x in xs]

    def absorb_many(self, xs: Sequence[Query], ys: Sequence[Tags]) -> list[CallFailed]:
        for x, tags in zip(xs, ys, strict=True):
            for tag in tags if x.get("text") else ():
                self._classifier.learn_one(x["text"], tag)
        return []


def _found(pipeline: Any, *methods: str) -> Any:
    """The pipeline itself, which must have one of the methods."""
    if isinstance(pipeline, str):
        pipeline = import_named(pipeline)
        pipeline = pipeline() if callable(pipeline) else pipeline
    if not any(hasattr(pipeline, method) for method in methods):
        raise InputError(f"the pipeline has no {' or '.join(methods)}, to rank tags by")
    return pipeline
