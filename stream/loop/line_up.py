"""Many models side by side on one stream."""

import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeGuard

from tagstream.models.base import Recommender
from tagstream.models.logged import Logged
from tagstream.models.native import State
from tagstream.models.registry import Model
from tagstream.models.vocabulary import Vocabulary
from tagstream.posts.batch import Batch
from tagstream.stream.loop.census import Census, Circumstances, take_census
from tagstream.stream.loop.compiled_player import CompiledPlayer
from tagstream.stream.loop.lane import Lane, Plan
from tagstream.stream.loop.logged_player import LoggedPlayer
from tagstream.stream.loop.play import Play, Player
from tagstream.stream.loop.python_player import PythonPlayer
from tagstream.stream.settings import Settings

THREADED_FROM = 512  # posts in a round; for fewer, handing over costs more than it gains


class LineUp:
    """The models, the lanes that feed them, and the threads that they run on."""

    def __init__(self, models: Mapping[str, Model], settings: Settings) -> None:
        builtin = [model for model in models.values() if _is_compiled(model)]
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
        self.census = State(Census())
        self.players: dict[str, Player] = {}
        for name, given in models.items():
            if _is_compiled(given):
                lane = lanes[id(given.vocabulary)]
                self.players[name] = CompiledPlayer(given, lane, settings.top)
            elif isinstance(given, Logged):
                self.players[name] = LoggedPlayer(given, settings.top)
            else:
                self.players[name] = PythonPlayer(name, given, settings.top)

        # Threads would make a Python model's times depend on the others, so it runs alone.
        self._threaded = [name for name, player in self.players.items() if player.is_compiled]
        self._threads = ThreadPoolExecutor(min(cores(), len(self._threaded) + 1), "model")

    @property
    def now(self) -> float:
        """The stream's time."""
        return float(self.lanes[0].queue["now"])

    def play(
        self, batch: Batch, until: float | None = None
    ) -> tuple[Plan, Circumstances, dict[str, Play]]:
        plan, *_ = (lane.admit(batch, until) for lane in self.lanes)
        census = (self.census, self.lanes[0].queue, len(batch), plan.due - plan.first_due)
        done: dict[str, Play] = {}
        if len(batch) >= THREADED_FROM and cores() > 1:
            jobs = {n: self._threads.submit(self.players[n].play, plan) for n in self._threaded}
            circumstances = self._threads.submit(take_census, *census).result()
            done = {name: job.result() for name, job in jobs.items()}
            self._threaded.sort(key=lambda name: -done[name].predict_nanoseconds.sum())
        else:
            circumstances = take_census(*census)
        plays = {n: done[n] if n in done else p.play(plan) for n, p in self.players.items()}
        return plan, circumstances, plays

    def close(self) -> None:
        self._threads.shutdown()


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
