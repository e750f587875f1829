"""What `tune` and `analyze` take."""

from dataclasses import dataclass, field
from pathlib import Path

from tagstream.posts.options import (
    FLAG,
    NAME,
    TINY,
    Options,
    count,
    number,
    one_of,
    option,
    path,
    text,
)
from tagstream.replay.options import PERIOD, PROTOCOL
from tagstream.replay.spec import DataSpec
from tagstream.stream.settings import TIES, Settings
from tagstream.stream.specs.measures import MEASURE, average_option
from tagstream.stream.specs.run import models_option, save_tables_option

LATER_PERIOD = "20%"

# Those that are quick, or that can find an option wrong, come first.
FIGURES = ("interests", "users", "lifetimes", "window", "similarity", "precision-recall")

_FOR_FIGURES = {
    "models": {"precision-recall"},
    "protocol": {"precision-recall"},
    "ties": {"precision-recall", "window"},
    "topics": {"similarity"},
    "user": {"interests"},
    "epsilons": {"interests"},
}


@dataclass(frozen=True)
class Computing(Options):
    heading = "Where it runs"

    jobs: int | None = option(
        None, count(), "How many models run, and are in memory, at once.  [default: all cores]"
    )
    scheduler: str | None = option(
        None, text("ADDRESS"), "Run on the workers of this Dask scheduler, such as tcp://host:8786."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scheduler:
            self.refuse("is for this machine's cores, so not with --scheduler", "jobs")


@dataclass(frozen=True)
class TuningSpec(DataSpec):
    heading = "Main options"

    models: tuple[str, ...] = models_option("A grid, such as 'bll_c:d=0.3|0.5|0.8'.")
    metric: str = option("f1@5", MEASURE, "The measure to choose by.")
    average: str = average_option()
    score_last: float | str = option(
        LATER_PERIOD, PERIOD, "The later period: a share of the posts, or a span such as 30d."
    )
    protocol: str = option("online", PROTOCOL, "Used within each period.")
    min_posts: int = option(1, count(), "Score only users with N posts.")
    computing: Computing = field(default_factory=Computing)
    settings: Settings = field(default_factory=Settings)
    save_tables: Path | None = save_tables_option()


@dataclass(frozen=True)
class AnalysisSpec(DataSpec):
    heading = "Main options"

    out: Path | None = option(
        None, path("DIR"), "The folder for the plots and their data.", "-o", "--out"
    )
    figures: tuple[str, ...] = option(
        FIGURES,
        one_of(*FIGURES, metavar="NAME"),
        "Draw only this one. Repeatable.",
        "--figure",
        many=True,
    )
    image: str = option("png", one_of("png", "svg", "pdf"), "The plots' format.", needs="out")
    titles: bool = option(
        True, FLAG, "Whether plots have titles, or leave that to a caption.", "--titles/--no-titles"
    )
    models: tuple[str, ...] = models_option("For precision-recall, in place of Kowald's models.")
    protocol: str = option("last-post", PROTOCOL, "For precision-recall.")
    ties: str = option("together", TIES, "For precision-recall and window; as in `tagstream run`.")
    topics: tuple[int, ...] = option(
        (100, 500, 1000), count(), "A number of topics for similarity. Repeatable.", many=True
    )
    user: str | None = option(None, NAME, "Whose interests to follow.  [default: the busiest]")
    epsilons: tuple[float, ...] = option(
        (100.0, 10.0, 1.0),
        number(TINY, metavar="DAYS"),
        "An ε for interests. Repeatable.",
        "--epsilon",
        many=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, figures in _FOR_FIGURES.items():
            if figures.isdisjoint(self.figures):
                self.refuse(f"is only for the figure {' or '.join(sorted(figures))}", name)
