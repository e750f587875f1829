"""The one way from a spec to a result, for the command, a config file and Python alike."""

import copy
import logging
import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tagstream import replay
from tagstream.models.logged import Logged
from tagstream.models.registry import Model, Models, name_pairs, named, repeatable_spec
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.source import Source
from tagstream.replay.api import Posts, open_posts
from tagstream.replay.protocol import with_roles
from tagstream.stream.checkpoint import Checkpoints, Counted, Identity, of_data
from tagstream.stream.checkpoint.identity import as_options, of_observers, of_topic
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.observers import observers_for, with_past_scorer
from tagstream.stream.findings.staleness import staleness_observers
from tagstream.stream.findings.summary import tables
from tagstream.stream.findings.table import make_folder, save_tables
from tagstream.stream.gates.gatekeeper import Gatekeeper
from tagstream.stream.monitor.redaction import public_names, redacted
from tagstream.stream.monitor.watching import watching
from tagstream.stream.observer import Observer
from tagstream.stream.predictions import PredictionsFile, PredictionsTable, PredictionsTopic
from tagstream.stream.progress import notebook_progress
from tagstream.stream.result import Interrupted, Result, counted
from tagstream.stream.scoring.measures import of_outcomes
from tagstream.stream.services import FailureWatch, check_services, refuse_needless_limit
from tagstream.stream.serving.saving import model_files, save_models
from tagstream.stream.silence import Silence
from tagstream.stream.specs.run import Spec
from tagstream.transport.consuming.settings import Consuming

if TYPE_CHECKING:
    from tagstream.transport.consuming.consumer import Topic

log = logging.getLogger(__name__)


def run(
    spec: Spec,
    posts: Posts = None,
    models: Models | None = None,
    observers: Sequence[Observer] = (),
    show: Callable[[Result], object] = id,
) -> Result:
    """Run a spec. `posts` and `models` stand in for those that it names.

    `show` is given the result before any lingering, and also if the run is cut short.
    """
    with ExitStack() as stack:
        job = _Run(spec, posts, models, stack)
        try:
            result = job.evaluate(observers)
        except (Interrupted, TagstreamError) as stop:
            if stop.result:
                job.conclude(stop.result, show, getattr(stop, "is_endless", False))
            raise
        job.conclude(result, show, is_whole=True)
        if result.rejected and not result.posts:
            why = "".join(f". {caveat.rstrip('.')}" for caveat in result.caveats)
            raise InputError(f"all {result.rejected:,} records were rejected{why}")
        return result


class _Run(Observer):
    """Builds the parts of a run, and puts what is known of the run itself into its result."""

    def __init__(self, spec: Spec, posts: Posts, models: Models | None, stack: ExitStack) -> None:
        self._is_topic = posts is None and spec.file is None
        spec.check_source(self._is_topic)
        spec.protect()
        self._posts, self._stack = posts, stack
        self._data: Source | None = None
        self._given = _with_baselines(spec, models)
        self._models = _made(self._given, spec.seed)
        check_services(self._models, spec.operation)
        refuse_needless_limit(self._models, spec)
        # A group does not add up failed calls, so there the first ends the run.
        self._failures = FailureWatch(0 if spec.operation.group else spec.max_errors)
        if isinstance(posts, Source) and posts.settle:
            spec = spec.updated(delay=max(spec.settings.delay, posts.settle))
        if not any(isinstance(model, Logged) for model in self._models.values()):
            spec.refuse("needs -m logged, which scores the suggestions", "suggestions_topic")
        elif self._is_topic and not spec.consuming.suggestions_topic:
            spec = spec.updated(suggested_field=spec.reading.fields.suggested_field or "suggested")
        self.spec = spec
        self._gatekeeper = Gatekeeper(spec)
        output = spec.serving.save_model
        self._model_files = model_files(self._models, output) if output else {}
        if spec.serving.serve and not (spec.models or models):
            raise InputError("name the model to serve, with -m")
        described = {"models": [repeatable_spec(model) for _, model in self._given]}
        self._recorded = spec.updated(**described | _origin_of(spec, posts))

    def evaluate(self, own_observers: Sequence[Observer]) -> Result:
        spec, operation = self.spec, self.spec.operation
        observers = self._observers(own_observers)
        if operation.group:
            return self._work_in_group(observers)
        if not self._is_topic:
            self._data = open_posts(spec, self._posts)
        checkpoints = position = None
        if operation.checkpoint:
            checkpoints = Checkpoints(operation.checkpoint, operation.checkpoint_every)
            identity = of_observers(spec, observers) | self._source_identity()
            self._stack.enter_context(checkpoints)
            self._models = checkpoints.expect(self._models, spec.settings, identity)
            position = checkpoints.position
        history = self._history() if position is None else None
        source = (
            self._replay(self._data, position) if self._data is not None else self._topic(position)
        )
        evaluation = Evaluation(self._models, spec.settings, observers)
        if checkpoints:
            checkpoints.attach(evaluation)
        if history is not None:
            self._failures.start(evaluation)
            evaluation.warm_start(history)
        return evaluation.run(source)

    def finish(self, evaluation: Evaluation | None, result: Result) -> None:
        spec = self.spec
        result.spec = self._recorded.public()
        result.settings |= spec.protocol.given() if self._is_topic else spec.protocol.summary()
        if self._data is not None:
            result.fingerprint = self._data.fingerprint
            counts = counted(self._data.counts)  # which a replay through Kafka does not carry
            result.extras |= counts.pop("extras")
            vars(result).update(counts)
        if spec.fingerprint not in (None, result.fingerprint):
            result.caveats.append(f"The data is not that of the fingerprint {spec.fingerprint}.")

    def conclude(self, result: Result, show: Callable[[Result], object], is_whole: bool) -> None:
        """Write what is to be kept, show the result, and raise if it does not pass."""
        inputs = self._data.inputs if self._data else ()
        try:
            self._gatekeeper.conclude(result, is_whole, inputs)
            if folder := self.spec.outputs.save_tables:
                save_tables(tables(result), folder, inputs)
            if self._model_files and not result.error:
                save_models(self._models, self._model_files)
        finally:
            show(result)
        if is_whole:
            self._failures.check(result)
        self._gatekeeper.require_passed(result)

    def _observers(self, own: Sequence[Observer]) -> list[Observer]:
        spec, outputs = self.spec, self.spec.outputs
        make_folder(outputs.save_tables)
        findings = observers_for(spec, list(self._models))
        observers = [self, self._failures, *findings, Silence(), *own]
        observers += staleness_observers(self._models, spec)
        observers += self._gatekeeper.observers
        if address := spec.serving.serve:
            from tagstream.stream.serving.live import serving_live

            observers.append(self._stack.enter_context(serving_live(address, self._models)))
        if outputs.predictions:
            observers.append(PredictionsFile(outputs.predictions))
        if outputs.keep_predictions:
            observers.append(PredictionsTable(spec.study.metrics))
        verb = "evaluate" if self._is_topic else "run"
        command = shlex.join(map(redacted, ["tagstream", verb, *self._recorded.command_line()]))
        observers += self._stack.enter_context(
            watching(spec.watching, command, measures=of_outcomes(spec.study.metrics))
        )
        if topic := spec.consuming.output_topic:
            from tagstream.transport.output import Publisher

            publisher = self._stack.enter_context(Publisher(spec.kafka.existing()[0], topic))
            observers.append(PredictionsTopic(publisher))
        return with_past_scorer(spec, [*observers, *notebook_progress()])

    def _source_identity(self) -> Identity:
        spec, history = self.spec, self.spec.operation.warm_start
        identity = as_options({"warm_start": history and history.name, "seed": spec.seed})
        if self._data is None:
            identity |= as_options(spec.reading.fields.to_dict() | spec.decoding.identity())
            return of_topic(spec.kafka.existing()[1], spec.consuming) | identity
        route = {name: bool(spec.values()[name]) for name in _ROUTE}
        return of_data(self._data, spec.protocol) | as_options(route) | identity

    def _replay(self, data: Source, position: dict[str, Any] | None) -> Source:
        spec, is_saved = self.spec, bool(self.spec.operation.checkpoint)
        source = with_roles(data, spec.protocol)
        if not spec.kafka.kafka:
            return (
                Counted(source, spec.pace, position)
                if is_saved
                else replay.paced(source, spec.pace)
            )
        from tagstream.replay.replayer.through import through_kafka

        sending = spec.sending
        if is_saved and not sending.append:  # it may have died before its first checkpoint
            sending = replace(sending, resume=True)
        return self._stack.enter_context(
            through_kafka(source, spec.kafka, spec.pace, sending, None, position)
        )

    def _topic(self, position: dict[str, Any] | None) -> Source:
        consuming = self.spec.consuming
        if position == {} and consuming.start == "end":  # the topic was empty, so all of it is new
            consuming = replace(consuming, start="beginning")
        return self._open_topic(consuming, None, position)

    def _open_topic(self, consuming: Consuming, *place: Any, **options: Any) -> "Topic":
        from tagstream.posts.decoder import Decoder
        from tagstream.transport.consuming.consumer import Topic

        spec = self.spec
        options["fields_used_elsewhere"] = bool(spec.operation.warm_start)
        cluster, topic = spec.kafka.existing()
        decoder = Decoder(spec.reading.fields, spec.decoding.codec(cluster))
        return Topic(cluster, topic, consuming, decoder, *place, **options)

    def _history(self) -> Source | None:
        """The warm start: a file with the stream's own fields, or any that `run` reads unaided."""
        spec, posts = self.spec, None
        if not (file := spec.operation.warm_start):
            return None
        given = spec.reading.fields.given()
        of_ids = {name: given[name] for name in given.keys() & _OF_IDS}
        others = {name: given[name] for name in given.keys() - _OF_IDS}
        for fields in filter(None, [given, others, of_ids] if of_ids and others else [given]):
            with suppress(InputError):
                posts = posts or replay.read(file, **fields)
        posts = posts or replay.read(file)
        spec.protect(posts.inputs)
        log.info(f"Warm start: learning the {posts.total:,} posts of {file}.")
        return posts

    def _work_in_group(self, observers: Sequence[Observer]) -> Result:
        from tagstream.stream.group.worker import Worker

        def new_models() -> dict[str, Model]:
            return _made(copy.deepcopy(self._given), self.spec.seed)

        result = None
        try:
            shared = self._source_identity(), self._history(), self._open_topic
            worker = Worker(self.spec, new_models, *shared, observers)
            return (result := worker.run())
        except Interrupted as stop:
            result = stop.result
            raise
        finally:
            if result:
                result.add_metrics(self.spec.study.metrics)
                self.finish(None, result)


_OF_IDS = {"id_field", "changed_field", "settle"}
_ROUTE = ("kafka", "topic", "loop", "shift_to_now")


def _with_baselines(spec: Spec, models: Models | None) -> list[tuple[str, Model | str]]:
    """The models with their names, and after them those of `--against` that are not among them."""
    pairs = name_pairs(dict.fromkeys(spec.models or spec.default_models).keys())
    pairs = pairs if models is None else name_pairs(models)
    names = {name for name, _ in pairs}
    pairs += [(name, name) for name in dict.fromkeys(spec.study.against) if name not in names]
    if spec.study.against and len(pairs) < 2:
        raise InputError(f"--against {redacted(pairs[0][0])} needs another model: add one with -m")
    return pairs


def _made(pairs: list[tuple[str, Model | str]], seed: int) -> dict[str, Model]:
    made = named(pairs, seed)
    return dict(zip(public_names(made).values(), made.values(), strict=True))


def _origin_of(spec: Spec, posts: Posts) -> dict[str, Any]:
    """The options that give these posts again, as far as any can."""
    if posts is None:
        return {}
    path = getattr(posts, "path", None)
    if path is None or spec.reading.given().keys() - {"seed"}:
        return {"file": "<posts in memory>"}
    if posts.options.sample_users and posts.options.seed != spec.seed:
        return {"file": "<posts sampled under another seed>"}
    return {"file": path, **posts.options.given(), "seed": spec.seed}
