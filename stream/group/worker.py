"""One of any number of workers: takes the partitions that Kafka gives it, until all have ended.

A worker that is given other partitions starts again with new models. They learn the log from its
start, or from a checkpoint of those partitions, and score only what the group's log lacks.
"""

import hashlib
import logging
import secrets
import socket
import time
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

from tagstream.models.registry import Model
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.stream.checkpoint import Checkpoints, Identity, of_evaluation
from tagstream.stream.checkpoint.folder import Folder
from tagstream.stream.checkpoint.identity import difference
from tagstream.stream.engine.model_set import require_saveable
from tagstream.stream.group.combined import combined
from tagstream.stream.group.evaluation import HOME, WorkerEvaluation, scope_of
from tagstream.stream.group.log import GroupConfig, GroupLog
from tagstream.stream.group.membership import Membership
from tagstream.stream.group.partition_scores import PartitionScores
from tagstream.stream.group.reporter import Reporter
from tagstream.stream.observer import Observer
from tagstream.stream.result import Interrupted, Result
from tagstream.stream.specs.run import Spec
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.place import locate
from tagstream.transport.consuming.settings import Consuming

_LOOK_SECONDS = 0.2

log = logging.getLogger(__name__)


class Worker:
    """Runs a spec that names a group. `identity` is what else every worker must be given alike."""

    def __init__(
        self,
        spec: Spec,
        new_models: Callable[[], Mapping[str, Model]],
        identity: Identity,
        history: Source | None,
        open_topic: Callable[..., Topic],
        observers: Sequence[Observer],
    ) -> None:
        self.spec, self.group = spec, str(spec.operation.group)
        self.cluster, self.topic = spec.kafka.existing()
        self._new_models, self._history, self._observers = new_models, history, observers
        self._open_topic = open_topic
        spec.refuse("joins in one process, so not with --group", "suggestions_topic")
        self._folder = spec.operation.checkpoint
        self._spare: Mapping[str, Model] | None = new_models()
        self._scopes = {name: scope_of(model) for name, model in self._spare.items()}
        if self._folder:
            require_saveable(self._spare)
        keyed = {"--keyed-by-user": spec.operation.keyed_by_user}
        self._identity = of_evaluation(self._spare, spec.settings) | keyed | identity
        self.is_replay = False

    def run(self) -> Result:
        """The group's result, once every partition has ended. Ctrl-C raises `Interrupted`."""
        with ExitStack() as stack:
            if self._folder:
                stack.enter_context(Folder(self._folder))
            self._group_log = group_log = stack.enter_context(GroupLog(self.cluster, self.group))
            try:
                self._join(stack)
                self._work()
            except KeyboardInterrupt:
                if group_log.config is None:
                    raise
                result = replace(combined(group_log), interrupted=True)
                raise Interrupted(result, not self.is_replay) from None
            return combined(group_log)

    def _join(self, stack: ExitStack) -> None:
        group_log, consuming = self._group_log, self.spec.consuming
        group_log.refresh()
        self._check_config()
        # Where the group starts is settled at once, if it can be, since joining takes a while.
        proposal = group_log.config or self._draft(consuming)
        if proposal is None:
            log.info(f"Waiting for posts in topic {self.topic}.")
        while not (found := group_log.topics.describe(self.topic)):
            time.sleep(_LOOK_SECONDS)
        self._membership = Membership(self.cluster, self.topic, self.group, self._member_name())
        stack.enter_context(self._membership)
        while self._membership.owned is None:
            time.sleep(0.02)
        log.info(f"Joined group {self.group}, whose results are kept in topic {group_log.topic}.")

        if consuming.start == "end":  # the topic was empty, so all of it is new
            consuming = replace(consuming, start="beginning")
        while not (proposal := proposal or self._draft(consuming)):
            time.sleep(_LOOK_SECONDS)
        group_log.open_for_writing()
        if group_log.config is None:
            group_log.propose(proposal)
            self._check_config()
        assert group_log.config
        self._config, self.is_replay = group_log.config, bool(group_log.config.origin["replay"])
        self._ends = group_log.topics.ends(self.topic, range(found.partitions))

    def _draft(self, consuming: Consuming) -> GroupConfig | None:
        """`None` until the topic is there, and has shown whether it holds a replay."""
        if not locate(self._group_log.topics, self.topic, consuming, None, {}):
            return None
        source = self._open_topic(consuming)
        names, settings = list(self._scopes), self.spec.settings.summary()
        return GroupConfig(
            self._identity, names, settings, source.partition_count, source.position()
        )

    def _check_config(self) -> None:
        if not (config := self._group_log.config):
            return
        refusal = f"cannot join group {self.group}"
        if differs := difference(config.identity, self._identity):
            raise InputError(f"{refusal}: it was started with {differs}")
        try:
            locate(self._group_log.topics, self.topic, self.spec.consuming, None, config.origin)
        except InputError as error:
            raise InputError(f"{refusal}: {error}; name another group") from None

    def _member_name(self) -> str:
        """A worker that comes back to its checkpoints has its old name, and so its partitions."""
        if self._folder is None:
            return secrets.token_hex(4)
        return _digest((socket.gethostname(), str(self._folder.resolve())))

    def _work(self) -> None:
        while self._unended(set(range(self._config.partitions))):
            if ours := self._unended(self._membership.owned or set()):
                self._evaluate(ours)
            else:
                time.sleep(_LOOK_SECONDS)

    def _unended(self, partitions: Set[int]) -> list[int]:
        """An end counts only if the partition held nothing more when this worker joined."""
        self._group_log.refresh()
        ends = {p: scores.ended_at for p, scores in self._group_log.counted.items()}
        return [p for p in sorted(partitions) if (e := ends.get(p)) is None or e < self._end(p)]

    def _end(self, partition: int) -> int:
        return self._ends.get(partition, 0)

    def _evaluate(self, partitions: list[int]) -> None:
        assigned: Set[int] | None = None

        def is_ours() -> bool:
            nonlocal assigned
            before, assigned = assigned, self._membership.owned
            return before == assigned or self._unended(assigned or set()) == partitions

        with ExitStack() as stack:
            evaluation, source = self._prepare(partitions, stack)
            reporter = Reporter(evaluation, self._group_log, is_ours)
            evaluation.observers.insert(0, reporter)
            with suppress(Interrupted):
                evaluation.run(source)
        if evaluation.error:  # its counts include posts that were not scored
            raise KeyboardInterrupt
        if not evaluation.stopping:
            reached = dict(source.position()["offsets"])
            for partition, scores in evaluation.counted.items():
                scores.ended_at = max(reached.get(partition, 0), self._end(partition))
        reporter.report()
        self._group_log.flush()
        if evaluation.told_to_stop:
            raise KeyboardInterrupt

    def _prepare(self, partitions: list[int], stack: ExitStack) -> tuple[WorkerEvaluation, Topic]:
        spec, config = self.spec, self._config
        models, self._spare = self._spare or self._new_models(), None
        counted = {p: self._inherited(p) for p in partitions}
        posts = sum(scores.posts for scores in counted.values())
        listed = ", ".join(map(str, partitions))
        log.info(f"Taking partition(s) {listed}, of which {posts:,} posts are counted already.")

        is_keyed = self.is_replay or spec.operation.keyed_by_user
        running = {s for s in self._scopes.values() if s != "whole" or HOME in partitions}
        read = partitions if is_keyed and running <= {"user"} else None
        position: dict[str, Any] = config.origin | {"partitions": read, "merge": {}}
        checkpoints = None
        if self._folder:
            folder = self._folder / f"partitions-{partitions[0]}-{_digest(partitions)}"
            checkpoints = stack.enter_context(Checkpoints(folder, spec.operation.checkpoint_every))
            checkpoints.expect(models, spec.settings, self._identity | {"--group": self.group})
            position = checkpoints.position or position

        hashed_over = None if is_keyed else config.partitions
        evaluation = WorkerEvaluation(models, spec.settings, self._observers, counted, hashed_over)
        if checkpoints:
            checkpoints.attach(evaluation)
        if self._history is not None and not evaluation.resumed:
            evaluation.warm_start(self._history)
        source = self._open_topic(spec.consuming, read, position, claims=evaluation.claims)
        return evaluation, source

    def _inherited(self, partition: int) -> PartitionScores:
        known = self._group_log.counted.get(partition)
        if known is None:
            return PartitionScores(self.spec.settings.top)
        return replace(PartitionScores.load(known.save()), ended_at=None)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]
