"""Any models as one: a rank fusion and a back-off."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tagstream.models import archive
from tagstream.models.adapters.base import Adapter, Answer, Query, Tags, ask, teach
from tagstream.models.answers import CallFailed, Ranked
from tagstream.models.base import CompiledModel
from tagstream.models.descriptions import split_outside_brackets, unwrapped
from tagstream.models.logged import Logged
from tagstream.models.parameters import flag, number
from tagstream.models.parts.ranking import rounded
from tagstream.models.registry import Model, create, require_model
from tagstream.posts.errors import InputError

_PART = "part of a model"


def as_part(model: Model | str, seed: int | None) -> Any:
    """A model that another can call."""
    made = create(model, seed) if isinstance(model, str) else model
    require_model(made, type(made).__name__)
    if isinstance(made, Logged):
        raise InputError("logged is scored from the posts, and cannot be part of another model")
    return made


def can_save(model: object) -> bool:
    """Whether a model that is called from Python can be put in a checkpoint."""
    if isinstance(model, Combination):
        return all(_learns_into_arrays(part) or can_save(part) for part in model.parts)
    return all(callable(getattr(model, method, None)) for method in ("save", "load"))


def _learns_into_arrays(model: object) -> bool:
    return isinstance(model, CompiledModel) and type(model).learn_one is CompiledModel.learn_one


class Combination(Adapter):
    """Every part learns every post. A call fails if a part's does."""

    parts: list[Any]

    def __init__(self, models: Sequence[Model | str] | str, seed: int | None) -> None:
        if isinstance(models, str):
            models = [unwrapped(part) for part in split_outside_brackets(models, "+")]
        if not isinstance(models, Sequence) or len(models) < 2:
            raise InputError(f"name two or more models, as in {self.name}:models=bll_c+mp")
        self.parts, self.seed = [as_part(model, seed) for model in models], seed

    @property
    def models(self) -> list[Any]:
        return self.parts

    @property
    def scope(self) -> str:
        """Called from Python, a part learns all of each post, so only `user` lets it skip any."""
        scopes = {getattr(part, "scope", "whole") for part in self.parts}
        return "whole" if "whole" in scopes else "user" if scopes == {"user"} else "shared"

    def absorb_many(self, xs: Sequence[Query], ys: Sequence[Tags]) -> list[CallFailed]:
        return [failure for part in self.parts for failure in teach(part, xs, ys)][: len(xs)]

    def save(self, path: Path) -> None:
        for place, part in enumerate(self.parts):
            own = Path(path, str(place), "model")
            own.parent.mkdir(parents=True, exist_ok=True)
            if _learns_into_arrays(part):
                archive.write(own, _PART, part.to_arrays())
            else:
                part.save(own)

    def load(self, path: Path) -> None:
        for place, part in enumerate(self.parts):
            own = Path(path, str(place), "model")
            if _learns_into_arrays(part):
                part.restore(*archive.read(own, _PART))
            elif isinstance(loaded := part.load(own), type(part)):  # it may be a class method
                self.parts[place] = loaded


class Backoff(Combination):
    """The first model's tags, and the next one's where they run short.

    Parameters
    ----------
    models
        Two or more, as a list or joined by `+`, as in `bll_c+mp`.
    fill
        Whether a short list is filled up. If not, the next model is asked only after an empty one.

    Examples
    --------
    >>> model = Backoff(["mp_u", "mp"])
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["python"])
    >>> model.learn_one({"user": "u2", "resource": "r2", "time": 60}, ["rust"])
    >>> model.predict_one({"user": "u2", "resource": "r3", "time": 120})
    ['rust', 'python']
    """

    name = "backoff"

    def __init__(
        self, models: Sequence[Model | str] | str = (), fill: bool = True, seed: int | None = None
    ) -> None:
        super().__init__(models, seed)
        self.fill = flag("fill", fill)

    def rank_many(self, xs: Sequence[Query]) -> list[Answer]:
        answers: list[Answer] = [{} for _ in xs]
        enough = self.top if self.fill else 1
        for part in self.parts:
            short = {
                row: tags
                for row, tags in enumerate(answers)
                if not isinstance(tags, CallFailed) and len(tags) < enough
            }
            if not short:
                break
            found = ask(part, [xs[row] for row in short], self.top)
            for (row, tags), more in zip(short.items(), found, strict=True):
                answers[row] = more if isinstance(more, CallFailed) else self._joined(tags, more)
        return answers

    def _joined(self, first: Ranked, then: Ranked) -> Ranked:
        return dict.fromkeys(list(first | then)[: self.top])


class Fusion(Combination):
    """Tags that several models rank high: each scores Σ weight / (k + rank) over the models.

    This is reciprocal rank fusion. It reads only ranks, so the models' scores need not compare.

    Parameters
    ----------
    models
        Two or more, as a list or joined by `+`, as in `bll_c+lhkm`.
    weights
        One for each model, as a list or as `2+1`. They are equal unless given.
    k
        The smaller, the more a first place counts against agreement further down.

    Examples
    --------
    >>> model = Fusion(["mp_u", "mp_r"])
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["art", "python"])
    >>> model.learn_one({"user": "u2", "resource": "r2", "time": 60}, ["python", "rust"])
    >>> model.predict_one({"user": "u1", "resource": "r2", "time": 120})
    ['python', 'art', 'rust']
    """

    name = "fusion"

    def __init__(
        self,
        models: Sequence[Model | str] | str = (),
        weights: Sequence[float] | str | None = None,
        k: float = 60,
        seed: int | None = None,
    ) -> None:
        super().__init__(models, seed)
        self.weights, self.k = weights, number("k", k)
        given: Any = weights.split("+") if isinstance(weights, str) else weights
        try:
            self._weights = [1.0] * len(self.parts) if given is None else list(map(float, given))
        except (TypeError, ValueError):
            self._weights = []
        if len(self._weights) != len(self.parts):
            raise InputError(f"weights must be a number for each model, as in 2+1, not {weights!r}")
        for weight in self._weights:
            number("a weight", weight)
        if not any(self._weights):
            raise InputError("a weight must be above 0, or nothing would be recommended")

    def rank_many(self, xs: Sequence[Query]) -> list[Answer]:
        by_part = [ask(part, xs, self.top) for part in self.parts]
        return [self._fused(answers) for answers in zip(*by_part, strict=True)]

    def _fused(self, answers: Sequence[Answer]) -> Answer:
        scores: dict[str, float] = {}
        for weight, answer in zip(self._weights, answers, strict=True):
            if isinstance(answer, CallFailed):
                return answer
            for rank, tag in enumerate(answer if weight else (), 1):
                scores[tag] = scores.get(tag, 0.0) + weight / (self.k + rank)
        # Rounding lets the same terms in another order tie.
        best = sorted([(-rounded(score), tag) for tag, score in scores.items()])
        return {tag: -negated for negated, tag in best[: self.top]}
