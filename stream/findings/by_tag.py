"""Each tag's precision and recall, and the posts and tags on which two models differ most."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.measuring import MeasureObserver, require_same
from tagstream.stream.observer import Step
from tagstream.stream.result import Result
from tagstream.stream.scoring.measures import Measure
from tagstream.stream.scoring.tally import Arrays, first_tags, packed, unpacked

USUAL_K = 5

Pair = tuple[str, str]


class ByTag(MeasureObserver):
    """Reports `extras["by_tag"]`, the most used tags first. It looks as far as `measure` does."""

    saved_as = "--by-tag"

    def __init__(self, measure: Measure) -> None:
        super().__init__([measure] if measure.is_a_mean else ["f1@5"])
        self._k = measure.k or USUAL_K

    def start(self, evaluation: Evaluation) -> None:
        super().start(evaluation)
        self.k = min(self._k, self.top)
        self.posts = Counter[str]()
        self.recommended = {name: Counter[str]() for name in self.models}
        self.hits = {name: Counter[str]() for name in self.models}

    def observe(self, step: Step) -> None:
        self.posts.update(step.batch.columns["tags"].filter(step.scored).flatten().to_pylist())
        for name in self.models:
            output = step.outputs[name]
            lists = output.recommended(slice(None)).filter(step.scored)
            rows, places, tags = first_tags(lists, self.k)
            is_hit = output.outcomes[step.scored][rows] >> places & 1 > 0
            self.recommended[name].update(tags.to_pylist())
            self.hits[name].update(tags.filter(is_hit).to_pylist())

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        tags = sorted(set(self.posts).union(*self.recommended.values()))
        tags.sort(key=self.posts.__getitem__, reverse=True)
        result.extras["by_tag"] = {"k": self.k, "tags": list(map(self.entry, tags))}

    def entry(self, tag: str, models: Sequence[str] = ()) -> dict[str, Any]:
        posts, found = self.posts[tag], {}
        for name in models or self.models:
            recommended, hits = self.recommended[name][tag], self.hits[name][tag]
            found[name] = {
                "recommended": recommended,
                "hits": hits,
                "precision": hits / recommended if recommended else None,
                "recall": hits / posts if posts else None,
            }
        return {"tag": tag, "posts": posts, "models": found}

    def save(self) -> Arrays:
        return {"for": packed(self._purpose()), "counts": packed(self._counters())}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        require_same("tags counted for", arrays["for"], self._purpose())
        for counter, counts in zip(self._counters(), unpacked(arrays["counts"]), strict=True):
            counter.update(counts)

    def _purpose(self) -> list[str]:
        return [f"the first {self.k} of a list"]

    def _counters(self) -> list[Counter[str]]:
        return [self.posts, *self.recommended.values(), *self.hits.values()]


class Disagreements(ByTag):
    """Reports `extras["disagreements"]`: for each pair, `most` posts and `most` tags.

    Posts differ in the measure, and tags in their hits. Of equal posts the earliest come first.
    """

    saved_as = "--disagreements"

    def __init__(self, measure: Measure, pairs: Sequence[Pair], most: int) -> None:
        super().__init__(measure)
        self._pairs, self._most = pairs, most

    def start(self, evaluation: Evaluation) -> None:
        super().start(evaluation)
        self._pairs = [pair for pair in self._pairs if set(pair) <= set(self.models)]
        self._kept: list[list[dict[str, Any]]] = [[] for _ in self._pairs]

    def observe(self, step: Step) -> None:
        super().observe(step)
        rows = np.flatnonzero(step.scored)
        values = self.values(self.outcomes(step, rows), self.past_values(rows))[..., 0]
        for pair, kept in zip(self._pairs, self._kept, strict=True):
            both = values[:, list(map(self.models.index, pair))]
            gaps = np.nan_to_num(np.abs(both[:, 0] - both[:, 1]))
            places = np.flatnonzero(gaps > (_gap(kept[-1]) if len(kept) == self._most else 0))
            for place in places[np.argsort(-gaps[places], kind="stable")[: self._most]]:
                kept.append(_post_entry(step, int(rows[place]), pair, both[place].tolist()))
            kept.sort(key=_gap, reverse=True)
            del kept[self._most :]

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        result.extras["disagreements"] = [
            {"model": pair[0], "against": pair[1], "metric": self.metrics[0], "k": self.k}
            | {"posts": kept, "tags": self._tags(pair)}
            for pair, kept in zip(self._pairs, self._kept, strict=True)
        ]

    def save(self) -> Arrays:
        return super().save() | {"posts": packed(self._kept)}

    def load(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        super().load(arrays)
        self._kept = unpacked(arrays["posts"])

    def _purpose(self) -> list[str]:
        pairs = (" against ".join(pair) for pair in self._pairs)
        return [*super()._purpose(), f"--disagreements {self._most}", *self.metrics, *pairs]

    def _tags(self, pair: Pair) -> list[dict[str, Any]]:
        ours, theirs = (self.hits[name] for name in pair)
        gaps = {tag: gap for tag in self.posts if (gap := abs(ours[tag] - theirs[tag]))}
        tags = sorted(gaps, key=lambda tag: (-gaps[tag], tag))[: self._most]
        return [self.entry(tag, pair) for tag in tags]


def _post_entry(step: Step, row: int, pair: Pair, values: Sequence[float]) -> dict[str, Any]:
    [post] = step.batch[row : row + 1]
    lists = (step.outputs[name].recommended(slice(row, row + 1))[0].as_py() for name in pair)
    return {
        "user": post.user,
        "resource": post.resource,
        "time": post.time,
        "text": post.text,
        "tags": list(post.tags),
        "recommended": dict(zip(pair, lists, strict=True)),
        "values": dict(zip(pair, values, strict=True)),
    }


def _gap(entry: Mapping[str, Any]) -> float:
    ours, theirs = entry["values"].values()
    return float(abs(ours - theirs))
