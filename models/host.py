"""What drives a kernel, for single calls from Python and for the evaluator's loop alike."""

import numpy as np
from numpy.typing import NDArray

from tagstream.models.native import (
    Ref,
    Scratch,
    Struct,
    Texts,
    View,
    compiled,
    entry,
    int64_at,
    view,
)
from tagstream.models.packing import SEPARATOR
from tagstream.models.parts.events import Lexicon, Query, TaggedPost
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.words import append_lowered, append_words

_SEPARATOR = ord(SEPARATOR)


class Host(Struct):
    """A kernel with the events that it is handed. `query` has no field that could hold tags."""

    kernel: Kernel
    names: Ref[Lexicon]
    reads_text: Scratch[bool]
    clock: float  # the time of the latest post learned
    query: Scratch[Query]
    post: Scratch[TaggedPost]
    ranking: Scratch[Ranking]
    answer: Scratch[Texts]  # for Python
    known_terms: Scratch[int]  # how many there were before the question that is open
    known_topics: Scratch[int]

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

    def open_question(self, fields: bytes, time: float, topics: int) -> Query:
        """The query for a post that `pack` gave. Its new words and topics are lent ids."""
        self.known_terms, self.known_topics = (
            len(self.names.terms.ends),
            len(self.names.topics.ends),
        )
        self.answer.truncate(0)
        self.unpack(self.open_query(), fields, time, topics, False)
        return self.query

    def close_question(self) -> None:
        """Take those ids back, so that asking adds no state."""
        if self.reads_text:
            self.names.terms.forget_from(self.known_terms)
            self.names.topics.forget_from(self.known_topics)

    def unpack(self, event: Query, fields: bytes, time: float, topics: int, keep: bool) -> View:
        """Fill an event, and return the fields that are left. `keep` gives new names ids."""
        names = self.names
        user, rest = _split(view(fields, 0, len(fields)))
        resource, rest = _split(rest)
        event.time, event.mine = time, True
        event.user = names.users.intern(user) if keep else names.users.find(user)
        event.resource = (
            names.resources.intern(resource) if keep else names.resources.find(resource)
        )
        if not self.reads_text:
            return rest

        text, rest = _split(rest)
        event.link.clear()
        event.text.clear()
        event.words.clear()
        event.topics.clear()
        append_lowered(event.link, resource)
        append_lowered(event.text, text)
        append_words(event.words, event.text, 0, names.terms)
        for _ in range(topics):
            topic = event.topics.push()
            topic.weight = np.int64(int64_at(rest, 0)).view(np.float64)
            name, rest = _split(view(rest, 8, len(rest)))
            topic.key = names.topics.intern(name)
        return rest


@entry
def predict_one(host: Host, fields: bytes, time: float, topics: int, top: int) -> Texts:
    host.open_question(fields, time, topics)
    host.predict(top)
    for ranked in host.ranking.best:
        host.answer.append(host.names.terms.get(ranked.tag))
    host.close_question()
    return host.answer


@entry
def learn_one(host: Host, fields: bytes, time: float, topics: int) -> None:
    """Learn a post whose tags follow the fields of its query."""
    host.unpack(host.open_query(), fields, time, topics, True)
    host.kernel.prepare(host.query)
    rest = host.unpack(host.post, fields, time, topics, True)
    host.post.waited = 0
    host.post.tags.clear()
    while len(rest):
        tag, rest = _split(rest)
        host.post.tags.append(host.names.terms.intern(tag))
    host.learn()


@compiled
def _split(fields: View) -> tuple[View, View]:
    """The first field, and those after it."""
    end = 0
    while end < len(fields) and fields[end] != _SEPARATOR:
        end += 1
    return view(fields, 0, end), view(fields, min(end + 1, len(fields)), len(fields))
