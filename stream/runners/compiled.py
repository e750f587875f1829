"""The predict-then-learn loop of a built-in model."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.models.base import Recommender
from tagstream.models.host import Host
from tagstream.models.native import compiled, entry, nanoseconds
from tagstream.posts.role import LEARN
from tagstream.stream.engine.lane import Lane, RoundPlan
from tagstream.stream.engine.queue import Queue
from tagstream.stream.runners.base import SCORE_WHOLE, ModelRunner, RoundOutput, Saved
from tagstream.stream.scoring.metrics import pack_outcome

Integers = NDArray[np.int64]


class CompiledRunner(ModelRunner):
    model: Recommender
    is_compiled = True

    def __init__(self, model: Recommender, lane: Lane, top: int) -> None:
        self.model, self.lane, self.top = model, lane, top
        self._play = _play.specialized(model.state, lane.queue)

    def run_round(self, plan: RoundPlan) -> RoundOutput:
        posts, text = len(plan.entries), self.lane.vocabulary.__getitem__
        tags = np.empty((posts, self.top), np.int32)
        counts, outcomes, predicting = np.zeros((3, posts), np.int64)
        learning = np.empty(plan.due - plan.first_due, np.int64)
        columns = (tags, counts, outcomes, predicting, learning)
        learned = self._play(self.model.state, self.lane.queue, self.score_mask, *columns)

        def recommended(rows: slice) -> pa.Array:
            ids = pa.array(tags[rows][np.arange(self.top) < counts[rows, None]]).dictionary_encode()
            texts = pa.array(list(map(text, ids.dictionary.to_pylist())), pa.string())
            offsets = np.append(0, counts[rows].cumsum()).astype(np.int32)
            return pa.ListArray.from_arrays(offsets, texts.take(ids.indices))

        return RoundOutput(outcomes, predicting, learning[:learned], recommended)

    def state_bytes(self) -> int:
        return self.model.state.nbytes

    def save(self) -> Saved:
        return self.model.state.to_arrays()

    def load(self, saved: Saved) -> None:
        self.model.state.restore(saved)


@entry
def _play(
    host: Host,
    queue: Queue,
    score_mask: int,
    tags: NDArray[np.int32],
    counts: Integers,
    outcomes: Integers,
    predicting: Integers,
    learning: Integers,
) -> int:
    cursor, learned = queue.first_due, 0
    for row in range(len(tags) + 1):
        index = queue.first_new + row
        due = queue.entries[index].due if row < len(tags) else queue.due
        start = nanoseconds()
        queue.prefetch(index, host.kernel)
        for waiting in range(cursor, due):
            if queue.entries[waiting].role & LEARN:
                queue.read_post(waiting, host.post, host.reads_text)
                host.post.mine |= score_mask == SCORE_WHOLE
                host.learn()
                stop = nanoseconds()
                learning[learned], start = stop - start, stop
                learned += 1
        cursor = due
        if row == len(tags):
            break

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
            outcomes[row] = _outcome(host, queue, index)
    return learned


@compiled
def _outcome(host: Host, queue: Queue, index: int) -> int:
    best, hits = host.ranking.best, 0
    start, stop = queue.tags.ends.get(index - 1), queue.tags.ends[index]
    for position in range(start, stop):
        for place in range(len(best)):
            hits |= (best[place].tag == queue.tags.items[position]) << place
    return pack_outcome(hits, len(best), stop - start)
