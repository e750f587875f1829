"""The graph of users, resources and tags.

An assignment joins a user, a resource and a tag. Each of the three keeps a *link* to the other two,
so a link drawn at random is an edge drawn by its weight.
"""

from typing import Any, Generic, TypeVar

from tagstream.models.native import Int32, Struct
from tagstream.models.parts.chance import Chance
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import TaggedPost, Weighted
from tagstream.models.parts.ids import ResourceId, UserId
from tagstream.models.parts.reservoir import Reservoir
from tagstream.models.parts.tables import ByResource, ByTerm, ByUser

DRIFT = 1.05  # how much a node may grow before its part in the mean shares is corrected


class UserLink(Struct):
    first: ResourceId
    second: Int32  # the tag


class ResourceLink(Struct):
    first: UserId
    second: Int32  # the tag


class TagLink(Struct):
    first: UserId
    second: ResourceId


Link = TypeVar("Link")


class Owner(Struct, Generic[Link]):
    """A user or a resource."""

    links: Reservoir[Link]
    tags: Counts
    unit: float  # what each of its assignments adds to the mean shares: about 1 / tags.total


class TagNode(Struct):
    links: Reservoir[TagLink]


class MeanShares(Struct):
    """Each tag's share of a node's tags, averaged over the nodes of one kind."""

    sums: ByTerm[Weighted]
    total: float

    def of(self, tag: int) -> float:
        return self.sums.get(tag).weight / self.total

    def learn(self, owner: Owner[Any], post: TaggedPost) -> None:
        """Count the post's tags for its user or resource."""
        for tag in post.tags:
            owner.tags.add(tag)
            self._add(tag, owner.unit)
        if not 0 < owner.unit * owner.tags.total <= DRIFT:
            unit = 1 / owner.tags.total
            for row in owner.tags.rows:
                self._add(row.key, row.count * (unit - owner.unit))
            owner.unit = unit

    def _add(self, tag: int, weight: float) -> None:
        self.sums.at(tag).weight += weight
        self.total += weight


class Folksonomy(Struct):
    capacity: int  # a node with more links keeps a uniform sample of this many
    chance: Chance
    users: ByUser[Owner[UserLink]]
    resources: ByResource[Owner[ResourceLink]]
    tags: ByTerm[TagNode]
    counts: Counts
    by_users: MeanShares
    by_resources: MeanShares

    def learn(self, post: TaggedPost) -> None:
        user, resource = self.users.at(post.user), self.resources.at(post.resource)
        self.by_users.learn(user, post)
        self.by_resources.learn(resource, post)
        for tag in post.tags:
            self.counts.add(tag)
            self._link(user.links, post.resource, tag)
            self._link(resource.links, post.user, tag)
            self._link(self.tags.at(tag).links, post.user, post.resource)

    def share(self, tag: int) -> float:
        """The tag's share of all assignments, which is where a long walk ends among the tags."""
        return self.tags.get(tag).links.seen / self.counts.total

    def _link(self, links: Reservoir[Any], first: int, second: int) -> None:
        slot = links.admit(self.capacity, self.chance)
        if slot >= 0:
            links.rows[slot].first, links.rows[slot].second = first, second
