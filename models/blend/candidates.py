"""From a query to its candidate tags and their signals."""

import numpy as np

from tagstream.models.blend.examples import Example, level
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import WIDTH, Candidate
from tagstream.models.blend.sources.popularity import PopularitySource
from tagstream.models.blend.sources.related import RelatedSource
from tagstream.models.blend.sources.resource import ResourceSource
from tagstream.models.blend.sources.text import TextSource
from tagstream.models.blend.sources.user import UserSource
from tagstream.models.native import Int32, Scratch, Struct, Vec, erase, fastmath, floats
from tagstream.models.parts.events import Query, TaggedPost

_FINE = 30_000  # the scale at which priors are compared


class Candidates(Struct):
    most: int  # at most 63, the bits of `Example.given`
    scales: Candidate
    priors: Candidate  # each signal's weight in the prior
    user: UserSource
    resource: ResourceSource
    related: RelatedSource
    text: TextSource
    popularity: PopularitySource

    sheet: Scratch[Sheet[Candidate]]
    common: Scratch[Candidate]  # what all of a query's candidates share
    census: Scratch[Vec[Int32]]

    def gather(self, query: Query, example: Example) -> None:
        """Fill `example` with the tags of highest prior among those that the sources propose."""
        sheet, context = self.sheet, self.common.context
        person, given = self.user.people.get(query.user), self.resource.counts.tags(query)
        sheet.clear()
        erase(context)
        self.user.set_scene(query, given, context)
        self.user.propose(query, sheet)
        self.resource.propose(query, person.number, sheet, context)
        self.related.propose(query, person.number, given, sheet)
        self.text.propose(query, sheet)
        self.popularity.propose(sheet)

        self._weigh()
        self._choose(example.tags)
        for tag in example.tags:
            candidate = sheet.at(tag)
            self.user.describe(query, tag, candidate)
            self.resource.describe(query, tag, candidate)
            self.popularity.describe(tag, candidate)
        self._record(example)

    def learn(self, post: TaggedPost) -> None:
        # The user and the resource learn last, because the others need them as they were.
        person, given = self.user.enrol(post), self.resource.counts.tags(post)
        self.related.learn(post, person.number, given)
        self.text.learn(post)
        self.popularity.learn(post, person)
        self.user.learn(post, given)
        self.resource.learn(post, person.number)

    @fastmath
    def _weigh(self) -> None:
        priors = floats(self.priors)
        for candidate in self.sheet.rows:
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

    def _record(self, example: Example) -> None:
        example.levels.clear()
        example.levels.pad(len(example.tags) * WIDTH)
        scales, common = floats(self.scales), floats(self.common)
        for slot in range(len(example.tags)):
            signals = floats(self.sheet.at(example.tags[slot]))
            levels = example.levels.row(slot, WIDTH)
            for index in range(WIDTH):
                levels[index] = level(scales[index] * (signals[index] + common[index]))
