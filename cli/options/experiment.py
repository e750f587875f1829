"""Options for which posts are scored, and how the results are examined."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tagstream.cli.options.group import Parsed, json_option, option_group
from tagstream.cli.outputs import protect
from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError

if TYPE_CHECKING:
    from tagstream.replay.options import Protocol
    from tagstream.stream.experiments.table import Table
    from tagstream.stream.observer import Observer
    from tagstream.stream.result import Result

PROTOCOL = click.Choice(["online", "last-post"])


@dataclass(frozen=True)
class Selecting:
    protocol: str
    min_posts: int
    score_last: float | None
    sample: int | None
    suite: str | None = None
    default_models: tuple[str, ...] = ()
    merge_within: str | None = None

    def to_protocol(self, seed: int) -> "Protocol":
        from tagstream.replay.options import Protocol

        return Protocol(self.protocol, self.min_posts, self.score_last, self.sample, seed)


def _selecting(
    suite: str | None,
    protocol: str | None,
    min_posts: int,
    score_last: str | float | None,
    sample: int | None,
) -> Selecting:
    """A suite fills in what the user left out."""
    models: tuple[str, ...] = ()
    merge_within = None
    if suite:
        from tagstream.stream.experiments.suites import SUITES

        paper = SUITES[suite]
        models, merge_within = tuple(paper.models), paper.merge_within
        protocol = protocol or paper.protocol
        score_last = paper.score_last if score_last is None else score_last
    span = None if score_last is None or score_last == "all" else parse_duration(score_last)
    return Selecting(protocol or "online", min_posts, span, sample, suite, models, merge_within)


@dataclass(frozen=True)
class Tabling:
    """Where results go, and in what form."""

    as_json: bool
    style: str = "text"
    folder: Path | None = None

    def prepare(self) -> None:
        """Find out before a long run whether its tables can be written."""
        if self.as_json and self.style != "text":
            raise InputError(f"--json and --table {self.style} both want standard output")
        if self.folder:
            make_folder(self.folder)

    def save(self, tables: "Iterable[tuple[str, Table]]") -> None:
        if self.folder:
            inputs = protect()
            for name, table in tables:
                table.save(self.folder / name, inputs=inputs)


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None


@dataclass(frozen=True)
class Examining:
    tabling: Tabling
    metrics: tuple[str, ...]
    splits: bool
    intervals: bool
    against: tuple[str, ...]
    confidence: float
    models: tuple[str, ...] = ()

    @property
    def as_json(self) -> bool:
        return self.tabling.as_json

    def observers(self, seed: int, selecting: Selecting | None = None) -> "list[Observer]":
        from tagstream.stream.experiments import Study

        self.tabling.prepare()
        study = Study(self.metrics, self.splits, self.intervals, self.against, self.confidence)
        return study.observers(seed, selecting.suite if selecting else None, self.models)

    def show(self, result: "Result", selecting: Selecting | None = None) -> None:
        from tagstream.cli.results import print_result
        from tagstream.stream.experiments import tables

        print_result(result, self.as_json, self.tabling.style)
        self.tabling.save(tables(result).items())


min_posts_option = click.option(
    "--min-posts", default=1, metavar="N", help="Score only users with N posts."
)

selecting_options = option_group(
    "selecting",
    _selecting,
    click.option(
        "--suite",
        type=click.Choice(["kowald", "yin"]),
        help="Run that paper's experiment. Any option that you give beats its choice.",
    ),
    click.option(
        "--protocol",
        type=PROTOCOL,
        help="Score and learn every post, or hold out each user's last.  [default: online]",
    ),
    min_posts_option,
    click.option(
        "--score-last",
        type=Parsed("duration|all", lambda text: text if text == "all" else parse_duration(text)),
        help="Score only this span at the data's end.",
    ),
    click.option("--sample", type=int, metavar="N", help="Score only N posts, chosen by --seed."),
)

tabling_options = option_group(
    "tabling",
    Tabling,
    json_option,
    click.option(
        "--table",
        "style",
        type=click.Choice(["text", "csv", "markdown", "latex"]),
        default="text",
        help="How tables are printed.",
    ),
    click.option(
        "--save-tables",
        "folder",
        type=click.Path(file_okay=False, writable=True, path_type=Path),
        help="Also write each table to this folder as CSV, Markdown and LaTeX.",
    ),
)


def _examining(
    tabling: Tabling,
    metrics: tuple[str, ...],
    splits: bool,
    intervals: bool,
    against: tuple[str, ...],
    confidence: float,
) -> Examining:
    return Examining(tabling, metrics, splits, intervals, against, confidence)


_study_options = option_group(
    "examining",
    _examining,
    click.option(
        "--against",
        multiple=True,
        metavar="MODEL",
        help="Test whether each model really differs from this one, which is added if need be.",
    ),
    click.option("--intervals", is_flag=True, help="Give each mean a confidence interval."),
    click.option(
        "--confidence",
        type=click.FloatRange(0.5, 0.999),
        default=0.95,
        metavar="SHARE",
        help="The level of intervals and verdicts.",
    ),
    click.option(
        "--splits",
        is_flag=True,
        help="Split results by new user and resource, history and session; score the detector.",
    ),
    click.option(
        "--metric",
        "metrics",
        multiple=True,
        metavar="NAME",
        help="A measure to show and test, such as recall@3. Repeat it for more.",
    ),
)


def examining_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command `examining`, and add the models of `--against` to its `evaluating`.

    It goes below `evaluating_options` and `selecting_options`, whose values it reads.
    """

    @functools.wraps(command)
    def with_baselines(examining: Examining, **values: Any) -> Any:
        if evaluating := values.get("evaluating"):
            from tagstream.models.registry import DEFAULT_MODELS

            suite = values["selecting"].default_models if "selecting" in values else ()
            specs = (*(evaluating.specs or suite or DEFAULT_MODELS), *examining.against)
            if examining.against:
                if len(set(specs)) < 2:
                    raise InputError(f"--against {specs[0]} needs another model: add one with -m")
                values["evaluating"] = replace(evaluating, specs=tuple(dict.fromkeys(specs)))
            examining = replace(examining, models=specs)
        return command(examining=examining, **values)

    return tabling_options(_study_options(with_baselines))
