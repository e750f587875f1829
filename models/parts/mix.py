"""A weighted sum of a personal signal and the resource's tags."""

from tagstream.models.native import Scratch
from tagstream.models.parts.counts import LEAD, ResourceTags
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.kernel import Kernel, Signal
from tagstream.models.parts.ranking import Ranking, rounded

LONG_LISTS = 1_024  # with more tags on both sides, more of the personal best are read first


class Mix(Kernel):
    """personal_weight · personal + resource_weight · R."""

    personal: Signal
    resource: ResourceTags
    personal_weight: float
    resource_weight: float
    strongest: Scratch[Ranking]

    trimmed = ("personal", "resource")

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
        is_long = min(len(given.rows), len(self.personal.tags(query).rows)) > LONG_LISTS
        strongest.open(query, max(ranking.limit, LEAD) if is_long else ranking.limit)
        self.personal.rank(query, strongest)
        personal = self.personal_weight / self.personal.total(query) if len(strongest.best) else 0.0
        resource = self.resource_weight / given.total
        for ranked in strongest.best:
            count = given.get(ranked.tag).count
            ranking.offer(ranked.tag, personal * ranked.score + resource * count)
        has_more = strongest.is_full and personal > 0  # personal scores that are yet to be read
        weakest = strongest.best.get(len(strongest.best) - 1)
        ceiling = personal * weakest.score if has_more else 0.0
        own = self.personal.tags(query).rows
        stop = min(given.contenders(ranking.limit) + (len(own) if has_more else 0), len(given.rows))
        for slot in range(stop):
            row = given.rows[slot]
            best_case = ceiling + resource * row.count
            if ranking.shuts_out(best_case, weakest.tag) if has_more else best_case < ranking.floor:
                return
            self._offer(row.key, personal, resource * row.count, query, ranking)

        # Further down only the user's own tags can still get in, so those are read instead.
        for mine in range(len(own) if has_more and stop < len(given.rows) else 0):
            slot = given.find(own[mine].key)
            if slot >= stop:
                row = given.rows[slot]
                self._offer(row.key, personal, resource * row.count, query, ranking)

    def _offer(
        self, tag: int, personal: float, given: float, query: Query, ranking: Ranking
    ) -> None:
        own = self.personal.tags(query)
        slot = own.find(tag)
        if slot < 0:
            ranking.offer(tag, given)
        elif not self.strongest.has(tag):
            strength = self.personal.strength(own.rows[slot], query)
            ranking.offer(tag, personal * rounded(strength) + given)


def mix(personal: Signal, beta: float) -> Mix:
    """beta · personal + (1 − beta) · R."""
    return Mix(personal=personal, personal_weight=beta, resource_weight=1 - beta)
