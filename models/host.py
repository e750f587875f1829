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
    unnumbered: Scratch[Texts]  # see `copy_ranking`
    known_terms: Scratch[int]  # how many there were before the question that is open
    known_topics: Scratch[int]

    def open_query(self) -> Query:
        self.query.serial += 1
        self.query.names = self.names
        return self.query

    def predict(self, top: int) -> None:
        self.ranking.open(self.query, top)
        self.ranking.takes_new_tags = True
        self.kernel.predict(self.query, self.ranking)

    def copy_ranking(self, tags: NDArray[np.int32]) -> int:
        """A tag that has no id is added to `unnumbered`, and given as -1 less its place there."""
        best = self.ranking.best
        for place in range(len(best)):
            tag = best[place].tag
            if tag < 0:
                text = self.ranking.text_of(tag)
                tag = self.names.terms.find(text)
                if tag < 0:
                    self.unnumbered.append(text)
                    tag = -len(self.unnumbered.ends)
            tags[place] = tag
        return len(best)

    def learn(self) -> None:
        """Learn `post`, at the current time if its own has passed."""
        self.clock = self.post.time = max(self.clock, self.post.time)
        self.post.names = self.names
        self.kernel.learn(self.post)

    def open_question(self, user: View, resource: View, time: float, content: View) -> Query:
        """The query for what `pack` gave. Its new words and topics are only lent ids."""
        names, query = self.names, self.open_query()
        self.known_terms, self.known_topics = len(names.terms.ends), len(names.topics.ends)
        self.answer.truncate(0)
        query.user, query.resource = names.users.find(user), names.resources.find(resource)
        self.unpack(query, resource, time, content)
        return query

    def close_question(self) -> None:
        """Take those ids back, so that asking adds no state."""
        if self.reads_text:
            self.names.terms.forget_from(self.known_terms)
            self.names.topics.forget_from(self.known_topics)

    def unpack(self, event: Query, resource: View, time: float, content: View) -> None:
        """Fill all of an event but its user and resource."""
        event.time, event.mine = time, True
        if not self.reads_text:
            return
        text, rest = _split(content)
        body, topics = _split(rest)
        event.link.clear()
        event.text.clear()
        event.body.clear()
        event.words.clear()
        event.topics.clear()
        append_lowered(event.link, resource)
        append_lowered(event.text, text)
        append_lowered(event.body, body)
        append_words(event.words, event.text, 0, self.names.terms)
        while len(topics):
            topic = event.topics.push()
            topic.weight = np.int64(int64_at(topics, 0)).view(np.float64)
            name, topics = _split(view(topics, 8, len(topics)))
            topic.key = self.names.topics.intern(name)

    def unpack_tags(self, packed: View) -> None:
        """Give `post` these tags, each once and sorted by text."""
        tags, terms = self.post.tags, self.names.terms
        tags.clear()
        while len(packed):
            text, packed = _split(packed)
            tag = terms.intern(text)
            if not tags.holds(tag):
                place = len(tags)
                tags.append(tag)
                while place and terms.precedes(tag, tags[place - 1]):
                    tags.swap(place, place - 1)
                    place -= 1


@entry
def predict_one(
    host: Host, user: View, resource: View, time: float, content: View, top: int
) -> Texts:
    host.open_question(user, resource, time, content)
    host.predict(top)
    for ranked in host.ranking.best:
        host.answer.append(host.ranking.text_of(ranked.tag))
    host.close_question()
    return host.answer


@entry
def learn_one(
    host: Host, user: View, resource: View, time: float, content: View, tags: View
) -> None:
    query, post = host.open_query(), host.post
    post.user = query.user = host.names.users.intern(user)
    post.resource = query.resource = host.names.resources.intern(resource)
    host.unpack(query, resource, time, content)
    host.kernel.prepare(query)
    host.unpack(post, resource, time, content)
    host.unpack_tags(tags)
    post.waited = 0
    host.learn()


@compiled
def _split(fields: View) -> tuple[View, View]:
    """The first field, and those after it."""
    end = 0
    while end < len(fields) and fields[end] != _SEPARATOR:
        end += 1
    return view(fields, 0, end), view(fields, min(end + 1, len(fields)), len(fields))
