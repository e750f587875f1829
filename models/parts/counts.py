"""How often each tag was used: by everyone, by a user, or on a resource."""

from typing import Any

from tagstream.models.native import Int32
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.kernel import Signal
from tagstream.models.parts.names import Names
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import ByResource, ByUser, Keyed, Map

LEAD, LONG = 50, 256


class Count(Keyed):
    count: Int32


class Counts(Map[Count]):
    """Counts by key. `rows` is always in falling order of count, so the top is at hand."""

    total: int

    def add(self, key: int) -> None:
        slot = self.slot_for(key)
        count = self.rows[slot].count
        is_tied = slot > 0 and self.rows[slot - 1].count == count
        first, last = 0 if is_tied else slot, slot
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


class TagCounts(Counts):
    """Counts that can be ranked without reading a tie of thousands of tags.

    Once there are more than `LONG` rows, the first `LEAD` are the best by count and then by text.
    """

    def count_tags(self, post: TaggedPost) -> None:
        terms = post.names.terms
        for tag in post.tags:
            if len(self.rows) <= LONG:
                self.add(tag)
                self._choose_lead(terms)
            else:
                left = self.slot_for(tag)
                self.add(tag)
                self._challenge(self.find(tag), terms)
                self._challenge(left, terms)

    def keep_only(self, keys: Any, terms: Names) -> None:
        if self.drop_others(keys):
            self._choose_lead(terms)

    def _choose_lead(self, terms: Names) -> None:
        if len(self.rows) > LONG:
            for slot in range(LEAD, len(self.rows)):
                self._challenge(slot, terms)

    def contenders(self, places: int) -> int:
        """How many of the first rows surely hold the best for so many places."""
        return LEAD if places <= LEAD and len(self.rows) > LONG else len(self.rows)

    def _challenge(self, slot: int, terms: Names) -> None:
        rows, last = self.rows, slot
        if slot >= LEAD:
            for place in range(LEAD - 1, -1, -1):
                if rows[place].count != rows[slot].count:
                    break
                if terms.precedes(rows[last].key, rows[place].key):
                    last = place
            if last != slot:
                self.swap(last, slot)


class CountShares(Signal):
    """Each tag's share of some counts."""

    def strength(self, row: Count, query: Query) -> float:
        return float(row.count)

    def rank(self, query: Query, ranking: Ranking) -> None:
        counts = self.tags(query)
        for slot in range(counts.contenders(ranking.limit)):
            row = counts.rows[slot]
            if row.count < ranking.floor:
                break
            ranking.offer(row.key, float(row.count))

    def total(self, query: Query) -> float:
        return float(self.tags(query).total)


class AllTags(CountShares):
    counts: TagCounts

    def tags(self, query: Query) -> TagCounts:
        return self.counts

    def learn(self, post: TaggedPost) -> None:
        self.counts.count_tags(post)


class UserTags(CountShares):
    """U: each tag's share of the user's tag assignments."""

    users: ByUser[TagCounts]

    trimmed = ("users",)

    def tags(self, query: Query) -> TagCounts:
        return self.users.get(query.user)

    def learn(self, post: TaggedPost) -> None:
        if post.mine:
            self.users.at(post.user).count_tags(post)


class ResourceTags(CountShares):
    """R: each tag's share of the resource's tag assignments."""

    resources: ByResource[TagCounts]

    trimmed = ("resources",)

    def tags(self, query: Query) -> TagCounts:
        return self.resources.get(query.resource)

    def learn(self, post: TaggedPost) -> None:
        self.resources.at(post.resource).count_tags(post)
