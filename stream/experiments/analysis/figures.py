"""Computing the figures, and writing each as a plot beside its data."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from tagstream.models.parameters import choice
from tagstream.models.registry import Models, named
from tagstream.posts.errors import InputError
from tagstream.replay.api import Posts, open_posts, spec_for
from tagstream.stream.experiments.analysis import accuracy, forgetting, habits
from tagstream.stream.findings.significance import listed
from tagstream.stream.findings.table import Table, make_folder
from tagstream.stream.findings.titles import data_title
from tagstream.stream.specs.experiments import FIGURES, AnalysisSpec
from tagstream.stream.specs.suites import SUITES

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """`analysis["window"].records()` is the data behind a figure."""

    data: str
    synthetic: bool
    tables: dict[str, Table]
    inputs: Sequence[Any] = ()
    titles: bool = True

    def __getitem__(self, figure: str) -> Table:
        return self.tables[figure]

    def to_dict(self) -> dict[str, Any]:
        figures = {
            name: {"title": table.title, "notes": table.notes, "rows": table.records()}
            for name, table in self.tables.items()
        }
        return {"data": self.data, "synthetic": self.synthetic, "figures": figures}

    def plot(self, figure: str) -> Any:
        """A `matplotlib.figure.Figure`."""
        from tagstream.stream.experiments.analysis import plots

        data = data_title(self.data, self.synthetic)
        return plots.draw(figure, self.tables[figure], data, self.titles)

    def save(self, folder: str | PathLike[str], image: str = "png") -> list[Path]:
        """Write `NAME.csv` and the plot of each figure, and return the plots' paths."""
        from tagstream.replay.files.output import replacing
        from tagstream.stream.experiments.analysis import drawing

        choice("image", image, "png", "svg", "pdf")
        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = [Path(folder, f"{name}.{image}") for name in self.tables]
        for (name, table), path in zip(self.tables.items(), paths, strict=True):
            table.save(Path(folder, name), ["csv"], self.inputs)
            with replacing(path, self.inputs) as file:
                file.write(drawing.image(self.plot(name), image))
        return paths


def analyze(
    posts: Posts = None,
    figures: Iterable[str] | str | None = None,
    models: Models | None = None,
    **options: Any,
) -> Analysis:
    """Compute the papers' figures. The keywords are the options of `tagstream analyze`."""
    chosen = {} if figures is None else {"figures": figures}
    return run_analysis(*spec_for(AnalysisSpec, posts, options | chosen), models)


def run_analysis(spec: AnalysisSpec, posts: Posts = None, models: Models | None = None) -> Analysis:
    made = {}
    if "precision-recall" in spec.figures:
        made = named(models or spec.models or list(SUITES["kowald"].models), spec.seed)
    elif models:
        raise InputError("models are only for the figure precision-recall")
    source = open_posts(spec, posts)
    make_folder(spec.out)
    if not source.total:
        raise InputError(f"{source.name} must be a dataset with posts, which can be read again")

    users = cache(partial(habits.habits_by_user, source))
    makers: dict[str, Callable[[], Table]] = {
        "interests": lambda: habits.interests_over_time(source, users(), spec.user, spec.epsilons),
        "users": lambda: habits.tags_against_posts(users()),
        "lifetimes": lambda: habits.tag_lifetimes(users()),
        "window": lambda: accuracy.accuracy_by_window(source, spec.ties),
        "similarity": lambda: forgetting.similarity_by_lag(source, spec.topics, spec.seed),
        "precision-recall": lambda: accuracy.precision_and_recall(
            source, made, spec.protocol, spec.ties
        ),
    }
    tables = {}
    for name in filter(spec.figures.__contains__, FIGURES):
        logger.info("Working out the figure %s.", name)
        table = makers[name]()
        tables[name] = replace(table, notes=listed([*table.notes, *source.caveats]))
    analysis = Analysis(source.name, source.synthetic, tables, source.inputs, spec.titles)
    if spec.out:
        analysis.save(spec.out, spec.image)
    return analysis
