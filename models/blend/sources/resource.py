"""The resource's tags, and how readily people take them."""

from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate, Context
from tagstream.models.blend.sources.measures import Offers
from tagstream.models.native import Int32, Struct, Vec
from tagstream.models.parts.counts import ResourceTags
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.tables import ByResource, ByUser, Map

PROPOSALS = 30
OFFERED = 10  # a resource's first tags count as offered to whoever tags it
REMEMBERED = 48  # of a resource's latest assignments
FADING = 0.88  # of an assignment with each later one


class Assignment(Struct):
    tag: Int32
    person: Int32  # a `Person.number`


class ResourceSource(Struct):
    counts: ResourceTags
    latest: ByResource[Vec[Assignment]]
    offers: Map[Offers]
    user_offers: ByUser[Map[Offers]]

    trimmed = ("counts", "user_offers")

    def propose(self, query: Query, person: int, sheet: Sheet[Candidate], context: Context) -> None:
        given, latest = self.counts.tags(query), self.latest.get(query.resource)
        context.resource_uses = given.total
        context.resource_variety = len(given.rows) / (given.total + 1)
        for slot in range(min(len(given.rows), PROPOSALS)):
            row = given.rows[slot]
            sheet.at(row.key).resource.share = row.count / (given.total + 1)
        weight = 1.0
        for index in range(len(latest) - 1, -1, -1):
            signals = sheet.at(latest[index].tag).resource
            signals.recent += weight
            weight *= FADING
            if latest[index].person == person:
                signals.own = context.revisit = 1.0

    def describe(self, query: Query, tag: int, candidate: Candidate) -> None:
        given = self.counts.tags(query)
        candidate.imitation.by_anyone = self.offers.get(tag).rate
        uses = given.get(tag).count
        if uses:
            candidate.resource.uses, candidate.resource.share = uses, uses / (given.total + 1)
            offers = self.user_offers.get(query.user).get(tag)
            candidate.imitation.by_user, candidate.imitation.offers = offers.rate, offers.made

    def learn(self, post: TaggedPost, person: int) -> None:
        given = self.counts.tags(post)
        for slot in range(min(len(given.rows), OFFERED)):
            offered = given.rows[slot].key
            self.offers.at(offered).note(post)
            self.user_offers.at(post.user).at(offered).note(post)
        self.counts.learn(post)
        latest = self.latest.at(post.resource)
        for tag in post.tags:
            assignment = latest.push()
            assignment.tag, assignment.person = tag, person
        latest.drop_first(len(latest) - REMEMBERED)
