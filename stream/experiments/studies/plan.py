"""Checking a whole study, and working out its jobs, before any of them runs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.replay.api import open_posts
from tagstream.stream.experiments.studies.cells import Job
from tagstream.stream.experiments.studies.data import SharedPosts, count_scored
from tagstream.stream.experiments.tuning.grid import Grid, Maker, usual_values
from tagstream.stream.experiments.tuning.trials import EarlierPeriod, check_services
from tagstream.stream.monitor.redaction import public_names
from tagstream.stream.scoring.measures import measures_of
from tagstream.stream.specs.experiments import LATER_PERIOD
from tagstream.stream.specs.run import Spec
from tagstream.stream.specs.studies import Experiment, StudySpec, at

USUAL_METRICS = ("f1@5", "mrr@10", "map@10", "ndcg@10")


@dataclass(frozen=True, eq=False)
class Cell:
    """One model on one dataset with one seed. It has `trials` if it is to be tuned."""

    experiment: Experiment
    model: str
    spec: Spec
    posts: SharedPosts
    candidates: Mapping[str, Maker]
    period: EarlierPeriod | None
    trials: Sequence[Job]

    def job(self, chosen: str) -> Job:
        experiment = self.experiment
        is_first = self.model == next(iter(shown_names(experiment).values()))
        return Job(
            self.spec,
            chosen,
            self.candidates[chosen],
            reported=reported(experiment),
            regulars=experiment.regulars,
            session_detector=experiment.session_detector and is_first,
        )


@dataclass(frozen=True)
class Plan:
    cells: list[Cell]
    inputs: list[Any]  # the `stat` of each file that was read


def reported(experiment: Experiment) -> Sequence[str]:
    return list(dict.fromkeys(experiment.metrics)) or USUAL_METRICS


def shown_names(experiment: Experiment) -> dict[str, str]:
    """The models' names without secrets."""
    return public_names(experiment.models)


def plan_study(study: StudySpec, folder: Path) -> Plan:
    """Models and measures are checked first, since that is quick. Posts are put in `folder`."""
    candidates, runs = [], Counter[Maker]()
    for experiment in study.experiments:
        with at(study.file, "metrics"):
            measures_of(experiment.metrics, experiment.settings.top)
        candidates.append(dict(_candidates(study, experiment)))
        for makers in candidates[-1].values():
            each = len(experiment.seeds) + (len(makers) > 1)
            runs.update(dict.fromkeys(makers.values(), each))
    with at(study.file):
        check_services(runs)

    plan = Plan([], [])
    read: dict[object, SharedPosts] = {}

    def posts_of(experiment: Experiment, spec: Spec) -> SharedPosts:
        """Read once, unless the seed chooses the users."""
        reading = spec.reading if spec.reading.sample_users else replace(spec.reading, seed=0)
        if (key := (experiment.file or id(experiment.posts), repr(reading))) not in read:
            source = open_posts(spec, experiment.posts)
            read[key] = SharedPosts(source, folder / f"{len(read)}.arrows")
            plan.inputs.extend(source.inputs)
        return read[key]

    for experiment, models in zip(study.experiments, candidates, strict=True):
        is_tuned = any(len(makers) > 1 for makers in models.values())
        later = experiment.protocol.score_last or (LATER_PERIOD if is_tuned else None)
        specs = [experiment.spec(seed).updated(score_last=later) for seed in experiment.seeds]
        with at(study.file, f"dataset {experiment.name}"):
            if experiment.tune and not is_tuned:
                raise InputError("`tune` finds no model with values to try: write one as a grid")
            posts = [posts_of(experiment, spec) for spec in specs]
            plan.cells.extend(_cells(experiment, models, specs, posts, is_tuned))
    return plan


def _cells(
    experiment: Experiment,
    models: Mapping[str, Mapping[str, Maker]],
    specs: Sequence[Spec],
    posts_by_seed: Sequence[SharedPosts],
    is_tuned: bool,
) -> Iterator[Cell]:
    """Seeds that have the same posts share the trials of the first of them."""
    periods: dict[SharedPosts, EarlierPeriod | None] = {}
    for spec, posts in zip(specs, posts_by_seed, strict=True):
        if posts not in periods:
            count_scored(posts, spec.protocol, "the reported period")
            metric = reported(experiment)[0]
            periods[posts] = EarlierPeriod.of(spec, posts, metric) if is_tuned else None
    for name, makers in models.items():
        trials = {
            posts: period.trials(makers) if period and len(makers) > 1 else []
            for posts, period in periods.items()
        }
        for spec, posts in zip(specs, posts_by_seed, strict=True):
            yield Cell(experiment, name, spec, posts, makers, periods[posts], trials[posts])


def _candidates(
    study: StudySpec, experiment: Experiment
) -> Iterator[tuple[str, Mapping[str, Maker]]]:
    """Once any model is a grid, the baselines are tuned too, unless the study says otherwise."""
    given = experiment.models
    tunes_all = experiment.has_grid if experiment.tune is None else experiment.tune
    for name, shown in shown_names(experiment).items():
        with at(study.file, f"model {shown}"):
            yield shown, _checked_grid(given[name], tunes_all).candidates


def _checked_grid(model: Any, tunes_all: bool) -> Grid:
    if not isinstance(model, str):
        grid = model if isinstance(model, Grid) else Grid.of(model)
    elif "|" in model or (tunes_all and usual_values(model)):
        grid = Grid.parse(model)
    else:
        grid = Grid(model, {model: model}, {})
    grid.check()
    return grid
