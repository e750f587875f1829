"""The loop of a `blend` whose kernel needs things from Python: vectors, or an adviser's answers."""

from dataclasses import replace
from time import perf_counter_ns
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.adapters.combined import can_save
from tagstream.models.answers import Ranked
from tagstream.models.blend import Blend
from tagstream.models.blend.adviser import Adviser
from tagstream.models.blend.supplies import supply_advice, supply_vectors
from tagstream.models.encoding.encoder import text_of
from tagstream.models.native import compile_seconds, entry
from tagstream.posts.role import LEARN
from tagstream.stream.engine.lane import Lane, RoundPlan
from tagstream.stream.engine.queue import Queue
from tagstream.stream.runners.base import RoundOutput, Saved
from tagstream.stream.runners.batched import BatchRunner
from tagstream.stream.runners.compiled import CompiledRunner
from tagstream.stream.settings import Settings


class SuppliedRunner(CompiledRunner):
    """The adviser walks each round's plan first, so its answer to a post saw what `blend` may see.

    It answers every post that will be learned, scored or not, since `blend` trains on its answers.
    """

    model: Blend
    is_threaded = False

    def __init__(self, name: str, model: Blend, settings: Settings, lane: Lane) -> None:
        super().__init__(name, model, settings, lane)
        self._adviser = None
        if model.adviser is not None:
            self._adviser = BatchRunner(name, Adviser(model.adviser), settings, lane)
            self.failures, self.errors = self._adviser.failures, self._adviser.errors
            self.most_posts = self._adviser.most_posts

    @staticmethod
    def can_save(model: Any) -> bool:
        return model.adviser is None or can_save(Adviser(model.adviser))

    def run_round(self, plan: RoundPlan) -> RoundOutput:
        self.call_started = perf_counter_ns()
        advice = self._advise(plan)
        start, compiled = perf_counter_ns(), compile_seconds()
        vectors = self._encode(plan)
        with self.model.lock:
            if self.model.encoder:
                supply_vectors(self.state, vectors)
                self.model.name_tags(_due_tags(self.lane.queue))
            if advice:
                supply_advice(self.state, _answers(advice))
            took = perf_counter_ns() - start - int((compile_seconds() - compiled) * 1e9)
            output = super().run_round(plan)
        output.predict_nanoseconds += max(took, 0) // max(len(plan.entries), 1)
        if advice and advice.error:
            return replace(output.head(len(advice.outcomes)), error=advice.error)
        if advice:
            output.predict_nanoseconds += advice.predict_nanoseconds
            output.learn_nanoseconds += advice.learn_nanoseconds
        return output

    def save(self) -> Saved:
        with self.model.parts_lock:
            return super().save() | (self._adviser.save() if self._adviser else {})

    def load(self, saved: Saved) -> None:
        super().load(saved)
        self.model.require_same_encoder()
        if self._adviser:
            self._adviser.load(saved)
            self.model.keep_adviser(self._adviser.model)

    def close(self) -> None:
        if self._adviser:
            with self.model.parts_lock:
                self._adviser.close()

    def _advise(self, plan: RoundPlan) -> RoundOutput | None:
        if not self._adviser:
            return None
        self._adviser.score_mask = self.score_mask | LEARN
        with self.model.parts_lock:
            return self._adviser.run_round(plan)

    def _encode(self, plan: RoundPlan) -> list[bytes]:
        if not self.model.encoder:
            return []
        queries = (post.to_query(self.settings.keep_hashtags) for post in plan.batch)
        return self.model.vectors(list(map(text_of, queries)))


def _answers(output: RoundOutput) -> list[Ranked]:
    lists = zip(
        output.recommended(slice(None)).to_pylist(), output.scores().to_pylist(), strict=True
    )
    return [
        dict(zip(tags, scores, strict=True)) if scores else dict.fromkeys(tags)
        for tags, scores in lists
    ]


@entry
def _due_tags(queue: Queue) -> NDArray[np.int32]:
    """The tags of the posts that this round learns."""
    ends, count = queue.tags.ends, 0
    for index in queue.due:
        count += ends[index] - ends.get(index - 1)
    tags = np.empty(count, np.int32)
    for index in queue.due:
        for position in range(ends.get(index - 1), ends[index]):
            count -= 1
            tags[count] = queue.tags.items[position]
    return tags
