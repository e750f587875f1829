"""Many models side by side on one stream."""

import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from threading import RLock

from tagstream.models.native import State
from tagstream.models.registry import Model
from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.errors import InputError
from tagstream.stream.engine.context import ContextTracker, PostContext, track_context
from tagstream.stream.engine.forgetting import Activity, Sweeps
from tagstream.stream.engine.lane import Lane, RoundPlan
from tagstream.stream.runners.base import ModelRunner, RoundOutput, Saved
from tagstream.stream.runners.clocks import trained_until
from tagstream.stream.runners.compiled import CompiledRunner, Turns
from tagstream.stream.runners.kinds import runner_for
from tagstream.stream.settings import Settings

THREADED_FROM = 512  # posts in a round; for fewer, handing over costs more than it gains
_WAKING_SECONDS = 0.0002  # that a thread needs to take a lock for which it waited

Round = tuple[RoundPlan, PostContext, dict[str, RoundOutput]]


class ModelSet:
    """The models' runners, the lanes that feed them, and the threads that they run on."""

    def __init__(self, models: Mapping[str, Model], settings: Settings) -> None:
        builtin = {name: model for name, model in models.items() if CompiledRunner.accepts(model)}
        if settings.forget:
            if not builtin:
                settings.refuse("bounds only built-in models, and there is none here", "forget")
            part_vocabularies(models)
        trained = [model for model in builtin.values() if model.has_state]
        first = trained[0].vocabulary if trained else Vocabulary()
        for model in builtin.values():
            if not model.has_state:
                model.vocabulary = first

        clock, lanes = max(map(trained_until, models.values()), default=-math.inf), {}
        for vocabulary in (first, *(model.vocabulary for model in trained)):
            if id(vocabulary) not in lanes:
                reads_text = any(
                    m.reads_text and m.vocabulary is vocabulary for m in builtin.values()
                )
                lanes[id(vocabulary)] = Lane(vocabulary, settings, reads_text, clock)
        self.lanes = list(lanes.values())
        self.runners: dict[str, ModelRunner] = {}
        for name, given in models.items():
            lane = lanes[id(builtin[name].vocabulary if name in builtin else first)]
            self.runners[name] = runner_for(given)(name, given, settings, lane)

        self._compiled = [r for r in self.runners.values() if isinstance(r, CompiledRunner)]
        self._lock = _Locks(lane.vocabulary.lock for lane in self.lanes)
        self.followers: list[Callable[[RoundPlan], None]] = []
        """Each is given every round's plan."""
        self._tracker = State(ContextTracker())
        self._sweeps = Sweeps(settings.forget) if settings.forget else None
        self._activities = [Activity(lane) for lane in self.lanes if settings.forget]
        # Threads would make a Python model's times depend on the others, so it runs alone.
        self._threaded = [name for name, runner in self.runners.items() if runner.is_threaded]
        self._threads = ThreadPoolExecutor(min(cores(), len(builtin) + 1), "model")

    @property
    def now(self) -> float:
        """The stream's time."""
        return float(self.lanes[0].queue["now"])

    def take_turns(self, seconds: float | None) -> None:
        """Let other threads have the models' lock this often, or with `None` only between rounds.

        A `blend` that needs supplies keeps it for its whole round: a question would use them up.
        """
        for runner in self._compiled:
            if runner.is_threaded:
                runner.turns = Turns(int(seconds * 1e9), self._lock.give_way) if seconds else None

    def forget_before(self, batch: Batch) -> int:
        """Forget what is due before a batch. Returns how many posts precede the next sweep."""
        if not (sweeps := self._sweeps):
            return len(batch)
        count, when = sweeps.next_in(batch)
        if count or not len(batch):
            return count
        self.learn(EMPTY, until=when)
        sweeps.latest = when
        with self._lock:
            for lane, activity in zip(self.lanes, self._activities, strict=True):
                states = [runner.state for runner in self._compiled if runner.lane is lane]
                others = [self._tracker] * (lane is self.lanes[0])
                activity.forget(when - sweeps.span, states, others)
        return sweeps.next_in(batch)[0]

    def learn(self, batch: Batch, until: float | None = None) -> None:
        """A round that nobody scores: of `batch`, or of all that the time `until` may see."""
        for output in self.run_round(batch, until)[-1].values():
            if output.error:
                raise output.error

    def run_round(self, batch: Batch, until: float | None = None) -> Round:
        with self._lock:
            plan, context, done = self._run_compiled(batch, until)
        for follow in self.followers:
            follow(plan)
        outputs = {n: done[n] if n in done else r.run_round(plan) for n, r in self.runners.items()}
        return plan, context, outputs

    def save(self) -> Saved:
        """Between rounds, all that `load` needs to go on."""
        with self._lock:
            return {
                "players": self._each(lambda runner, _: runner.save(), [{}] * len(self.runners)),
                "names": [lane.vocabulary.state.to_arrays() for lane in self.lanes],
                "queues": [lane.save() for lane in self.lanes],
                "census": self._tracker.to_arrays(),
                "activities": [activity.save() for activity in self._activities],
                "swept": self._sweeps.latest if self._sweeps else None,
            }

    def load(self, saved: Saved) -> None:
        with self._lock:
            for lane, names, queue in zip(self.lanes, saved["names"], saved["queues"], strict=True):
                lane.vocabulary.restore(names)
                lane.load(queue)
            self._each(lambda runner, own: runner.load(own), saved["players"])
        self._tracker.restore(saved["census"])
        for activity, own in zip(self._activities, saved["activities"], strict=True):
            activity.load(own)
        if self._sweeps:
            self._sweeps.latest = saved["swept"]

    def close(self) -> None:
        self._threads.shutdown()
        for runner in self.runners.values():
            runner.close()

    def _run_compiled(self, batch: Batch, until: float | None) -> Round:
        # Turns let go of the lock, which only this thread can do.
        takes_turns = any(runner.turns for runner in self._compiled)
        is_worth_threads = len(batch) >= THREADED_FROM and cores() > 1
        threads = self._threads if is_worth_threads and not takes_turns else None
        plan, *_ = (lane.admit(batch, until, threads) for lane in self.lanes)
        for activity in self._activities:
            activity.note()
        if self._sweeps:
            self._sweeps.note(batch)
        tracked = (self._tracker, self.lanes[0].queue, len(batch), len(plan.learned))
        if not threads:
            done = {name: self.runners[name].run_round(plan) for name in self._threaded}
            return plan, track_context(*tracked), done
        jobs = {name: threads.submit(self.runners[name].run_round, plan) for name in self._threaded}
        try:
            context = threads.submit(track_context, *tracked).result()
        finally:
            wait(jobs.values())
        done = {name: job.result() for name, job in jobs.items()}
        self._threaded.sort(key=lambda name: -done[name].predict_nanoseconds.sum())
        return plan, context, done

    def _each(
        self, work: Callable[[ModelRunner, Saved], object], saved: list[Saved]
    ) -> list[object]:
        """Do something with each runner and its part of a checkpoint, on threads where it helps."""
        pairs = list(zip(self.runners.values(), saved, strict=True))
        jobs = [
            self._threads.submit(work, *pair) if pair[0].is_compiled else None for pair in pairs
        ]
        return [job.result() if job else work(*pair) for job, pair in zip(jobs, pairs, strict=True)]


class _Locks:
    """Several locks as one, always taken in the same order."""

    def __init__(self, locks: Iterable[RLock]) -> None:
        self._locks = sorted(locks, key=id)

    def __enter__(self) -> None:
        for lock in self._locks:
            lock.acquire()

    def __exit__(self, *_: object) -> None:
        for lock in self._locks:
            lock.release()

    def give_way(self) -> None:
        """A lock is not fair, so without a sleep it would come straight back to this thread."""
        self.__exit__()
        try:
            time.sleep(_WAKING_SECONDS)
        finally:
            self.__enter__()


def require_saveable(models: Mapping[str, Model]) -> None:
    """Refuse a model that could not be put in a checkpoint."""
    for name, model in models.items():
        if not runner_for(model).can_save(model):
            raise InputError(f"checkpoints need model {name} to have save(path) and load(path)")


def part_vocabularies(models: Mapping[str, Model]) -> None:
    """Give each trained model ids of its own, so that changing them harms no model elsewhere."""
    for model in models.values():
        if CompiledRunner.accepts(model) and model.has_state:
            model.detach()


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
