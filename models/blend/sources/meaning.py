"""What a sentence encoder's vectors say: of the tags themselves, and of similar past posts.

The encoder runs in Python, which hands in the vectors of the coming queries and of the names of
tags that are about to be learned. The site's mean vector is taken from each post's, because what
all posts share says nothing of their tags.
"""

import math

from tagstream.models.blend.embeddings import (
    Packed,
    PastVectors,
    Vector,
    add_to,
    dot,
    inverse_length,
)
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate
from tagstream.models.blend.voters import Voters
from tagstream.models.native import Float32, Int32, Scratch, Struct, Vec, erase
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query, TaggedPost, Weighted
from tagstream.models.parts.tables import Keyed, Map
from tagstream.models.parts.tally import Tally
from tagstream.models.parts.tickets import drop_blanks, ticket_of

SHARPNESS = 12.0  # how fast a signal grows with a cosine
LEAST_CHANCE = 0.003  # of a tag that is proposed
LEAST_ERROR = 0.005  # that is worth a step
CAUTION = 10  # posts of no direction that the mean starts from


class TagMeaning(Keyed):
    name: Packed
    weights: Vector  # of the regression; empty until the tag is learned with a text
    bias: Float32
    squares: Float32  # of the gradients


class MeaningSource(Struct):
    encoder: int  # its fingerprint, or 0 if there is none
    trust: float  # the regression starts as this many times the cosine to a tag's name
    rate: float
    bias_rate: float
    most_rivals: int  # the softmax is over this many of the most used tags, to bound its cost
    most_voters: int

    posts: int
    mean: Vector
    tags: Map[TagMeaning]
    past: PastVectors
    tickets: Vec[Packed]  # the vectors of the posts that wait to be learned
    first_ticket: int

    first_serial: Scratch[int]
    coming: Scratch[Vec[Packed]]  # for each query from `first_serial` on
    unnamed: Scratch[Tally]  # the tags whose names are wanted
    vector: Scratch[Vector]  # of the post at hand: centred and of length 1, or empty
    odds: Scratch[Tally]
    total_odds: Scratch[float]
    nearest: Scratch[Vec[Weighted]]

    def want(self, tag: int) -> None:
        """Ask for the vector of a tag's name, unless it has one."""
        if len(self.tags.get(tag).name) == 0:
            self.unnamed.at(tag)

    def propose(self, query: Query, used: Counts, voters: Voters, sheet: Sheet[Candidate]) -> None:
        self._read(self.coming.get(query.serial - self.first_serial))
        if len(self.vector) == 0:
            return
        self._weigh_rivals(used)
        for rival in self.odds.rows:
            if rival.weight > LEAST_CHANCE * self.total_odds:
                sheet.at(rival.key).meaning.chance = rival.weight / self.total_odds

        nearest, found = self.nearest, voters.found
        nearest.clear()
        self.past.search(self.vector, voters.count, self.most_voters, nearest)
        for slot in range(voters.vote(nearest)):
            sheet.at(found.tag(slot)).paraphrases.become(found.rows[slot])

    def describe(self, tag: int, candidate: Candidate) -> None:
        if len(self.vector):
            known, signals = self.tags.get(tag), candidate.meaning
            if self.odds.find(tag) >= 0:
                signals.chance = self.odds.get(tag).weight / self.total_odds
            else:
                odds = self._odds(tag)
                signals.chance = odds / (odds + self.total_odds)
            to_name = dot(self.vector, known.name) * inverse_length(known.name)
            signals.name = math.exp(SHARPNESS * to_name)

    def prepare(self, query: Query) -> None:
        if self.encoder:
            packed = self.coming.get(query.serial - self.first_serial)
            self.tickets.push().assign(packed, 0, len(packed))

    def learn(self, post: TaggedPost, chosen: Vec[Int32], used: Counts, number: int) -> None:
        """`chosen` were the post's candidates, and `number` is the one it gets as a voter."""
        if not self.encoder:
            return
        ticket = ticket_of(post, self.tickets, 1)
        packed = self.tickets.get(ticket)
        self._read(packed)
        self.past.add(number, self.vector)
        if len(packed):
            self.posts += 1
            add_to(self.mean, -1 / (self.posts + CAUTION), self.mean)
            add_to(self.mean, inverse_length(packed) / (self.posts + CAUTION), packed)
            self.make_blank(ticket)
            self._regress(post, chosen, used)
        self.first_ticket = drop_blanks(self, self.tickets, 1, self.first_ticket)

    def is_blank(self, index: int) -> bool:
        return len(self.tickets[index]) == 0

    def make_blank(self, index: int) -> None:
        erase(self.tickets[index])

    def _read(self, packed: Packed) -> None:
        vector = self.vector
        vector.clear()
        if len(packed):
            add_to(vector, inverse_length(packed), packed)
            add_to(vector, -1.0, self.mean)
            add_to(vector, inverse_length(vector) - 1, vector)

    def _odds(self, tag: int) -> float:
        known = self.tags.get(tag)
        return math.exp(known.bias + dot(self.vector, known.weights))

    def _weigh_rivals(self, used: Counts) -> None:
        self.odds.clear()
        self.total_odds = 1e-30
        for slot in range(min(len(used.rows), self.most_rivals)):
            self._weigh(used.rows[slot].key)

    def _weigh(self, tag: int) -> None:
        if self.odds.find(tag) < 0:
            odds = self._odds(tag)
            self.odds.add(tag, odds)
            self.total_odds += odds

    def _regress(self, post: TaggedPost, chosen: Vec[Int32], used: Counts) -> None:
        """A step of Adagrad, with one rate for each tag."""
        for tag in post.tags:
            known = self.tags.at(tag)
            if len(known.weights) == 0:
                add_to(known.weights, self.trust * inverse_length(known.name), known.name)
        self._weigh_rivals(used)
        for tag in post.tags:
            self._weigh(tag)
        for tag in chosen:
            if tag >= 0:
                self._weigh(tag)
        for rival in self.odds.rows:
            error = post.tags.holds(rival.key) - len(post.tags) * rival.weight / self.total_odds
            if abs(error) > LEAST_ERROR and len(self.tags.get(rival.key).weights):
                known = self.tags.at(rival.key)
                known.squares += error * error
                step = error / math.sqrt(known.squares + 1)
                add_to(known.weights, self.rate * step, self.vector)
                known.bias += self.bias_rate * step
