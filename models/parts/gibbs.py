"""Latent Dirichlet allocation, learned from a stream by collapsed Gibbs sampling.

A new passage's terms are given topics at once. A few earlier passages are then sampled again, so
that early guesses are mended as evidence arrives (incremental Gibbs sampling with rejuvenation).
Counts are sparse, and a draw looks only at the topics that its term has, except when it picks a
new one.
"""

from typing import Generic, TypeVar

from tagstream.models.native import Int32, Scratch, Struct, Vec
from tagstream.models.parameters import whole
from tagstream.models.parts.chance import Chance
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.ids import ResourceId, UserId
from tagstream.models.parts.tables import ById, ByResource, ByTerm, ByUser

ALPHA = BETA = 0.01
MOST_TOPICS = 10_000
SWEEPS = 2  # over a new passage
KEPT_PASSAGES = 20_000  # beyond these, a new passage replaces a random one, whose topics then stay
UNASSIGNED = -1


class Assignments(Counts):
    """Counts that can also fall. Rows that have reached 0 wait at the end until they are many."""

    def remove(self, key: int) -> None:
        slot = self.find(key)
        count = self.rows[slot].count
        first, last = slot, len(self.rows) - 1
        while first < last:
            middle = (first + last + 1) // 2
            if self.rows[middle].count < count:
                last = middle - 1
            else:
                first = middle
        if last != slot:
            self.swap(last, slot)
        self.rows[last].count = count - 1
        self.total -= 1
        if count == 1 and 4 * last <= 3 * len(self.rows):
            self.truncate(last)


class Token(Struct):
    term: Int32
    topic: Int32


class TopicSampler(Struct):
    """What the topics are made of, and the sampler that decides it."""

    count: int
    revisits: int  # earlier passages sampled again for each new one
    lists_terms: bool  # whether `terms_of` is kept
    chance: Chance
    vocabulary: int  # the number of terms learned
    sizes: Vec[float]
    topics_of: ByTerm[Assignments]
    terms_of: Vec[Assignments]
    smoothing: float  # Vβ, as it was when `inverses` was last renewed
    inverses: Vec[float]  # 1 / (size + Vβ), by topic
    inverse_sum: float

    held: Scratch[Vec[float]]  # the counts of the document that is being sampled, by topic
    held_sum: Scratch[float]  # Σ held · inverse

    def sample(self, document: Assignments, tokens: Vec[Token], sweeps: int) -> None:
        """Draw the topic of each of some tokens of a document, given all the other tokens."""
        self._open(document)
        for _ in range(sweeps):
            for token in tokens:
                old = token.topic
                if old != UNASSIGNED:
                    self._shift(old, -1.0)
                token.topic = self._draw(token.term, old)
                self._shift(token.topic, 1.0)
                if token.topic != old:
                    self._recount(document, token.term, old, token.topic)
        for row in document.rows:
            self.held[row.key] = 0.0

    def _open(self, document: Assignments) -> None:
        if self.smoothing != max(self.vocabulary, 1) * BETA:
            self._renew_inverses()
        self.held.pad(self.count)
        total = 0.0
        for row in document.rows:
            self.held[row.key] = row.count
            total += row.count * self.inverses[row.key]
        self.held_sum = total

    def _renew_inverses(self) -> None:
        self.sizes.pad(self.count)
        self.inverses.pad(self.count)
        self.terms_of.pad(self.count)
        self.smoothing, self.inverse_sum = max(self.vocabulary, 1) * BETA, 0.0
        for topic in range(self.count):
            self.inverses[topic] = 1 / (self.sizes[topic] + self.smoothing)
            self.inverse_sum += self.inverses[topic]

    def _shift(self, topic: int, change: float) -> None:
        held, old = self.held[topic], self.inverses[topic]
        self.sizes[topic] += change
        self.held[topic] = held + change
        new = self.inverses[topic] = 1 / (self.sizes[topic] + self.smoothing)
        self.inverse_sum += new - old
        self.held_sum += (held + change) * new - held * old

    def _weight(self, topic: int) -> float:
        return (self.held[topic] + ALPHA) * self.inverses[topic]

    def _draw(self, term: int, own: int) -> int:
        """A topic, with a chance in proportion to (the term's count in it + β) · its weight.

        The token's `own` topic is still in the term's counts, because it seldom changes.
        """
        rows, counted = self.topics_of.get(term).rows, 0.0
        for row in rows:
            counted += (row.count - (row.key == own)) * self._weight(row.key)
        left = self.chance.uniform() * (counted + BETA * (self.held_sum + ALPHA * self.inverse_sum))
        for row in rows:
            left -= (row.count - (row.key == own)) * self._weight(row.key)
            if left < 0:
                return row.key
        for topic in range(self.count):
            left -= BETA * self._weight(topic)
            if left < 0:
                return topic
        return self.count - 1

    def _recount(self, document: Assignments, term: int, old: int, new: int) -> None:
        topics = self.topics_of.at(term)
        self.vocabulary += topics.total == 0
        topics.add(new)
        document.add(new)
        if self.lists_terms:
            self.terms_of[new].add(term)
        if old != UNASSIGNED:
            topics.remove(old)
            document.remove(old)
            if self.lists_terms:
                self.terms_of[old].remove(term)


def topics_for(count: int, revisits: int, seed: int, lists_terms: bool) -> TopicSampler:
    chance = Chance(counter=seed)
    return TopicSampler(count=count, revisits=revisits, chance=chance, lists_terms=lists_terms)


def checked(topics: int, seed: int) -> tuple[int, int]:
    """The two parameters that every model with an LDA takes."""
    return whole("topics", topics, 1, MOST_TOPICS), whole("seed", seed, 0, 2**63 - 1)


class Passage(Struct):
    """What one post added to a document."""

    tokens: Vec[Token]
    owner: int


class UserPassage(Passage):
    owner: UserId


class ResourcePassage(Passage):
    owner: ResourceId


Kept = TypeVar("Kept", bound=Passage)


class Documents(Struct, Generic[Kept]):
    """Documents that grow by passages: each one's counts by topic, and some of the passages."""

    counts: ById[Assignments]
    passages: Vec[Kept]

    def extend(self, owner: int, terms: Vec[Int32], topics: TopicSampler) -> None:
        if len(self.passages) < KEPT_PASSAGES:
            passage = self.passages.push()
        else:
            passage = self.passages[topics.chance.below(KEPT_PASSAGES)]
            passage.tokens.clear()
        passage.owner = owner
        for term in terms:
            token = passage.tokens.push()
            token.term, token.topic = term, UNASSIGNED
        for visit in range(1 + topics.revisits):
            topics.sample(self.counts.at(passage.owner), passage.tokens, 1 if visit else SWEEPS)
            passage = self.passages[topics.chance.below(len(self.passages))]


class UserDocuments(Documents[UserPassage]):
    counts: ByUser[Assignments]


class ResourceDocuments(Documents[ResourcePassage]):
    counts: ByResource[Assignments]
