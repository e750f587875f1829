"""The search itself, and what it found."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.replay.api import Posts, open_posts, spec_for
from tagstream.replay.options import Protocol
from tagstream.stream.experiments.studies.cells import figures_in
from tagstream.stream.experiments.studies.data import SharedPosts, count_scored
from tagstream.stream.experiments.studies.workers import workers_for
from tagstream.stream.experiments.tuning.grid import Grid, Maker, make, usual_values
from tagstream.stream.experiments.tuning.trials import EarlierPeriod, check_services, code_of
from tagstream.stream.findings.significance import Significance
from tagstream.stream.findings.summary import differences
from tagstream.stream.findings.table import Column, Table, figure_column, make_folder, save_tables
from tagstream.stream.findings.titles import data_title, metric_title
from tagstream.stream.monitor.redaction import public_names, redacted
from tagstream.stream.result import Result
from tagstream.stream.running import run
from tagstream.stream.scoring.measures import measure_of
from tagstream.stream.specs.experiments import TuningSpec
from tagstream.stream.specs.run import DEFAULT_MODELS, Spec


@dataclass(frozen=True)
class Choice:
    """One grid's outcome."""

    best: str
    default: str | None
    earlier: dict[str, float | None]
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
            [f"{hidden:,} more are in --json and --save-tables."] if hidden else [],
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
    grids = (
        dict.fromkeys(spec.models or filter(usual_values, DEFAULT_MODELS))
        if grids is None
        else grids
    )
    given = [grids] if isinstance(grids, Grid | str) else grids
    searched = [Grid.parse(grid) if isinstance(grid, str) else grid for grid in given]
    if not searched or len({grid.name for grid in searched}) < len(searched):
        raise InputError("give at least one grid, and each only once")
    makers: dict[str, Maker] = {}
    for grid in searched:
        grid.check()
        makers |= {**grid.candidates, **grid.defaults}
    check_services(dict.fromkeys(makers.values(), 2))
    measure = measure_of(spec.metric, spec.settings.top)
    make_folder(spec.save_tables)

    source, shown = open_posts(spec, posts), public_names(makers)
    chosen = {"metrics": [spec.metric], "average": spec.average}
    settings = spec.settings.values() | {"settle": None}  # the posts come settled; `delay` stays
    later = Spec.among(settings | Protocol.among(spec.values()).values() | chosen)
    figures = {}
    with TemporaryDirectory(prefix="tagstream-") as folder:
        shared = SharedPosts(source, Path(folder, "posts.arrows"))
        period = EarlierPeriod.of(later, shared, spec.metric)
        count_scored(shared, later.protocol, "the later period")
        files = code_of(makers.values(), [spec.metric]).contents()
        with workers_for(spec.computing, files) as workers:
            for job, record in workers.run((job, shared) for job in period.trials(makers)):
                if record["error"]:
                    raise TagstreamError(f"cannot try {shown[job.name]}: {record['error']}")
                figures[job.name] = figures_in(record)[measure.name]
                progress(len(figures), len(makers))

    choices: dict[str, Choice] = {}
    finalists: dict[str, Any] = {}
    for grid in searched:
        ranked = period.ranked({name: figures[name] for name in grid.candidates})
        best, default = next(iter(ranked)), next(iter(grid.defaults), "")
        finalists |= {shown[name]: make(makers[name], spec.seed) for name in (best, *grid.defaults)}
        earlier = {shown[name]: figure for name, figure in ranked.items()}
        choice = Choice(shown[best], shown.get(default), earlier, figures.get(default))
        choices[redacted(grid.name)] = choice
    pairs = [(choice.best, choice.default) for choice in choices.values() if choice.default]
    significance = Significance(metrics=measure, pairs=pairs, seed=spec.seed)
    result = run(later, source, finalists, [significance])
    tuning = Tuning(measure.name, period.scored, period.later_start, choices, result)
    if spec.save_tables:
        save_tables(tuning.tables(), spec.save_tables, source.inputs)
    return tuning
