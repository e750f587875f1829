"""The spec: a frozen, serialisable description of one evaluation."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.posts.options import FLAG, NAME, SPAN, Options, option, path, text
from tagstream.replay.spec import TrafficSpec
from tagstream.stream.monitor.options import Watching
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.settings import Settings
from tagstream.stream.specs.failures import max_errors_option
from tagstream.stream.specs.gates import Gates
from tagstream.stream.specs.measures import Study
from tagstream.stream.specs.serving import Serving
from tagstream.stream.specs.suites import SUITES
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.schemas import Decoding
from tagstream.transport.settings import TOPIC, Endpoint

DEFAULT_MODELS = ("mp_ur", "bll_c", "tim", "blend")

MODEL = text("NAME[:key=value,...]")


def models_option(help: str = "A built-in model, an entry point or a class's dotted path.") -> Any:
    flags = "-m", "--model"
    return option((), MODEL, f"{help} Repeatable.", *flags, many=True, heading="Main options")


def save_tables_option() -> Any:
    help = "Also write each table to this folder as CSV, Markdown and LaTeX."
    return option(None, path("DIR"), help, heading="Output")


@dataclass(frozen=True)
class Outputs(Options):
    heading = "Output"

    predictions: Path | None = option(
        None, path("OUT.jsonl"), "Write each scored post with every model's recommendations."
    )
    save_tables: Path | None = save_tables_option()
    keep_predictions: bool = option(False, FLAG, "In Python, give the result its `predictions`.")


@dataclass(frozen=True)
class Operation(Options):
    heading = "Long runs"

    checkpoint: Path | None = option(
        None, path("DIR"), "Save the run in this folder as it goes. The same command then resumes."
    )
    checkpoint_every: float | None = option(
        None,
        SPAN,
        "The time between checkpoints.  [default: 30s, or more for large state]",
        needs="checkpoint",
    )
    warm_start: Path | None = option(None, path(), "Learn these posts first, without scoring them.")
    group: str | None = option(None, TOPIC, "Share the work with this consumer group's workers.")
    keyed_by_user: bool = option(
        False,
        FLAG,
        "Each user's posts are in one partition, so a worker need not read all of them.",
        needs="group",
    )


@dataclass(frozen=True)
class Spec(TrafficSpec):
    """Everything about a run. `Spec.of(file="posts.csv", models=["bll_c"], delay="1h")` makes one.

    The posts are those of `file`, perhaps sent through Kafka, or else those of a topic.
    """

    models: tuple[str, ...] = models_option()
    max_errors: float = max_errors_option()
    settings: Settings = field(default_factory=Settings)
    study: Study = field(default_factory=Study)
    outputs: Outputs = field(default_factory=Outputs)
    gates: Gates = field(default_factory=Gates)
    serving: Serving = field(default_factory=Serving)
    watching: Watching = field(default_factory=Watching)
    operation: Operation = field(default_factory=Operation)
    consuming: Consuming = field(default_factory=Consuming)
    decoding: Decoding = field(default_factory=Decoding)
    fingerprint: str | None = option(
        None,
        text("TEXT"),
        "Have the result say so if the data has another fingerprint than this.",
        heading="Reading a file",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.study.intervals or self.study.against or self.suite):
            self.refuse("needs --intervals or --against", "confidence", "resamples")
        if self.protocol.protocol == "last-post":
            self.refuse("withholds tags, and last-post asks after the stream's end", "settle")
        if self.operation.checkpoint:
            self.refuse("would miss the posts before a checkpoint", "keep_predictions")
        if self.operation.group:
            self.refuse(
                "is not for a group, where the first failed call ends the run", "max_errors"
            )
            moving = "would miss posts, which move between a group's workers: use --output-topic"
            self.refuse(moving, "predictions", "keep_predictions")
            whole = (
                *self.study.definitions().keys() - {"metrics"},
                "report",
                "save_result",
                "save_model",
                "serve",
            )
            self.refuse("needs every post in one process, so not with --group", *whole)

    @property
    def default_models(self) -> tuple[str, ...]:
        return tuple(SUITES[self.suite].models) if self.suite else DEFAULT_MODELS

    def check_source(self, is_topic: bool) -> None:
        """Refuse the options that would do nothing for this kind of source."""
        if not is_topic:
            self.refuse("is for reading a topic, with `tagstream evaluate`", *topic_options())
        elif not self.kafka.kafka:
            raise InputError("name a FILE of posts, or a topic with --kafka HOST:PORT --topic NAME")
        else:
            self.refuse("is for a file, not for reading a topic", *file_options())

    def public(self) -> dict[str, Any]:
        """`to_dict` without secrets, as a result holds it."""
        # A run that repeats this one pins its own data. Where it is kept is no part of a result.
        not_repeated = {"fingerprint": None, "save_result": None, "keep_predictions": False}
        return public_options(self) | not_repeated


def public_options(options: Options) -> dict[str, Any]:
    """`to_dict` without secrets."""

    def masked(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(masked, value))
        return redacted(value) if isinstance(value, str) else value

    return {name: masked(value) for name, value in options.to_dict().items()}


@dataclass(frozen=True)
class CombineSpec(Options):
    heading = "Main options"

    group: str | None = option(None, TOPIC, "The group that the workers were given.")
    kafka: Endpoint = field(default_factory=Endpoint)
    metrics: tuple[str, ...] = option(
        (), NAME, "A measure to show, such as recall@3. Repeatable.", "--metric", many=True
    )
    save_tables: Path | None = save_tables_option()


def topic_options() -> set[str]:
    """The names of the options that mean nothing where a file is read."""
    return {*Consuming.definitions(), *Decoding.definitions(), "group", "keyed_by_user"}


def file_options() -> set[str]:
    """The names of the options that mean nothing where a topic is read."""
    shared = {"seed", *Spec().reading.fields.definitions(), *Spec().kafka.definitions()}
    return TrafficSpec.definitions().keys() - shared
