"""Computing the figures, and writing each as a plot beside its data."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from tagstream import replay
from tagstream.models.parameters import choice, in_days, whole
from tagstream.models.registry import create, named
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.stream.api import Posts
from tagstream.stream.experiments.analysis import accuracy, forgetting, habits
from tagstream.stream.experiments.significance import listed
from tagstream.stream.experiments.study import Models
from tagstream.stream.experiments.suites import KOWALD
from tagstream.stream.experiments.summary import data_title
from tagstream.stream.experiments.table import Table

logger = logging.getLogger(__name__)

# Those that are quick, or that can find an option wrong, come first.
FIGURES = ("interests", "users", "lifetimes", "window", "similarity", "precision-recall")


@dataclass(frozen=True)
class Analysis:
    """`analysis["window"].records()` is the data behind a figure."""

    data: str
    synthetic: bool
    tables: dict[str, Table]
    inputs: Sequence[Any] = ()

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

        return plots.draw(figure, self.tables[figure], data_title(self.data, self.synthetic))

    def save(self, folder: str | PathLike[str], image: str = "png") -> list[Path]:
        """Write `NAME.csv` and the plot of each figure, and return the plots' paths."""
        from tagstream.replay.files.output import replacing

        choice("image", image, "png", "svg", "pdf")
        Path(folder).mkdir(parents=True, exist_ok=True)
        paths = [Path(folder, f"{name}.{image}") for name in self.tables]
        for (name, table), path in zip(self.tables.items(), paths, strict=True):
            table.save(Path(folder, name), ["csv"], self.inputs)
            with replacing(path, self.inputs) as file:
                self.plot(name).savefig(file, format=image, dpi=150)
        return paths


def analyze(
    posts: Posts,
    figures: Iterable[str] | str = FIGURES,
    *,
    models: Models | None = None,
    protocol: str = "last-post",
    ties: str = "together",
    topics: Sequence[int] = (100, 500, 1000),
    user: str | None = None,
    epsilons: Sequence[float] = (100, 10, 1),
    seed: int = 0,
) -> Analysis:
    """Compute some of `FIGURES`.

    `models`, by default Kowald's, and `protocol` are for `precision-recall`; `topics` is for
    `similarity`; `user` and `epsilons`, in days, are for `interests`.
    """
    wanted = [choice("figure", name, *FIGURES) for name in listed(figures)]
    topics = [whole("topics", count) for count in topics]
    epsilons = [in_days("epsilon", epsilon) for epsilon in epsilons]
    line_up = {}
    if "precision-recall" in wanted:
        line_up = named(models or {spec: create(spec, seed) for spec in KOWALD.models})
    source = posts if isinstance(posts, Source) else replay.read(posts)
    if not source.total:
        raise InputError(f"{source.name} must be a dataset with posts, which can be read again")

    users = cache(partial(habits.habits_by_user, source))
    makers: dict[str, Callable[[], Table]] = {
        "interests": lambda: habits.interests_over_time(source, users(), user, epsilons),
        "users": lambda: habits.tags_against_posts(users()),
        "lifetimes": lambda: habits.tag_lifetimes(users()),
        "window": lambda: accuracy.accuracy_by_window(source, ties),
        "similarity": lambda: forgetting.similarity_by_lag(source, topics, seed),
        "precision-recall": lambda: accuracy.precision_and_recall(source, line_up, protocol, ties),
    }
    tables = {}
    for name in filter(wanted.__contains__, FIGURES):
        logger.info("Working out the figure %s.", name)
        table = makers[name]()
        tables[name] = replace(table, notes=listed([*table.notes, *source.caveats]))
    return Analysis(source.name, source.synthetic, tables, getattr(source, "inputs", ()))
