"""Trying a grid's candidates on the earlier period, for `tune` and for a study alike."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tagstream.models.registry import find_class, parse_spec
from tagstream.posts.errors import InputError
from tagstream.stream.experiments.studies.cells import Job
from tagstream.stream.experiments.studies.code import UserCode
from tagstream.stream.experiments.studies.data import SharedPosts, count_scored, find_cut
from tagstream.stream.experiments.tuning.grid import Maker, make
from tagstream.stream.scoring.measures import measure_of
from tagstream.stream.services import services_of
from tagstream.stream.specs.run import Spec


@dataclass(frozen=True)
class EarlierPeriod:
    """The posts before those that a spec scores, and the measure to choose by."""

    spec: Spec
    posts: int
    scored: int
    later_start: float

    @classmethod
    def of(cls, later: Spec, posts: SharedPosts, metric: str) -> "EarlierPeriod":
        count, later_start = find_cut(posts, later.protocol.score_last)
        spec = later.updated(score_last=None, metrics=[metric])
        scored = count_scored(posts.first(count), spec.protocol, "the earlier period")
        return cls(spec, count, scored, later_start)

    def trials(self, candidates: Mapping[str, Maker]) -> list[Job]:
        return [Job(self.spec, name, model, self.posts) for name, model in candidates.items()]

    def ranked(self, figures: Mapping[str, float | None]) -> dict[str, float | None]:
        """The best first, and of equally good candidates the first in the grid."""
        sign = 1 if measure_of(self.spec.study.metrics[0]).lower_is_better else -1
        order = sorted(figures, key=lambda n: (figures[n] is None, sign * (figures[n] or 0)))
        return {name: figures[name] for name in order}


def code_of(models: Iterable[Maker], metrics: Iterable[str]) -> UserCode:
    """The user's files that these models and measures need."""
    names = []
    for model in models:
        named = [model] if isinstance(model, str) else []
        made = find_class(parse_spec(model)[0]) if isinstance(model, str) else model
        names += [*named, getattr(getattr(made, "func", made), "__module__", "")]
    functions = [measure.of_a_post for measure in map(measure_of, metrics)]
    return UserCode.of({*names, *(getattr(function, "__module__", "") for function in functions)})


def check_services(runs: Mapping[Maker, int]) -> None:
    """Refuse to teach one service the same posts in several runs. `runs` counts each model's."""
    uses = Counter[str]()
    for model, count in runs.items():
        for _, service in services_of({"": make(model, 0)}):
            if service.learn_url or service.reset:
                uses[service.url] += count
            if uses[service.url] > 1:
                raise InputError(
                    f"{service.url} would learn the posts in one run and be asked about them in "
                    "another: it needs learn=false and no reset"
                )
