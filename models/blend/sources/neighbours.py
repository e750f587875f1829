"""Votes of the past posts that share most with this one, by the cosine of TF-IDF weights.

A post's *terms* are the cues of its title, link and body, the tags that its resource had, and its
user, whose own posts so come nearer. An inverted index lists only the latest few posts of each
term, so a search takes bounded time. That loses little, because rare terms count most.

On a resource that has tags, the user's own posts also vote by themselves, so that others' cannot
crowd them out.
"""

import math

from tagstream.models.blend.cues import CueTable, key_of
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate
from tagstream.models.blend.voters import MOST_VOTERS, Voters
from tagstream.models.native import Float32, Int32, Scratch, Struct, Vec, compiled
from tagstream.models.parts.events import TaggedPost, Weighted
from tagstream.models.parts.tally import Tally, keep_best

FAINTEST = 0.3  # of the nearest post's similarity. A vote below that would hardly count


class Posting(Struct):
    post: Int32
    weight: Float32


class NeighbourSource(Struct):
    """Give it a post's terms with `read`, then `propose` or `learn`."""

    most_posts: int  # of a term
    most_voters: int
    tag_weight: float  # of the resource's tags, against words
    user_weight: float
    index: CueTable[Posting]
    voters: Voters

    terms: Scratch[Vec[Weighted]]
    owner: Scratch[int]  # the person whose posts also vote apart, or 0
    similarities: Scratch[Tally]  # by seat
    nearest: Scratch[Vec[Weighted]]

    def read(
        self, person: int, words: Vec[Weighted], body: Vec[Weighted], tags: Vec[Weighted]
    ) -> None:
        self.terms.clear()
        self.owner = person if len(tags) else 0
        if not self.most_voters:
            return
        self._add(words, 1.0)
        self._add(body, 1.0)
        self._add(tags, self.tag_weight)
        if person:
            user = self.terms.push()
            user.key, user.weight = key_of(person), self.user_weight
        squares = 1e-12
        for term in self.terms:
            posts = self.index.get(term.key).posts
            term.weight *= math.log((self.voters.count + 2) / (posts + 1))
            squares += term.weight**2
        for term in self.terms:
            term.weight /= math.sqrt(squares)

    def propose(self, sheet: Sheet[Candidate]) -> None:
        found = self.voters.found
        for slot in range(self._vote(0)):
            sheet.at(found.tag(slot)).neighbours.become(found.rows[slot])
        for slot in range(self._vote(self.owner) if self.owner else 0):
            sheet.at(found.tag(slot)).own_neighbours.become(found.rows[slot])

    def learn(self, post: TaggedPost) -> None:
        if self.most_voters:
            self._list(0)
            if self.owner:
                self._list(self.owner)
            self.voters.add(post)

    def _vote(self, owner: int) -> int:
        """Among one person's posts, or everyone's for 0. Returns the number of tags found."""
        similarities, nearest, least = self.similarities, self.nearest, 0.0
        similarities.clear()
        nearest.clear()
        for term in self.terms:
            for posting in self.index.get(_key(term.key, owner)).links:
                if self.voters.is_seated(posting.post):
                    similarities.add(posting.post % MOST_VOTERS, term.weight * posting.weight)
        for post in similarities.rows:
            if post.weight > least:
                keep_best(nearest, self.most_voters, post.key, post.weight)
                least = max(nearest.get(self.most_voters - 1).weight, FAINTEST * nearest[0].weight)
        return self.voters.vote(nearest)

    def _list(self, owner: int) -> None:
        for term in self.terms:
            cue = self.index.at(_key(term.key, owner))
            place = cue.posts % self.most_posts
            cue.posts += 1
            cue.links.pad(place + 1)
            cue.links[place].post, cue.links[place].weight = self.voters.count, term.weight

    def _add(self, cues: Vec[Weighted], weight: float) -> None:
        terms, earlier = self.terms, len(self.terms)
        for cue in cues:
            slot = 0
            while slot < earlier and terms[slot].key != cue.key:
                slot += 1
            term = terms[slot] if slot < earlier else terms.push()
            term.key = cue.key
            term.weight += weight * cue.weight


@compiled
def _key(term: int, owner: int) -> int:
    return key_of(owner << 32 | term) if owner else term
