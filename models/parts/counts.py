"""How often each tag was used: by everyone, by a user, or on a resource."""

from tagstream.models.native import Int32
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.kernel import Signal
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import ByResource, ByUser, Keyed, Map


class Count(Keyed):
    count: Int32


class Counts(Map[Count]):
    """Counts by key. `rows` is always in falling order of count, so the top is at hand."""

    total: int

    def add(self, key: int) -> None:
        slot = self.slot_for(key)
        count = self.rows[slot].count
        first, last = 0, slot
        while first < last:
            middle = (first + last) // 2
            if self.rows[middle].count > count:
                first = middle + 1
            else:
                last = middle
        if first != slot:
            self.swap(first, slot)
        self.rows[first].count = count + 1
        self.total += 1

    def share(self, key: int) -> float:
        return self.get(key).count / max(self.total, 1)


class Popularity(Signal):
    """Each tag's share of some counts."""

    def strength(self, row: Count, query: Query) -> float:
        return float(row.count)

    def rank(self, query: Query, ranking: Ranking) -> None:
        for row in self.tags(query).rows:
            if row.count < ranking.floor:
                break
            ranking.offer(row.key, float(row.count))

    def total(self, query: Query) -> float:
        return float(self.tags(query).total)


class AllTags(Popularity):
    counts: Counts

    def tags(self, query: Query) -> Counts:
        return self.counts

    def learn(self, post: TaggedPost) -> None:
        for tag in post.tags:
            self.counts.add(tag)


class UserTags(Popularity):
    """U: each tag's share of the user's tag assignments."""

    users: ByUser[Counts]

    def tags(self, query: Query) -> Counts:
        return self.users.get(query.user)

    def learn(self, post: TaggedPost) -> None:
        if post.mine:
            for tag in post.tags:
                self.users.at(post.user).add(tag)


class ResourceTags(Popularity):
    """R: each tag's share of the resource's tag assignments."""

    resources: ByResource[Counts]

    def tags(self, query: Query) -> Counts:
        return self.resources.get(query.resource)

    def learn(self, post: TaggedPost) -> None:
        for tag in post.tags:
            self.resources.at(post.resource).add(tag)
