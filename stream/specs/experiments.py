"""What `tune` and `analyze` take."""

from dataclasses import dataclass, field
from pathlib import Path

from tagstream.posts.options import NAME, TINY, count, number, one_of, option, path
from tagstream.replay.options import PERIOD, PROTOCOL
from tagstream.replay.spec import DataSpec
from tagstream.stream.settings import TIES, Settings
from tagstream.stream.specs.run import models_option, save_tables_option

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
class TuningSpec(DataSpec):
    heading = "Main options"

    models: tuple[str, ...] = models_option("A grid, such as 'bll_c:d=0.3|0.5|0.8'.")
    metric: str = option("f1@5", NAME, "The measure to raise.")
    score_last: float | str = option(
        "20%", PERIOD, "The later period: a share of the posts, or a span such as 30d."
    )
    protocol: str = option("online", PROTOCOL, "Used within each period.")
    min_posts: int = option(1, count(), "Score only users with N posts.")
    jobs: int | None = option(
        None, count(), "How many candidates run, and are in memory, at once.  [default: all cores]"
    )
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
