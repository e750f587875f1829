"""The predict-then-learn loop of a built-in model."""

from collections.abc import Callable
from time import perf_counter_ns
from typing import NamedTuple, TypeGuard

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.models.base import Recommender
from tagstream.models.host import Host
from tagstream.models.native import compiled, entry, nanoseconds
from tagstream.models.registry import is_compiled
from tagstream.models.vocabulary import text_at
from tagstream.posts.role import LEARN
from tagstream.stream.engine.lane import Lane, RoundPlan
from tagstream.stream.engine.queue import Queue
from tagstream.stream.runners.base import SCORE_WHOLE, ModelRunner, RoundOutput, Saved
from tagstream.stream.scoring.metrics import pack_outcome
from tagstream.stream.settings import Settings

Integers = NDArray[np.int64]


class Turns(NamedTuple):
    """How a round is broken up, so that other threads can ask the model meanwhile."""

    nanoseconds: int  # a turn ends with the first event that finishes after this long
    give_way: Callable[[], None]  # lets those threads in, before each turn


_ONE_TURN = Turns(2**62, lambda: None)


class CompiledRunner(ModelRunner):
    model: Recommender
    is_compiled = is_threaded = True

    turns: Turns | None = None

    def __init__(self, name: str, model: Recommender, settings: Settings, lane: Lane) -> None:
        super().__init__(name, model, settings, lane)
        self.state = model.state

    @staticmethod
    def accepts(model: object) -> TypeGuard[Recommender]:
        return is_compiled(model)

    def run_round(self, plan: RoundPlan) -> RoundOutput:
        posts, top, vocabulary = len(plan.entries), self.settings.top, self.lane.vocabulary
        tags, scores = np.empty((posts, top), np.int32), np.empty((posts * self.keeps_scores, top))
        counts, outcomes, predicting = np.zeros((3, posts), np.int64)
        learning = np.empty(len(plan.learned), np.int64)
        columns = (tags, scores, counts, outcomes, predicting, learning)
        (turn, give_way), reached = self.turns or _ONE_TURN, np.zeros(2, np.int64)
        while reached[0] <= posts:
            give_way()
            self.call_started = perf_counter_ns()
            _take_turn(self.state, self.lane.queue, self.score_mask, turn, reached, *columns)
        self.call_started = 0
        unnumbered, ends = (self.state[f"unnumbered.{field}"].copy() for field in ("text", "ends"))

        def text(tag: int) -> str:
            return vocabulary[tag] if tag >= 0 else text_at(unnumbered, ends, -1 - tag)

        def lists(rows: slice, values: pa.Array) -> pa.Array:
            offsets = np.append(0, counts[rows].cumsum()).astype(np.int32)
            return pa.ListArray.from_arrays(offsets, values)

        def recommended(rows: slice) -> pa.Array:
            ids = pa.array(tags[rows][np.arange(top) < counts[rows, None]]).dictionary_encode()
            texts = pa.array(list(map(text, ids.dictionary.to_pylist())), pa.string())
            return lists(rows, texts.take(ids.indices))

        def kept_scores() -> pa.Array:
            if len(scores) < posts:
                return pa.nulls(posts, pa.list_(pa.float64()))
            return lists(slice(None), pa.array(scores[np.arange(top) < counts[:, None]]))

        return RoundOutput(outcomes, predicting, learning, recommended, kept_scores)

    def state_bytes(self) -> int:
        with self.lane.vocabulary.lock:
            return self.state.nbytes

    def save(self) -> Saved:
        return self.state.to_arrays()

    def load(self, saved: Saved) -> None:
        self.state.restore(saved)


@entry
def _take_turn(
    host: Host,
    queue: Queue,
    score_mask: int,
    turn: int,
    reached: Integers,
    tags: NDArray[np.int32],
    scores: NDArray[np.float64],
    counts: Integers,
    outcomes: Integers,
    predicting: Integers,
    learning: Integers,
) -> None:
    """Go on with the round for `turn` nanoseconds. `reached` counts its rows and learned posts."""
    deadline = nanoseconds() + turn
    if reached[0] == 0:
        host.unnumbered.truncate(0)
    for row in range(reached[0], len(tags) + 1):
        index, is_past_end = queue.first_new + row, row == len(tags)
        due = len(queue.due) if is_past_end else queue.entries[index].due
        prepared = queue.serials if is_past_end else queue.entries[index].serial
        start = nanoseconds()
        queue.prefetch(index, host.kernel)
        for place in range(reached[1], due):
            queue.read_post(queue.due[place], prepared, host.post, host.reads_text)
            host.post.mine |= score_mask == SCORE_WHOLE
            host.learn()
            stop = nanoseconds()
            learning[place], start = stop - start, stop
            reached[1] = place + 1
            if stop > deadline:
                return
        reached[0] = row + 1
        if is_past_end:
            return

        role = queue.entries[index].role
        queue.read_query(index, host.open_query(), host.reads_text)
        host.query.mine |= score_mask == SCORE_WHOLE
        if role & score_mask:
            host.predict(tags.shape[1])
        if role & LEARN:
            host.kernel.prepare(host.query)
        predicting[row] = nanoseconds() - start
        if role & score_mask:
            counts[row] = host.copy_ranking(tags[row])
            outcomes[row] = _outcome(tags[row], counts[row], queue, index)
            for place in range(counts[row] if len(scores) else 0):
                scores[row, place] = host.ranking.best[place].score
        if start + predicting[row] > deadline:
            return


@compiled
def _outcome(best: NDArray[np.int32], count: int, queue: Queue, index: int) -> int:
    hits = 0
    start, stop = queue.tags.ends.get(index - 1), queue.tags.ends[index]
    for position in range(start, stop):
        for place in range(count):
            hits |= (best[place] == queue.tags.items[position]) << place
    return pack_outcome(hits, count, stop - start)
