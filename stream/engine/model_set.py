"""Many models side by side on one stream."""

import math
import os
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeGuard

from tagstream.models.base import Recommender
from tagstream.models.logged import Logged
from tagstream.models.native import State
from tagstream.models.registry import Model
from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.errors import InputError
from tagstream.stream.engine.context import ContextTracker, PostContext, track_context
from tagstream.stream.engine.forgetting import Activity, Sweeps
from tagstream.stream.engine.lane import Lane, RoundPlan
from tagstream.stream.runners.base import ModelRunner, RoundOutput, Saved
from tagstream.stream.runners.compiled import CompiledRunner
from tagstream.stream.runners.logged import LoggedRunner
from tagstream.stream.runners.python import PythonRunner
from tagstream.stream.settings import Settings

THREADED_FROM = 512  # posts in a round; for fewer, handing over costs more than it gains


class ModelSet:
    """The models, the lanes that feed them, and the threads that they run on."""

    def __init__(self, models: Mapping[str, Model], settings: Settings) -> None:
        builtin = [model for model in models.values() if _is_compiled(model)]
        if settings.forget:
            part_vocabularies(models)
        clock = max((m.state["clock"] for m in builtin if m.has_state), default=-math.inf)
        vocabulary = next((m.vocabulary for m in builtin if m.has_state), None)
        vocabulary = Vocabulary() if vocabulary is None else vocabulary
        for model in builtin:
            if not model.has_state:
                model.vocabulary = vocabulary

        lanes = {}
        for words in (vocabulary, *(model.vocabulary for model in builtin)):
            if id(words) not in lanes:
                reads_text = any(m.reads_text for m in builtin if m.vocabulary is words)
                lanes[id(words)] = Lane(words, settings, reads_text, clock)
        self.lanes = list(lanes.values())
        self.census = State(ContextTracker())
        self._sweeps = Sweeps(settings.forget) if settings.forget else None
        self._activities = [Activity(lane) for lane in self.lanes if settings.forget]
        self.runners: dict[str, ModelRunner] = {}
        for name, given in models.items():
            if _is_compiled(given):
                lane = lanes[id(given.vocabulary)]
                self.runners[name] = CompiledRunner(given, lane, settings.top)
            elif isinstance(given, Logged):
                self.runners[name] = LoggedRunner(given, settings.top)
            else:
                self.runners[name] = PythonRunner(name, given, settings.top)

        # Threads would make a Python model's times depend on the others, so it runs alone.
        self._threaded = [name for name, runner in self.runners.items() if runner.is_compiled]
        self._threads = ThreadPoolExecutor(min(cores(), len(self._threaded) + 1), "model")

    @property
    def now(self) -> float:
        """The stream's time."""
        return float(self.lanes[0].queue["now"])

    def make_way(self, batch: Batch) -> int:
        """Forget what is due before a batch, and say how many of its posts may then be played."""
        if not (sweeps := self._sweeps):
            return len(batch)
        count, time = sweeps.ahead(batch)
        if count or not len(batch):
            return count
        self.run_round(EMPTY, until=time)
        sweeps.latest = time
        compiled = [p for p in self.runners.values() if isinstance(p, CompiledRunner)]
        for lane, activity in zip(self.lanes, self._activities, strict=True):
            states = [runner.model.state for runner in compiled if runner.lane is lane]
            activity.forget(time - sweeps.span, states, [self.census] * (lane is self.lanes[0]))
        return sweeps.ahead(batch)[0]

    def run_round(
        self, batch: Batch, until: float | None = None
    ) -> tuple[RoundPlan, PostContext, dict[str, RoundOutput]]:
        threads = self._threads if len(batch) >= THREADED_FROM and cores() > 1 else None
        plan, *_ = (lane.admit(batch, until, threads) for lane in self.lanes)
        for activity in self._activities:
            activity.note()
        census = (self.census, self.lanes[0].queue, len(batch), plan.due - plan.first_due)
        done: dict[str, RoundOutput] = {}
        if threads:
            jobs = {n: threads.submit(self.runners[n].run_round, plan) for n in self._threaded}
            context = threads.submit(track_context, *census).result()
            done = {name: job.result() for name, job in jobs.items()}
            self._threaded.sort(key=lambda name: -done[name].predict_nanoseconds.sum())
        else:
            context = track_context(*census)
        outputs = {n: done[n] if n in done else p.run_round(plan) for n, p in self.runners.items()}
        return plan, context, outputs

    def save(self) -> Saved:
        """Between rounds, all that `load` needs to go on."""
        return {
            "players": self._each(lambda runner, _: runner.save(), [{}] * len(self.runners)),
            "names": [lane.vocabulary.state.to_arrays() for lane in self.lanes],
            "queues": [lane.queue.to_arrays() for lane in self.lanes],
            "census": self.census.to_arrays(),
            "activities": [activity.save() for activity in self._activities],
            "swept": self._sweeps.latest if self._sweeps else None,
        }

    def load(self, saved: Saved) -> None:
        for lane, names, queue in zip(self.lanes, saved["names"], saved["queues"], strict=True):
            lane.vocabulary.clear()
            lane.vocabulary.state.restore(names)
            lane.queue.restore(queue)
        self.census.restore(saved["census"])
        self._each(lambda runner, own: runner.load(own), saved["players"])
        for activity, own in zip(self._activities, saved["activities"], strict=True):
            activity.load(own)
        if self._sweeps:
            self._sweeps.latest = saved["swept"]

    def close(self) -> None:
        self._threads.shutdown()

    def _each(
        self, work: Callable[[ModelRunner, Saved], object], saved: list[Saved]
    ) -> list[object]:
        """Do something with each runner and its part of a checkpoint, on threads where it helps."""
        pairs = list(zip(self.runners.values(), saved, strict=True))
        jobs = [
            self._threads.submit(work, *pair) if pair[0].is_compiled else None for pair in pairs
        ]
        return [job.result() if job else work(*pair) for job, pair in zip(jobs, pairs, strict=True)]


def require_saveable(models: Mapping[str, Model]) -> None:
    """Refuse a model that could not be put in a checkpoint."""
    for name, model in models.items():
        has_pair = all(callable(getattr(model, method, None)) for method in ("save", "load"))
        if not (has_pair or _is_compiled(model) or isinstance(model, Logged)):
            raise InputError(f"checkpoints need model {name} to have save(path) and load(path)")


def part_vocabularies(models: Mapping[str, Model]) -> None:
    """Give each trained model ids of its own, so that changing them harms no model elsewhere."""
    for model in models.values():
        if _is_compiled(model) and model.has_state:
            copied = model.__getstate__()
            vars(model).clear()
            model.__setstate__(copied)


def cores() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _is_compiled(model: object) -> TypeGuard[Recommender]:
    """A subclass that overrides either method must be run through it, as plain Python."""
    return (
        isinstance(model, Recommender)
        and type(model).learn_one is Recommender.learn_one
        and type(model).predict_one is Recommender.predict_one
    )
