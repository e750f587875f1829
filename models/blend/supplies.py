"""How Python hands the kernel what it cannot work out itself: vectors, and another model's answers.

They are for the host's next queries, in order, so they are handed in under the model's lock just
before the call or round that uses them.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.models.answers import Ranked
from tagstream.models.blend.embeddings import Packed
from tagstream.models.native import State, compiled, entry, erase, view

_LARGEST_SCORE = 1e6


def supply_vectors(state: State, vectors: Sequence[bytes]) -> None:
    """One for each coming query. That of a post without text is empty."""
    _take_vectors(state, *_joined(vectors, np.int8))


def unnamed_tags(state: State, tags: NDArray[np.int32]) -> list[int]:
    """Those of the tags whose names have no vector yet, each once."""
    _want(state, tags)
    return state["kernel.candidates.meaning.unnamed.rows"]["key"].tolist()  # type: ignore[no-any-return]


def supply_names(state: State, vectors: Sequence[bytes]) -> None:
    """One for each of the latest `unnamed_tags`."""
    _take_names(state, *_joined(vectors, np.int8))


def ids_of(state: State, packed_tags: bytes) -> NDArray[np.int32]:
    """For tags that are about to be learned."""
    _intern(state, np.frombuffer(packed_tags, np.uint8))
    return state["post.tags"].copy()  # type: ignore[no-any-return]


def supply_advice(state: State, answers: Sequence[Ranked]) -> None:
    """One for each coming query."""
    ends = np.fromiter(accumulate(map(len, answers)), np.int64, len(answers))
    tags = [tag.encode() for answer in answers for tag in answer]
    scores = np.array([score or 0.0 for answer in answers for score in answer.values()], float)
    limited = scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
    _take_advice(state, ends, limited, *_joined(tags, np.uint8))


def _joined(parts: Sequence[bytes], dtype: type) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """All the bytes, and where each part starts and the last ends."""
    bounds = np.fromiter(accumulate(map(len, parts), initial=0), np.int64, len(parts) + 1)
    return np.frombuffer(b"".join(parts), dtype), bounds


@entry
def _take_vectors(host: Any, data: NDArray[np.int8], bounds: NDArray[np.int64]) -> None:
    meaning = host.kernel.candidates.meaning
    meaning.first_serial = host.query.serial + 1
    meaning.coming.clear()
    for row in range(len(bounds) - 1):
        _copy(meaning.coming.push(), data, bounds[row], bounds[row + 1])


@entry
def _intern(host: Any, packed_tags: NDArray[np.uint8]) -> None:
    host.unpack_tags(view(packed_tags, 0, len(packed_tags)))


@entry
def _want(host: Any, tags: NDArray[np.int32]) -> None:
    meaning = host.kernel.candidates.meaning
    meaning.unnamed.clear()
    for place in range(len(tags)):
        meaning.want(np.int64(tags[place]))


@entry
def _take_names(host: Any, data: NDArray[np.int8], bounds: NDArray[np.int64]) -> None:
    meaning = host.kernel.candidates.meaning
    for row in range(len(bounds) - 1):
        name = meaning.tags.at(meaning.unnamed.rows[row].key).name
        _copy(name, data, bounds[row], bounds[row + 1])


@entry
def _take_advice(
    host: Any,
    ends: NDArray[np.int64],
    scores: NDArray[np.float64],
    text: NDArray[np.uint8],
    bounds: NDArray[np.int64],
) -> None:
    advice = host.kernel.candidates.advice
    erase(advice)
    advice.first_serial = host.query.serial + 1
    for end in ends:
        advice.ends.append(end)
    for place in range(len(scores)):
        advice.tags.append(view(text, bounds[place], bounds[place + 1]))
        advice.scores.append(scores[place])


@compiled
def _copy(target: Packed, data: NDArray[np.int8], start: int, stop: int) -> None:
    target.pad(stop - start)
    items = target.array(0, stop - start)
    for index in range(stop - start):
        items[index] = data[start + index]
