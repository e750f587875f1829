"""The search itself, and what it found."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagstream.posts.errors import InputError
from tagstream.posts.role import SCORE
from tagstream.replay.api import Posts, open_posts, spec_for
from tagstream.replay.options import Protocol
from tagstream.replay.protocol import with_roles
from tagstream.stream.engine.model_set import cores
from tagstream.stream.experiments.tuning.grid import Grid, Maker
from tagstream.stream.experiments.tuning.periods import First, find_cut
from tagstream.stream.experiments.tuning.trials import trials
from tagstream.stream.findings.significance import Significance
from tagstream.stream.findings.summary import differences
from tagstream.stream.findings.table import Column, Table, figure_column, make_folder, save_tables
from tagstream.stream.findings.titles import data_title, metric_title
from tagstream.stream.result import Result
from tagstream.stream.running import run
from tagstream.stream.scoring.metrics import check_depth
from tagstream.stream.specs.experiments import TuningSpec
from tagstream.stream.specs.run import DEFAULT_MODELS, Spec


@dataclass(frozen=True)
class Choice:
    """One grid's outcome."""

    best: str
    default: str | None
    earlier: dict[str, float]
    """Each candidate's figure in the earlier period, best first."""

    default_earlier: float | None


@dataclass(frozen=True)
class Tuning:
    metric: str
    earlier_scored: int
    later_start: float
    choices: dict[str, Choice]
    later: Result
    """The run that scored the later period, with the chosen models and their defaults."""

    def to_dict(self) -> dict[str, Any]:
        choices = {name: vars(choice) for name, choice in self.choices.items()}
        return vars(self) | {"choices": choices, "later": self.later.to_dict()}

    def tables(self, most: int | None = None) -> dict[str, Table]:
        """`tuned`, `candidates` with the best `most` of each grid, and `differences`."""
        measure, choices = metric_title(self.metric), self.choices.values()
        rows = [[*item] for choice in choices for item in list(choice.earlier.items())[:most]]
        hidden = sum(len(choice.earlier) for choice in choices) - len(rows)
        candidates = Table(
            "The candidates in the earlier period",
            [Column("Model"), figure_column(measure)],
            rows,
            [f"{hidden:,} more are in --json and --save-tables."] * bool(hidden),
        )
        found = {"tuned": self._tuned(), "candidates": candidates}
        if (significance := self.later.extras["significance"])["comparisons"]:
            found["differences"] = differences(significance, "In the later period")
        return found

    def _tuned(self) -> Table:
        from tagstream.posts.fields.times import format_time

        rows: list[list[Any]] = []
        for choice in self.choices.values():
            rows.append([choice.best, "chosen", choice.earlier[choice.best]])
            if choice.default:
                rows.append([choice.default, "defaults", choice.default_earlier])
        later, measure = self.later, metric_title(self.metric)
        return Table(
            f"{data_title(later.data, later.synthetic)}: chosen on {self.earlier_scored:,} posts "
            f"before {format_time(self.later_start)}, "
            f"reported on {later[rows[0][0]]['scored']:,} from then on",
            [
                *map(Column, ["Model", "Settings"]),
                *map(figure_column, [f"{measure} earlier", f"{measure} later"]),
            ],
            [[*row, later.metric(row[0], self.metric)] for row in rows],
            later.caveats,
        )


def tune(
    posts: Posts = None, grids: Iterable[Grid | str] | Grid | str | None = None, **options: Any
) -> Tuning:
    """Choose each grid's best candidate on the earlier posts, and score it on the later ones.

    The keywords are the options of `tagstream tune`. Candidates are never given a later post.
    """
    return run_tuning(*spec_for(TuningSpec, posts, options), grids)


def run_tuning(
    spec: TuningSpec,
    posts: Posts = None,
    grids: Iterable[Grid | str] | Grid | str | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Tuning:
    metric, seed, settings = spec.metric, spec.seed, spec.settings
    grids = dict.fromkeys(spec.models or DEFAULT_MODELS) if grids is None else grids
    given = [grids] if isinstance(grids, Grid | str) else grids
    searched = [Grid.parse(grid, seed) if isinstance(grid, str) else grid for grid in given]
    if not searched or len({grid.name for grid in searched}) < len(searched):
        raise InputError("give at least one grid, and each only once")
    for grid in searched:
        grid.check()
    check_depth(metric, settings.top)
    make_folder(spec.save_tables)

    source = open_posts(spec, posts)
    earlier_posts, later_start = find_cut(source, spec.score_last)
    earlier = with_roles(First(source, earlier_posts), Protocol(spec.protocol, spec.min_posts))
    scored = sum(int(np.count_nonzero(batch.roles & SCORE)) for batch in earlier.batches())
    if not scored:
        raise InputError("no post of the earlier period is scored: lower --min-posts")
    figures, makers = {}, [{**grid.candidates, **grid.defaults} for grid in searched]
    for done, (name, scores) in enumerate(trials(makers, earlier, settings, spec.jobs or cores())):
        figures[name] = scores.mean(metric) or 0.0
        progress(done + 1, sum(map(len, makers)))

    choices = {grid.name: _choose(grid, figures) for grid in searched}
    finalists: dict[str, Maker] = {}
    for grid, choice in zip(searched, choices.values(), strict=True):
        finalists |= {choice.best: grid.candidates[choice.best], **grid.defaults}
    pairs = [(choice.best, choice.default) for choice in choices.values() if choice.default]
    significance = Significance(metrics=metric, pairs=pairs, seed=seed)
    later = Spec.among(settings.values() | Protocol.among(spec.values()).values())
    result = run(later, source, {name: make() for name, make in finalists.items()}, [significance])
    tuning = Tuning(metric, scored, later_start, choices, result)
    if spec.save_tables:
        save_tables(tuning.tables(), spec.save_tables, source.inputs)
    return tuning


def _choose(grid: Grid, figures: Mapping[str, float]) -> Choice:
    """Of equally good candidates, the first in the grid wins."""
    ranked = sorted(grid.candidates, key=lambda name: -figures[name])
    default = next(iter(grid.defaults), None)
    earlier = {name: figures[name] for name in ranked}
    return Choice(ranked[0], default, earlier, figures[default] if default else None)
