"""A weighted sum of a personal signal and the resource's tags."""

from tagstream.models.native import Scratch
from tagstream.models.parts.counts import ResourceTags
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.kernel import Kernel, Signal
from tagstream.models.parts.ranking import Ranking


class Mix(Kernel):
    """personal_weight · personal + resource_weight · R."""

    personal: Signal
    resource: ResourceTags
    personal_weight: float
    resource_weight: float
    strongest: Scratch[Ranking]

    def prepare(self, query: Query) -> None:
        self.personal.prepare(query)

    def learn(self, post: TaggedPost) -> None:
        self.personal.learn(post)
        self.resource.learn(post)

    def predict(self, query: Query, ranking: Ranking) -> None:
        given = self.resource.tags(query)
        if given.total == 0:
            self.personal.predict(query, ranking)
            ranking.scale(self.personal_weight)
            return

        # A tag that is not among the personal best needs the resource's help to get in. The
        # resource's tags come most used first, so the search ends when that help is too small.
        strongest = self.strongest
        strongest.open(query, ranking.limit)
        self.personal.rank(query, strongest)
        personal = self.personal_weight / self.personal.total(query) if len(strongest.best) else 0.0
        resource = self.resource_weight / given.total
        for ranked in strongest.best:
            count = given.get(ranked.tag).count
            ranking.offer(ranked.tag, personal * ranked.score + resource * count)
        ceiling = personal * strongest.best.last.score if strongest.is_full else 0.0
        for row in given.rows:
            if ceiling + resource * row.count < ranking.floor:
                break
            if not strongest.has(row.key):
                strength = self.personal.strength_of(row.key, query)
                ranking.offer(row.key, personal * strength + resource * row.count)


def mix(personal: Signal, beta: float) -> Mix:
    """beta · personal + (1 − beta) · R."""
    return Mix(personal=personal, personal_weight=beta, resource_weight=1 - beta)
