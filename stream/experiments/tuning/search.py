"""The search itself, and what it found."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagstream import replay
from tagstream.models.parameters import whole
from tagstream.posts.errors import InputError
from tagstream.posts.role import SCORE
from tagstream.posts.source import Source
from tagstream.replay.options import Protocol
from tagstream.replay.protocol import with_roles
from tagstream.stream.api import Posts
from tagstream.stream.engine.model_set import cores
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.experiments.significance import Significance
from tagstream.stream.experiments.summary import data_title, differences, metric_title
from tagstream.stream.experiments.table import Column, Table, figure_column
from tagstream.stream.experiments.tuning.grid import Grid, Maker
from tagstream.stream.experiments.tuning.periods import First, find_cut
from tagstream.stream.experiments.tuning.trials import trials
from tagstream.stream.result import Result
from tagstream.stream.scoring.metrics import check_depth
from tagstream.stream.settings import Settings

LATER = "20%"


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
    posts: Posts,
    grids: Iterable[Grid | str] | Grid | str,
    *,
    metric: str = "f1@5",
    score_last: str | float = LATER,
    protocol: str = "online",
    min_posts: int = 1,
    settings: Settings | None = None,
    jobs: int | None = None,
    seed: int = 0,
    progress: Callable[[str], object] = lambda name: None,
) -> Tuning:
    """Choose each grid's best candidate on the earlier posts, and score it on the later ones.

    `score_last` is the later period: a share of the posts, or a span such as `30d`. Candidates are
    never given its posts. `progress` is told the name of each one that is done.
    """
    given = [grids] if isinstance(grids, Grid | str) else grids
    searched = [Grid.parse(grid, seed) if isinstance(grid, str) else grid for grid in given]
    if not searched or len({grid.name for grid in searched}) < len(searched):
        raise InputError("give at least one grid, and each only once")
    for grid in searched:
        grid.check()
    settings, jobs = settings or Settings(), whole("jobs", cores() if jobs is None else jobs)
    check_depth(metric, settings.top)

    source = posts if isinstance(posts, Source) else replay.read(posts)
    cut = find_cut(source, score_last)
    earlier = with_roles(First(source, cut.earlier_posts), Protocol(protocol, min_posts))
    scored = sum(int(np.count_nonzero(batch.roles & SCORE)) for batch in earlier.batches())
    if not scored:
        raise InputError("no post of the earlier period is scored: lower --min-posts")
    figures = {}
    for name, scores in trials(to_try(searched), earlier, settings, jobs):
        figures[name] = scores.mean(metric) or 0.0
        progress(name)

    choices = {grid.name: _choose(grid, figures) for grid in searched}
    finalists: dict[str, Maker] = {}
    for grid, choice in zip(searched, choices.values(), strict=True):
        finalists |= {choice.best: grid.candidates[choice.best], **grid.defaults}
    pairs = [(choice.best, choice.default) for choice in choices.values() if choice.default]
    significance = Significance(metrics=metric, pairs=pairs, seed=seed)
    evaluation = Evaluation({n: make() for n, make in finalists.items()}, settings, [significance])
    later = Protocol(protocol, min_posts, cut.later_span)
    result = evaluation.run(with_roles(source, later))
    result.settings |= later.summary()
    return Tuning(metric, scored, cut.later_start, choices, result)


def to_try(grids: Iterable[Grid]) -> list[Mapping[str, Maker]]:
    """The models that run on the earlier period."""
    return [{**grid.candidates, **grid.defaults} for grid in grids]


def _choose(grid: Grid, figures: Mapping[str, float]) -> Choice:
    """Of equally good candidates, the first in the grid wins."""
    ranked = sorted(grid.candidates, key=lambda name: -figures[name])
    default = next(iter(grid.defaults), None)
    earlier = {name: figures[name] for name in ranked}
    return Choice(ranked[0], default, earlier, figures[default] if default else None)
