"""Finding the users whose tag counts are nearest to a user's, by cosine, at a bounded cost."""

import math
from typing import Any

from tagstream.models.native import Ref, Scratch, Struct, Vec
from tagstream.models.parts.counts import Count, Counts
from tagstream.models.parts.events import Lexicon, Query, TaggedPost
from tagstream.models.parts.ids import UserId
from tagstream.models.parts.tables import ByTerm, ByUser
from tagstream.models.parts.tally import Tally


class Neighbour(Struct):
    similarity: float
    user: UserId


class NearestUsers(Struct):
    """Keeps the `limit` most similar of the users offered. Equals rank by their names."""

    best: Vec[Neighbour]
    limit: int
    names: Ref[Lexicon]

    def open(self, query: Query, limit: int) -> None:
        self.best.clear()
        self.limit, self.names = limit, query.names

    def offer(self, user: int, similarity: float) -> None:
        place = len(self.best)
        while place > 0 and self._yields(self.best[place - 1], user, similarity):
            place -= 1
        if place < self.limit and similarity > 0:
            self.best.truncate(self.limit - 1)
            neighbour = self.best.insert(place)
            neighbour.user, neighbour.similarity = user, similarity

    def _yields(self, held: Neighbour, user: int, similarity: float) -> bool:
        if similarity == held.similarity:
            return self.names.users.precedes(user, held.user)
        return similarity > held.similarity


class Taste(Struct):
    """A user's tag counts, as a vector."""

    tags: Counts
    squares: float  # Σ count²

    def learn(self, post: TaggedPost) -> None:
        for tag in post.tags:
            self.squares += 2 * self.tags.get(tag).count + 1
            self.tags.add(tag)

    def dot(self, other: "Taste", depth: int) -> float:
        """The dot product, over the `depth` tags that this user has used most."""
        product, rows = 0.0, self.tags.rows
        for slot in range(min(len(rows), depth)):
            product += rows[slot].count * other.tags.get(rows[slot].key).count
        return product


class UserCount(Count):
    key: UserId


class Users(Counts):
    """A tag's users, the most frequent first."""

    rows: Vec[UserCount]  # type: ignore[assignment]


class Likeness(Struct):
    """Every user's tag counts, by user and by tag."""

    reads: int
    users: ByUser[Taste]
    users_of: ByTerm[Users]
    overlaps: Scratch[Tally]
    shortlist: Scratch[NearestUsers]

    @property
    def depth(self) -> int:
        """How many of one user's tags are read, the most used first."""
        return self.reads // 32

    def tags(self, user: int) -> Counts:
        return self.users.get(user).tags

    def learn(self, post: TaggedPost) -> None:
        self.users.at(post.user).learn(post)
        for tag in post.tags:
            self.users_of.at(tag).add(post.user)

    def search(self, query: Query, group: Any, within_group: bool, nearest: NearestUsers) -> None:
        """Offer the users nearest to the query's: all, or only the keys of the map `group`."""
        if within_group and len(group.rows) <= self.reads // 16:
            for member in group.rows:
                if member.key != query.user:
                    nearest.offer(member.key, self.similarity(query.user, member.key))
            return

        is_complete = self._overlap(query.user)
        shortlist = nearest if is_complete else self.shortlist
        shortlist.open(query, nearest.limit if is_complete else 3 * nearest.limit)
        for row in self.overlaps.rows:
            if row.key != query.user and (not within_group or group.find(row.key) >= 0):
                shortlist.offer(row.key, self._cosine(query.user, row.key, row.weight))
        if not is_complete:
            for candidate in shortlist.best:
                nearest.offer(candidate.user, self.similarity(query.user, candidate.user))

    def similarity(self, user: int, other: int) -> float:
        few, many = self.users.get(other), self.users.get(user)
        if len(many.tags.rows) < len(few.tags.rows):
            few, many = many, few
        return self._cosine(user, other, few.dot(many, self.depth))

    def _cosine(self, user: int, other: int, product: float) -> float:
        # One division of whole numbers, so that equal cosines come out exactly equal.
        squares = self.users.get(user).squares * self.users.get(other).squares
        return math.sqrt(product * product / max(squares, 1.0))

    def _overlap(self, user: int) -> bool:
        """Add up dot products with other users, tag by tag. Return whether all was read.

        The reads that are left are shared among the tags that are left, by their counts.
        """
        self.overlaps.clear()
        tags = self.tags(user)
        depth = min(len(tags.rows), self.depth)
        reads, counts, is_complete = self.reads, 0, depth == len(tags.rows)
        for slot in range(depth):
            counts += tags.rows[slot].count
        for slot in range(depth - 1, -1, -1):
            own = tags.rows[slot]
            others = self.users_of.get(own.key).rows
            read = min(len(others), int(reads * (own.count / counts)))
            for place in range(read):
                self.overlaps.add(others[place].key, float(own.count * others[place].count))
            reads, counts = reads - read, counts - own.count
            is_complete &= read == len(others)
        return is_complete
