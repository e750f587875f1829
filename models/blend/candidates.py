"""From a query to its candidate tags and their signals."""

import numpy as np

from tagstream.models.blend.examples import Example, level, stand_in
from tagstream.models.blend.new_tags import NewTags
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import WIDTH, Candidate
from tagstream.models.blend.sources.advice import AdviceSource
from tagstream.models.blend.sources.meaning import MeaningSource
from tagstream.models.blend.sources.neighbours import NeighbourSource
from tagstream.models.blend.sources.peers import PeerSource
from tagstream.models.blend.sources.phrases import PhraseSource
from tagstream.models.blend.sources.popularity import PopularitySource
from tagstream.models.blend.sources.related import RelatedSource
from tagstream.models.blend.sources.resource import ResourceSource
from tagstream.models.blend.sources.text import TextSource
from tagstream.models.blend.sources.unprompted import UnpromptedSource
from tagstream.models.blend.sources.user import UserSource
from tagstream.models.blend.sources.wording import WordingSource
from tagstream.models.native import Int32, Scratch, Struct, Vec, erase, fastmath, floats
from tagstream.models.parts.events import Query, TaggedPost

_FINE = 30_000  # the scale at which priors are compared


class Candidates(Struct):
    most: int  # with the new tags, at most 63: the bits of `Example.given`
    scales: Candidate
    priors: Candidate  # each signal's weight in the prior
    user: UserSource
    resource: ResourceSource
    related: RelatedSource
    text: TextSource
    peers: PeerSource
    unprompted: UnpromptedSource
    wording: WordingSource
    phrases: PhraseSource
    neighbours: NeighbourSource
    meaning: MeaningSource
    advice: Scratch[AdviceSource]
    popularity: PopularitySource

    sheet: Scratch[Sheet[Candidate]]
    new_tags: Scratch[NewTags]
    common: Scratch[Candidate]  # what all of a query's candidates share
    census: Scratch[Vec[Int32]]

    trimmed = ("user", "resource")

    def gather(self, query: Query, example: Example) -> None:
        """Fill `example` with the tags of highest prior among those that the sources propose."""
        sheet, context = self.sheet, self.common.context
        person, given = self.user.people.get(query.user), self.resource.counts.tags(query)
        sheet.clear()
        self.new_tags.clear()
        erase(context)
        self.user.set_scene(query, given, context)
        self.user.propose(query, sheet)
        self.resource.propose(query, person.number, sheet, context)
        self.related.propose(query, person.number, given, sheet)
        self.text.propose(query, sheet)
        self.phrases.propose(query, person.number, sheet, self.new_tags, context)
        self._read_terms(person.number)
        self.neighbours.propose(sheet)
        self.meaning.propose(query, self.popularity.counts, self.neighbours.voters, sheet)
        self.advice.propose(query, self.popularity.counts, sheet, self.new_tags)
        self.peers.propose(person.number, self.resource.latest.get(query.resource), sheet)
        self.unprompted.propose(sheet)
        self.wording.propose(person.number, given, sheet)
        self.popularity.propose(sheet)

        self._weigh(sheet.rows)
        self._weigh(self.new_tags.rows)
        self._choose(example.tags)
        for tag in example.tags:
            candidate = sheet.at(tag)
            self.user.describe(query, tag, candidate)
            self.resource.describe(query, tag, candidate)
            self.popularity.describe(tag, candidate)
            self.unprompted.describe(tag, candidate)
            self.wording.describe(tag, candidate)
            self.meaning.describe(tag, candidate)
        example.levels.clear()
        for tag in example.tags:
            self._record(sheet.at(tag), example)
        for slot in range(len(self.new_tags.rows)):
            example.tags.append(stand_in(self.new_tags.texts.get(slot)))
            self._record(self.new_tags.rows[slot], example)

    def learn(self, post: TaggedPost, chosen: Vec[Int32]) -> None:
        """`chosen` were the post's candidates."""
        # The user and the resource learn last, because the others need them as they were.
        person, given = self.user.enrol(post), self.resource.counts.tags(post)
        self.related.learn(post, person.number, given)
        self.text.learn(post)
        self.phrases.learn(post, person.number)
        self.meaning.learn(post, chosen, self.popularity.counts, self.neighbours.voters.count)
        self._read_terms(person.number)
        self.neighbours.learn(post)
        self.peers.learn(post, person.number, self.resource.latest.get(post.resource))
        self.unprompted.learn(post, person, given)
        self.wording.learn(post, person)
        self.popularity.learn(post, person)
        self.user.learn(post, given)
        self.resource.learn(post, person.number)

    def _read_terms(self, person: int) -> None:
        """Hand on the cues that the other sources have just read."""
        self.neighbours.read(
            person, self.text.words.cues, self.text.body.cues, self.related.following.cues
        )

    @fastmath
    def _weigh(self, candidates: Vec[Candidate]) -> None:
        priors = floats(self.priors)
        for candidate in candidates:
            signals, prior = floats(candidate), np.float32(0)
            for index in range(WIDTH):
                prior += priors[index] * signals[index]
            candidate.overall.prior = float(prior)

    def _choose(self, tags: Vec[Int32]) -> None:
        """Count the priors by level to find the lowest level that gets in, and so avoid a sort."""
        rows, census = self.sheet.rows, self.census
        census.clear()
        census.pad(256)
        for candidate in rows:
            census[level(np.float32(_FINE * candidate.overall.prior))] += 1
        lowest, room = 255, self.most
        while lowest and census[lowest] < room:
            room -= census[lowest]
            lowest -= 1
        tags.clear()
        for slot in range(len(rows)):
            prior = rows[slot].overall.prior
            height = level(np.float32(_FINE * prior))
            if height > lowest or (height == lowest and room > 0 and prior > 0):
                room -= height == lowest
                tags.append(self.sheet.tag(slot))

    def _record(self, candidate: Candidate, example: Example) -> None:
        start = len(example.levels)
        example.levels.pad(start + WIDTH)
        levels = example.levels.array(start, start + WIDTH)
        signals, scales, common = floats(candidate), floats(self.scales), floats(self.common)
        for index in range(WIDTH):
            levels[index] = level(scales[index] * (signals[index] + common[index]))
