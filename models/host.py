"""What drives a kernel, for single calls from Python and for the evaluator's loop alike."""

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native import Byte, Ref, Scratch, Struct, Vec, compiled, entry
from tagstream.models.native.memory import peek
from tagstream.models.parts.events import Lexicon, Query, TaggedPost
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.words import append_lowered, append_words

SEPARATOR = b"\xff"  # never occurs in UTF-8


class Host(Struct):
    """A kernel with the events that it is handed. `query` has no field that could hold tags."""

    kernel: Kernel
    names: Ref[Lexicon]
    reads_text: Scratch[bool]
    clock: float  # the time of the latest post learned
    query: Scratch[Query]
    post: Scratch[TaggedPost]
    ranking: Scratch[Ranking]

    def open_query(self) -> Query:
        self.query.serial += 1
        self.query.names = self.names
        return self.query

    def predict(self, top: int) -> None:
        self.ranking.open(self.query, top)
        self.kernel.predict(self.query, self.ranking)

    def copy_ranking(self, tags: NDArray[np.int32]) -> int:
        best = self.ranking.best
        for place in range(len(best)):
            tags[place] = best[place].tag
        return len(best)

    def learn(self) -> None:
        """Learn `post`, at the current time if its own has passed."""
        self.clock = self.post.time = max(self.clock, self.post.time)
        self.post.names = self.names
        self.kernel.learn(self.post)


@entry
def predict_one(
    host: Host, fields: bytes, time: float, weights: NDArray[np.float64], tags: NDArray[np.int32]
) -> int:
    """Fill `tags` with the best ones, and return how many there are.

    `fields` holds the user and the resource, and the text and topics if the model reads them. Each
    ends with `SEPARATOR`.
    """
    unpack(host, host.open_query(), address_of(fields), time, weights, False)
    host.predict(len(tags))
    return host.copy_ranking(tags)


@entry
def learn_one(host: Host, fields: bytes, time: float, weights: NDArray[np.float64]) -> None:
    """Learn a post whose tags follow the fields of its query."""
    unpack(host, host.open_query(), address_of(fields), time, weights, True)
    host.kernel.prepare(host.query)
    post = host.post
    address = unpack(host, post, address_of(fields), time, weights, True)
    post.tags.clear()
    while address < address_of(fields) + len(fields):
        length = _field_length(address)
        post.tags.append(host.names.terms.intern(address, length))
        address += length + 1
    host.learn()


@compiled
def unpack(
    host: Host, event: Query, address: int, time: float, weights: NDArray[np.float64], keep: bool
) -> int:
    """Fill an event from its fields, and return where they end. `keep` interns new names."""
    names = host.names
    event.time, event.mine = time, True
    length = _field_length(address)
    event.user = names.users.intern(address, length) if keep else names.users.find(address, length)
    address += length + 1
    length = _field_length(address)
    resources = names.resources
    event.resource = resources.intern(address, length) if keep else resources.find(address, length)
    if not host.reads_text:
        return address + length + 1

    address = _read_text(event.link, address)
    address = _read_text(event.text, address)
    event.words.clear()
    append_words(event.words, event.text, 0, names.terms)
    event.topics.clear()
    for weight in weights:
        length = _field_length(address)
        topic = event.topics.push()
        topic.key, topic.weight = names.topics.intern(address, length), weight
        address += length + 1
    return address


@compiled
def _read_text(text: Vec[Byte], address: int) -> int:
    length = _field_length(address)
    text.clear()
    append_lowered(text, address, length)
    return address + length + 1


@compiled
def _field_length(address: int) -> int:
    length = 0
    while peek(address + length, np.uint8) != 0xFF:
        length += 1
    return length


@compiled
def address_of(fields: bytes) -> int:
    return np.int64(np.frombuffer(fields, np.uint8).ctypes.data)  # type: ignore[return-value]
