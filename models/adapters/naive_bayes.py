"""The default classifier of `-m river`."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from river import base

from tagstream.posts.post import MAX_TOP


class NaiveBayes(base.Classifier):
    """The same model as River's `MultinomialNB`, whose time grows with the square of the classes.

    It gives only the `MAX_TOP` likeliest classes, with any that tie with them.
    """

    def __init__(self, alpha: float = 0.1) -> None:
        self.alpha = alpha
        self._rows: dict[str, int] = {}
        self._classes: list[str] = []
        self._examples, self._words = np.zeros((2, 0))
        self._uses = defaultdict[str, Counter[int]](Counter)  # by word and row

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, int], y: Any) -> None:
        if (row := self._rows.setdefault(y, len(self._rows))) == len(self._classes):
            self._classes.append(y)
            self._examples, self._words = np.append(self._examples, 0), np.append(self._words, 0)
        self._examples[row] += 1
        self._words[row] += sum(x.values())
        for word, count in x.items():
            self._uses[word][row] += count

    def predict_proba_one(self, x: dict[Any, int], **_: Any) -> dict[Any, float]:
        if not self._uses:
            return {}
        smoothed_words = self._words + self.alpha * len(self._uses)
        logs = np.log(self._examples) - sum(x.values()) * np.log(smoothed_words)
        for word, count in x.items():
            if uses := self._uses.get(word):
                rows, counts = np.fromiter(uses, np.int64), np.fromiter(uses.values(), np.float64)
                logs[rows] += count * np.log1p(counts / self.alpha)
        odds = np.exp(logs - logs.max())
        best = np.flatnonzero(logs >= np.sort(logs)[-MAX_TOP:][0])
        tags = map(self._classes.__getitem__, best.tolist())
        return dict(zip(tags, (odds[best] / odds.sum()).tolist(), strict=True))
