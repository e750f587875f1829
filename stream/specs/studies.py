"""What a study file may say, and what `tagstream study` takes."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from tagstream.posts.config import read_config
from tagstream.posts.errors import InputError
from tagstream.posts.options import (
    FLAG,
    NAME,
    Kind,
    Options,
    by_name,
    number,
    one_of,
    option,
    path,
    seed_option,
    text,
)
from tagstream.replay.options import Protocol
from tagstream.replay.spec import DataSpec
from tagstream.replay.suite_files import SUITE_STUDIES
from tagstream.stream.settings import Settings
from tagstream.stream.specs.experiments import Computing
from tagstream.stream.specs.measures import CONFIDENCE, average_option, metrics_option
from tagstream.stream.specs.run import Spec

SUITE = one_of(*SUITE_STUDIES)


def _named_models(value: Any) -> dict[str, Any]:
    """From a list, or a table that names them. In Python, one may be a class or a `Grid`."""
    listed = value if isinstance(value, list | tuple) else [value]
    pairs = [(getattr(one, "__name__", None) or getattr(one, "name", one), one) for one in listed]
    found: dict[Any, Any] = {}
    for name, model in value.items() if isinstance(value, Mapping) else pairs:
        if not (isinstance(model, str) or callable(model) or hasattr(model, "candidates")):
            raise InputError(f"{model!r} is not a description such as 'bll_c:d=0.3', or a class")
        if name in found:
            raise InputError(f"{name} is listed twice")
        found[name] = model
    return found


def _pair(value: Any) -> tuple[str, ...]:
    if not isinstance(value, list | tuple) or len(value) != 2:
        raise InputError(f"{value!r} is not a list of two models")
    return tuple(map(NAME.parse, value))


_SEED = seed_option().metadata["option"]["kind"]


@dataclass(frozen=True)
class Experiment(DataSpec):
    """One dataset of a study, with all that is run on it."""

    name: str = option("", NAME, "What tables call the dataset.")
    models: Mapping[str, Any] = option(None, Kind("MODELS", _named_models), "Any may be a grid.")
    seeds: tuple[int, ...] = option((0,), _SEED, "Each model runs once with each.", many=True)
    tune: bool | None = option(None, FLAG, "Try usual values for built-in models that are no grid.")
    metrics: tuple[str, ...] = metrics_option("A measure to report. Tuning goes by the first.")
    average: str = average_option()
    against: tuple[str, ...] = option((), NAME, "Test every other model against this.", many=True)
    pairs: tuple[tuple[str, str], ...] = option(
        (), Kind("PAIR", _pair), "Test the first of these against the second.", many=True
    )
    confidence: float = option(CONFIDENCE, number(0.5, 0.999), "The level of the marks.")
    regulars: bool = option(False, FLAG, "Report again on the users with 20 posts.")
    session_detector: bool = option(False, FLAG, "Score the session detector too.")
    content_models: tuple[str, ...] = option((), NAME, "Marked if there is no text.", many=True)
    notes: tuple[str, ...] = option((), text("TEXT"), "Sentences for the captions.", many=True)
    max_errors: float = option(
        Spec().max_errors, Spec.definitions()["max_errors"].kind, "As in a run."
    )
    fingerprint: str | None = option(None, NAME, "Say so if the data has another.")
    protocol: Protocol = field(default_factory=Protocol)
    settings: Settings = field(default_factory=Settings)

    posts: Any = field(default=None, compare=False, repr=False)
    """In Python, a table or posts in place of the file."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.refuse("is not for a study: list `seeds`", "seed")
        self.refuse("is not for a study, which has no rolling figures", "window")
        self.refuse("is not for a study: use `tagstream convert` first", "save_bad")
        if not self.models or not self.seeds or len(set(self.seeds)) < len(self.seeds):
            raise InputError("it needs at least one of `models` and of `seeds`, each only once")
        added = {name: name for name in self.against if not self.name_of(name)}
        object.__setattr__(self, "models", {**self.models, **added})
        for name in (name for pair in self.pairs for name in pair if not self.name_of(name)):
            raise InputError(f"`pairs` names {name}, which is not among the models")
        for name in (name for name in self.content_models if not self.name_of(name)):
            raise InputError(f"`content_models` names {name}, which is not among the models")
        if len(self.models) < 2:
            self.refuse("is the level of a test, which needs two models", "confidence")
        if self.protocol.protocol == "last-post":
            self.refuse("cannot go with last-post, which asks after the end", "delay", "forget")

    @property
    def has_grid(self) -> bool:
        return any(hasattr(one, "candidates") or "|" in str(one) for one in self.models.values())

    def name_of(self, model: str) -> str | None:
        """A model's name in this study, given that or its description."""
        described = (name for name, one in self.models.items() if one == model)
        return model if model in self.models else next(described, None)

    @property
    def tested_pairs(self) -> list[tuple[str, str]]:
        pairs = [*self.pairs, *((name, other) for other in self.against for name in self.models)]
        named = [(str(self.name_of(one)), str(self.name_of(other))) for one, other in pairs]
        return [pair for pair in dict.fromkeys(named) if pair[0] != pair[1]]

    def spec(self, seed: int) -> Spec:
        """That of a cell, but for its model."""
        not_of_a_cell = {"models": (), "against": (), "confidence": CONFIDENCE, "fingerprint": None}
        return Spec.among(self.values() | not_of_a_cell | {"seed": seed})


@dataclass(frozen=True)
class StudyOptions(Options):
    """Those that are about the study as a whole. Its file may hold them too."""

    heading = "Main options"

    output: Path | None = option(
        None, path("DIR"), "The folder for cells, tables and figures.", "-o", "--output"
    )
    code: Path | None = option(
        None, path("DIR"), "Where your models' files are.  [default: beside the study file]"
    )
    computing: Computing = field(default_factory=Computing)


@dataclass(frozen=True)
class StudyCommand(Options):
    heading = "Main options"

    file: Path | None = option(None, path(), "The study file.")
    datasets: tuple[Path, ...] = option(
        (), path(), "Use this in place of the file's datasets. Repeatable.", "--dataset", many=True
    )
    template: str | None = option(None, SUITE, "Print that paper's study file, to copy and change.")
    options: StudyOptions = field(default_factory=StudyOptions)


@dataclass(frozen=True)
class StudySpec:
    """A study that has passed every check that needs neither its data nor its models."""

    file: Path | None
    options: StudyOptions
    experiments: tuple[Experiment, ...]
    code: Path

    @classmethod
    def of(cls, file: str | os.PathLike[str] | None = None, **keys: Any) -> Self:
        """`keys` beat the file's. Paths in the file count from its folder."""
        file = None if file is None else Path(file)
        folder = file.resolve().parent if file else Path.cwd()
        with at(file):
            stored = by_name(read_config(file), _OF_STUDY) if file else {}
            if "***" in str(stored.get("models")) + str(stored.get("datasets")):
                raise InputError("a secret was masked in a model, so write that again")
        given = by_name(keys, _OF_STUDY)
        with at(file):
            values = _with_suite(stored) | _with_suite(given)
            places = {
                key: _located(values[key], Path.cwd() if key in given else folder)
                for key in ("output", "code")
                if values.get(key) is not None
            }
            options = StudyOptions.among(values | places)
            entries = _entries(values.get("datasets"))
        experiments = []
        for place, entry in enumerate(entries, 1):
            with at(file, f"dataset {entry.get('name', place)}"):
                own = values | _with_suite(by_name(entry, _OF_DATASET))
                experiments.append(_experiment(own, Path.cwd() if "datasets" in given else folder))
                if own.get("score_last") == "all" and (own.get("tune") or experiments[-1].has_grid):
                    raise InputError("score_last = 'all' would leave no earlier period to tune on")
        with at(file):
            return cls(file, options, _named_apart(experiments), options.code or folder)


_ANY = Experiment.definitions()["name"]
_OF_DATASET = Experiment.definitions() | {
    key: replace(_ANY, name=key) for key in ("suite", "posts")
}
_OF_STUDY = {k: one for k, one in _OF_DATASET.items() if k not in ("name", "file", "posts")}
_OF_STUDY |= StudyOptions.definitions() | {"datasets": replace(_ANY, name="datasets")}


@contextmanager
def at(*place: object) -> Iterator[None]:
    """Put the place in a study file before the message of an `InputError`."""
    try:
        yield
    except InputError as error:
        where = ", ".join(str(part) for part in place if part)
        raise InputError(f"{where}: {error}" if where else str(error)) from error.__cause__


def _with_suite(keys: dict[str, Any]) -> dict[str, Any]:
    if "suite" not in keys:
        return keys
    left_out = {"datasets", "content_models"}  # see `_content_models_of_suite`
    if "models" in keys:
        left_out |= {"pairs", "notes"}
    if "against" in keys:
        left_out.add("pairs")
    suite = SUITE_STUDIES[SUITE.parse(keys["suite"])]
    return {key: value for key, value in suite.items() if key not in left_out} | keys


def _content_models_of_suite(values: dict[str, Any]) -> list[str]:
    """The study's models that read text by its suite's word, whatever the study calls them."""
    suite = SUITE_STUDIES[values["suite"]]
    described = [suite["models"][label] for label in suite.get("content_models", ())]
    return [name for name, model in _named_models(values["models"]).items() if model in described]


def _entries(datasets: Any) -> list[dict[str, Any]]:
    """From a list, or a table that names them. Each is a path, a table of keys, or posts.

    One that has `datasets` of its own is a group of them, which share its other keys.
    """

    def keys(one: Any) -> dict[str, Any]:
        if isinstance(one, Mapping):
            return dict(one)
        return {"file" if isinstance(one, str | os.PathLike | int | float) else "posts": one}

    if isinstance(datasets, Mapping):
        entries = [{"name": name} | keys(one) for name, one in datasets.items()]
    else:
        listed = datasets if isinstance(datasets, list | tuple) else [datasets]
        entries = [keys(one) for one in listed if one is not None]
    if not entries:
        raise InputError("it names no `datasets`: list them, or give --dataset FILE")
    found = []
    for entry in entries:
        members = _entries(entry.pop("datasets")) if "datasets" in entry else [{}]
        found += [entry | member for member in members]
    return found


def _experiment(values: dict[str, Any], folder: Path) -> Experiment:
    if "suite" in values:
        values = {"content_models": _content_models_of_suite(values)} | values
    if values.get("posts") is not None:
        return Experiment.among({"name": "posts"} | values)
    if "file" not in values:
        raise InputError("it has no `file`")
    file = _located(values["file"], folder)
    experiment = Experiment.among({"name": file.name} | values | {"file": file})
    if not (file.is_file() or file.is_dir()):
        raise InputError(f"there is no file or folder {file}")
    return experiment


def _located(value: Any, folder: Path) -> Path:
    return folder / Path(os.path.expandvars(path().parse(value))).expanduser()


def _named_apart(experiments: list[Experiment]) -> tuple[Experiment, ...]:
    """Files of one name are told apart by their folders."""
    names = [one.name for one in experiments]
    for place, one in enumerate(experiments):
        if names.count(one.name) > 1 and one.file and one.name == Path(one.file).name:
            experiments[place] = replace(one, name="/".join(Path(one.file).parts[-2:]))
    names = [one.name for one in experiments]
    for name in (name for name in names if names.count(name) > 1):
        raise InputError(f"two datasets are called {name}: give each a `name`")
    return tuple(experiments)
