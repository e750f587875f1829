"""One of any number of workers: takes the partitions that Kafka gives it, until all have ended.

A worker that is given other partitions starts again with new models. They learn the log from its
start, or from a checkpoint of those partitions, and score only what the ledger does not yet hold.
"""

import hashlib
import logging
import secrets
import socket
import time
from collections.abc import Callable, Mapping, Sequence, Set
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tagstream.models.registry import Model
from tagstream.posts.errors import InputError
from tagstream.posts.fields.mapping import Decoder
from tagstream.posts.source import Source
from tagstream.stream.checkpoint import Checkpoints, Identity, of_evaluation
from tagstream.stream.checkpoint.folder import Folder
from tagstream.stream.checkpoint.identity import difference, of_topic
from tagstream.stream.engine.model_set import require_saveable
from tagstream.stream.group.combined import combined
from tagstream.stream.group.evaluation import HOME, SharedTopic, WorkerEvaluation, scope_of
from tagstream.stream.group.log import GroupConfig, GroupLog
from tagstream.stream.group.membership import Membership
from tagstream.stream.group.partition_scores import PartitionScores
from tagstream.stream.group.reporter import Reporter
from tagstream.stream.monitor.redaction import public_names
from tagstream.stream.observer import Observer
from tagstream.stream.result import Interrupted, Result
from tagstream.stream.settings import Settings
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.place import locate
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.settings import Cluster

_LOOK_SECONDS = 0.2

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """What every worker of a group must be given alike."""

    group: str
    topic: str
    new_models: Callable[[], Mapping[str, Model]]
    settings: Settings = field(default_factory=Settings)
    consuming: Consuming = field(default_factory=Consuming)
    decoder: Decoder | None = None
    history: Source | None = None

    keyed_by_user: bool = False
    """Each user's posts are in one partition. That is known of a replay, but of no other topic."""

    others: Identity = field(default_factory=dict)
    """Whatever else must agree."""


class Worker:
    """`checkpoint` is a folder of this worker's own, and `interval` is as for `Checkpoints`."""

    def __init__(
        self,
        cluster: Cluster,
        job: Job,
        observers: Sequence[Observer] = (),
        checkpoint: Path | None = None,
        interval: float | None = None,
    ) -> None:
        self.cluster, self.job, self.observers = cluster, job, observers
        self._folder, self._interval = checkpoint, interval
        self._spare: Mapping[str, Model] | None = job.new_models()
        self._scopes = {name: scope_of(model) for name, model in self._spare.items()}
        if checkpoint:
            require_saveable(self._spare)
        self._identity = (
            of_evaluation(self._spare, job.settings)
            | of_topic(job.topic, job.consuming)
            | {"--keyed-by-user": job.keyed_by_user}
            | job.others
        )
        self.is_replay = False

    def run(self) -> Result:
        """The group's result, once every partition has ended. Ctrl-C raises `Interrupted`."""
        with ExitStack() as stack:
            if self._folder:
                stack.enter_context(Folder(self._folder))
            self._ledger = ledger = stack.enter_context(GroupLog(self.cluster, self.job.group))
            try:
                self._join(stack)
                self._work()
            except KeyboardInterrupt:
                if ledger.charter is None:
                    raise
                raise Interrupted(replace(combined(ledger), interrupted=True)) from None
            return combined(ledger)

    def _join(self, stack: ExitStack) -> None:
        job, ledger = self.job, self._ledger
        ledger.refresh()
        self._check_charter()
        # Where the group starts is settled at once, if it can be, since joining takes a while.
        proposal = ledger.charter or self._draft(job.consuming)
        if proposal is None:
            log.info(f"Waiting for posts in topic {job.topic}.")
        while not (found := ledger.topics.describe(job.topic)):
            time.sleep(_LOOK_SECONDS)
        self._membership = Membership(self.cluster, job.topic, job.group, self._seat())
        stack.enter_context(self._membership)
        while self._membership.owned is None:
            time.sleep(0.02)
        log.info(f"Joined group {job.group}, whose results are kept in topic {ledger.topic}.")

        all_is_new = job.consuming.start == "end"
        consuming = replace(job.consuming, start="beginning") if all_is_new else job.consuming
        while not (proposal := proposal or self._draft(consuming)):
            time.sleep(_LOOK_SECONDS)
        ledger.open_for_writing()
        if ledger.charter is None:
            ledger.propose(proposal)
            self._check_charter()
        assert ledger.charter
        self._charter, self.is_replay = ledger.charter, bool(ledger.charter.origin["replay"])
        self._ends = ledger.topics.ends(job.topic, range(found.partitions))

    def _draft(self, consuming: Consuming) -> GroupConfig | None:
        """`None` until the topic is there, and has shown whether it holds a replay."""
        if not locate(self._ledger.topics, self.job.topic, consuming, None, {}):
            return None
        source = Topic(self.cluster, self.job.topic, consuming)
        names, settings = list(public_names(self._scopes).values()), self.job.settings.summary()
        return GroupConfig(
            self._identity, names, settings, source.partition_count, source.position()
        )

    def _check_charter(self) -> None:
        if not (charter := self._ledger.charter):
            return
        refusal = f"cannot join group {self.job.group}"
        if differs := difference(charter.identity, self._identity):
            raise InputError(f"{refusal}: it was started with {differs}")
        try:
            locate(self._ledger.topics, self.job.topic, self.job.consuming, None, charter.origin)
        except InputError as error:
            raise InputError(f"{refusal}: {error}; name another group") from None

    def _seat(self) -> str:
        """A worker that comes back to its checkpoints has its old seat, and so its partitions."""
        if self._folder is None:
            return secrets.token_hex(4)
        return _digest((socket.gethostname(), str(self._folder.resolve())))

    def _work(self) -> None:
        while self._unended(set(range(self._charter.partitions))):
            if ours := self._unended(self._membership.owned or set()):
                self._evaluate(ours)
            else:
                time.sleep(_LOOK_SECONDS)

    def _unended(self, partitions: Set[int]) -> list[int]:
        """An end counts only if the partition held nothing more when this worker joined."""
        self._ledger.refresh()
        ends = {p: account.ended_at for p, account in self._ledger.accounts.items()}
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
            share, source = self._prepare(partitions, stack)
            reporter = Reporter(share, self._ledger, is_ours)
            share.observers.insert(0, reporter)
            with suppress(Interrupted):
                share.run(source)
        if share.error:  # its accounts hold posts that were not scored
            raise KeyboardInterrupt
        if not share.stopping:
            reached = dict(source.position()["offsets"])
            for partition, account in share.accounts.items():
                account.ended_at = max(reached.get(partition, 0), self._end(partition))
        reporter.report()
        self._ledger.flush()
        if share.told_to_stop:
            raise KeyboardInterrupt

    def _prepare(
        self, partitions: list[int], stack: ExitStack
    ) -> tuple[WorkerEvaluation, SharedTopic]:
        job, charter = self.job, self._charter
        models, self._spare = self._spare or job.new_models(), None
        accounts = {p: self._inherited(p) for p in partitions}
        counted = sum(account.posts for account in accounts.values())
        listed = ", ".join(map(str, partitions))
        log.info(f"Taking partition(s) {listed}, of which {counted:,} posts are counted already.")

        is_keyed = self.is_replay or job.keyed_by_user
        running = {s for s in self._scopes.values() if s != "whole" or HOME in partitions}
        read = partitions if is_keyed and running <= {"user"} else None
        position: dict[str, Any] = charter.origin | {"partitions": read, "merge": {}}
        checkpoints = None
        if self._folder:
            folder = self._folder / f"partitions-{partitions[0]}-{_digest(partitions)}"
            checkpoints = stack.enter_context(Checkpoints(folder, self._interval))
            checkpoints.expect(models, job.settings, self._identity | {"--group": job.group})
            position = checkpoints.position or position

        hashed_over = None if is_keyed else charter.partitions
        share = WorkerEvaluation(models, job.settings, self.observers, accounts, hashed_over)
        if checkpoints:
            checkpoints.attach(share)
        if job.history is not None and not share.resumed:
            share.warm_start(job.history)
        source = SharedTopic(self.cluster, job.topic, job.consuming, job.decoder, read, position)
        source.claim = share.claim
        return share, source

    def _inherited(self, partition: int) -> PartitionScores:
        known = self._ledger.accounts.get(partition)
        if known is None:
            return PartitionScores(self.job.settings.top)
        return replace(PartitionScores.load(known.save()), ended_at=None)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]
