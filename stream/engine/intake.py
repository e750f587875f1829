"""From a batch's text columns to the queue's ids."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tagstream.models.native import State, View, compiled, entry, view
from tagstream.models.parts.events import Lexicon
from tagstream.models.parts.names import Names
from tagstream.models.parts.words import append_lowered, append_words, fold, fold_body
from tagstream.posts.batch import Batch
from tagstream.stream.engine.queue import Queue

Ids = NDArray[np.int64]
Offsets = NDArray[np.int32]
Column = tuple[Offsets, NDArray[np.uint8]]  # where each text starts, and all their bytes


def admit(queue: State, names: State, batch: Batch, helper: Executor | None) -> None:
    """Start a round with these posts. A `helper` numbers the resources meanwhile."""
    columns = batch.columns
    user, resource, tags = (columns.column(name) for name in ("user", "resource", "tags"))
    times, roles = batch.times.copy(), batch.roles.copy()  # one type of array, so one compilation
    sent = batch.extra("sent")
    sent, tag_ends = times if sent is None else sent.copy(), _ends(tags)
    job = partial(_resource_ids, names, _texts(resource))
    resources = helper.submit(job).result if helper else job
    users, terms = _other_ids(names, _texts(user), _texts(tags.values), tag_ends)
    _admit(queue, users, resources(), times, sent, roles, tag_ends, terms)
    if queue["reads_text"]:
        text, topics = _folded(columns.column("text"), fold), columns.column("topics")
        has_body = "body" in columns.schema.names
        body = _folded(columns.column("body"), fold_body) if has_body else pa.repeat("", len(batch))
        named = (_ends(topics), _texts(topics.keys), np.array(topics.items))
        _admit_text(queue, _texts(text), _texts(body), _texts(resource), *named)


def _ends(column: Any) -> Offsets:
    if len(column) == 0:
        return np.zeros(1, np.int32)
    return np.frombuffer(column.buffers()[1], np.int32, len(column) + 1, 4 * column.offset).copy()


def _texts(column: Any) -> Column:
    data = np.frombuffer(column.buffers()[2] or b"", np.uint8)
    data.flags.writeable = False  # one type of array, so one compilation
    return _ends(column), data


def _folded(column: Any, folding: Callable[[str], str]) -> Any:
    return pa.array(list(map(folding, column.to_pylist())), pa.string())


@entry
def _resource_ids(names: Lexicon, resources: Column) -> Ids:
    return _ids(names.resources, resources, 0, len(resources[0]) - 1)


@entry
def _other_ids(names: Lexicon, users: Column, tags: Column, tag_ends: Offsets) -> tuple[Ids, Ids]:
    terms = _ids(names.terms, tags, tag_ends[0], tag_ends[-1])
    return _ids(names.users, users, 0, len(users[0]) - 1), terms


@entry
def _admit(
    queue: Queue,
    users: Ids,
    resources: Ids,
    times: NDArray[np.float64],
    sent: NDArray[np.float64],
    roles: NDArray[np.uint8],
    tag_ends: Offsets,
    tags: Ids,
) -> None:
    queue.begin()
    for row in range(len(times)):
        role = int(np.int64(roles[row]))
        queue.schedule(users[row], resources[row], times[row], sent[row], role)
        for position in range(tag_ends[row], tag_ends[row + 1]):
            queue.tags.items.append(tags[position - tag_ends[0]])
        queue.tags.close()


@entry
def _admit_text(
    queue: Queue,
    texts: Column,
    bodies: Column,
    links: Column,
    topic_ends: Offsets,
    topics: Column,
    weights: NDArray[np.float64],
) -> None:
    for row in range(len(topic_ends) - 1):
        start = len(queue.texts.items)
        append_lowered(queue.texts.items, _text(texts, row))
        append_words(queue.words.items, queue.texts.items, start, queue.names.terms)
        append_lowered(queue.bodies.items, _text(bodies, row))
        append_lowered(queue.links.items, _text(links, row))
        for position in range(topic_ends[row], topic_ends[row + 1]):
            topic = queue.topics.items.push()
            topic.key = queue.names.topics.intern(_text(topics, np.int64(position)))
            topic.weight = weights[position]
        queue.texts.close()
        queue.words.close()
        queue.bodies.close()
        queue.links.close()
        queue.topics.close()


@entry
def admit_time(queue: Queue, time: float) -> None:
    """Start a round that only learns: every waiting post that a prediction at `time` may see."""
    queue.begin()
    queue.release(time)


@entry
def tidy(queue: Queue) -> None:
    """Between rounds, leave only the entries that wait to be learned."""
    queue.begin()
    queue.drop_done()


@compiled
def _text(column: Column, row: Any) -> View:
    return view(column[1], column[0][row], column[0][row + 1])  # type: ignore[no-any-return]


@compiled
def _ids(names: Names, column: Column, start: Any, stop: Any) -> Ids:
    ids, (starts, data) = np.empty(stop - start, np.int64), column
    for row in range(start, stop):
        ahead = min(row + 8, stop - 1)
        names.expect(view(data, starts[ahead], starts[ahead + 1]))
        ids[row - start] = names.intern(view(data, starts[row], starts[row + 1]))
    return ids
