"""What adapters share, and how a model of any kind is called with many posts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from river.base import Estimator

from tagstream.models.answers import CallFailed, Ranked, clean_answer
from tagstream.models.base import TOP, Recommender

Query = Mapping[str, Any]
Tags = Sequence[str]
Answer = Ranked | CallFailed


class Adapter(ABC):
    """A model that takes many posts at once, and returns failed calls instead of raising them."""

    name: ClassVar[str]
    """What `-m` calls it."""

    parts: Sequence[Any] = ()
    """The models that it asks and teaches."""

    top = TOP
    delay = 0.0

    @abstractmethod
    def rank_many(self, xs: Sequence[Query]) -> list[Answer]:
        """The best `top` tags for each post."""

    @abstractmethod
    def absorb_many(self, xs: Sequence[Query], ys: Sequence[Tags]) -> list[CallFailed]:
        """Learn the posts in order."""

    def begin(self, top: int, delay: float) -> None:
        """A run begins, which takes `top` tags and withholds a post's own for `delay` seconds."""
        self.top, self.delay = top, delay
        for part in self.parts:
            if isinstance(part, Adapter):
                part.begin(top, delay)

    def close(self) -> None:
        """Release connections and threads. A later call opens them again."""
        for part in self.parts:
            if isinstance(part, Adapter):
                part.close()

    def learners(self) -> list[Any]:
        """The models that learning changes: as a rule this one and its parts."""
        return [self, *(learner for part in self.parts for learner in learners(part))]

    def predict_one(self, x: Query) -> list[str]:
        """The best tags for the post `x`, best first."""
        [answer] = self.rank_many([x])
        if isinstance(answer, CallFailed):
            raise answer
        return list(answer)

    def learn_one(self, x: Query, y: Iterable[str]) -> None:
        """Learn that the post `x` has the tags `y`."""
        for failure in self.absorb_many([x], [list(y)]):
            raise failure


def with_parts(model: object) -> Iterator[Any]:
    """A model, its parts, theirs, and so on."""
    yield model
    for part in model.parts if isinstance(model, Adapter | Recommender) else ():
        yield from with_parts(part)


def with_held(model: object) -> list[Any]:
    """As `with_parts`, and also the models that a user's own keeps in its attributes."""
    found, left = {}, [model]
    while left:
        if id(one := left.pop()) not in found:
            found[id(one)] = one
            left += one.parts if isinstance(one, Adapter) else _held_by(one)
    return list(found.values())


def _held_by(model: object) -> Iterator[Any]:
    """A list or dict is judged by its first value, since most are large and hold no model."""
    if type(model).__module__.startswith("tagstream."):  # those inside it never learn themselves
        return
    for value in getattr(model, "__dict__", {}).values():
        values = value.values() if isinstance(value, dict) else value
        if _is_model(value):
            yield value
        elif isinstance(value, list | tuple | dict) and _is_model(next(iter(values), None)):
            yield from filter(_is_model, values)


def _is_model(value: object) -> bool:
    return all(
        hasattr(type(value), f"{action}_one") or hasattr(type(value), f"{action}_many")
        for action in ("learn", "predict")
    )


def caveats_of(models: Iterable[object]) -> list[str]:
    """What a result should say about these models and their parts, each thing once."""
    parts = (part for model in models for part in with_parts(model))
    notes = (note for part in parts if isinstance(part, Recommender) for note in part.caveats)
    return list(dict.fromkeys(notes))


def learners(model: object) -> list[Any]:
    return model.learners() if isinstance(model, Adapter) else [model]


def has_batch_method(model: object, method: str) -> bool:
    """River's pipelines have both methods, whether or not their steps do, so those do not count."""
    found = getattr(model, method, None)
    return callable(found) and not (getattr(found, "__module__", "") or "").startswith("river.")


def ask(model: Any, xs: Sequence[Query], top: int) -> list[Answer]:
    """What any model answers to each post."""
    if isinstance(model, Adapter):
        return model.rank_many(xs)
    if has_batch_method(model, "predict_many"):
        try:
            return clean_answers(model.predict_many(_as_batch(model, xs)), len(xs), top)
        except CallFailed as failure:
            return [failure] * len(xs)
    answers: list[Answer] = []
    takes_top = type(model).predict_one is Recommender.predict_one
    for x in xs:
        try:
            found = model.predict_one(x, top) if takes_top else model.predict_one(dict(x))
            answers.append(dict.fromkeys(found) if takes_top else clean_answer(found, top))
        except CallFailed as failure:
            answers.append(failure)
    return answers


def teach(model: Any, xs: Sequence[Query], ys: Sequence[Tags]) -> list[CallFailed]:
    """Have any model learn the posts in order. It is given copies, which it may keep or change."""
    if isinstance(model, Adapter):
        return model.absorb_many(xs, ys)
    if has_batch_method(model, "learn_many"):
        try:
            model.learn_many(_as_batch(model, xs), _as_labels(model, ys))
        except CallFailed as failure:
            return [failure] * len(xs)
        return []
    failures = []
    for x, y in zip(xs, ys, strict=True):
        try:
            model.learn_one(dict(x), list(y))
        except CallFailed as failure:
            failures.append(failure)
    return failures


def clean_answers(answers: Any, posts: int, top: int) -> list[Answer]:
    """From an answer for each post, or a data frame of scores with a column for each tag."""
    if hasattr(answers, "columns"):
        answers = answers.to_dict("records")
    if isinstance(answers, str | Mapping) or not isinstance(answers, Iterable):
        raise TypeError(f"expected an answer for each post, but got a {type(answers).__name__}")
    cleaned: list[Answer] = [clean_answer(answer, top) for answer in answers]
    if len(cleaned) != posts:
        raise ValueError(f"expected {posts:,} answers, one a post, but got {len(cleaned):,}")
    return cleaned


def _as_batch(model: object, xs: Sequence[Query]) -> Any:
    """River's estimators take data frames, by its convention, and any other model lists."""
    if not isinstance(model, Estimator):
        return list(map(dict, xs))
    import pandas as pd

    return pd.DataFrame(xs)


def _as_labels(model: object, ys: Sequence[Tags]) -> Any:
    lists = list(map(list, ys))
    if not isinstance(model, Estimator):
        return lists
    import pandas as pd

    return pd.Series(lists, name="tags")
