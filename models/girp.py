"""Tags by how often they were used, and by how long ago their first and last uses were."""

import math

from tagstream.models.base import Recommender
from tagstream.models.native import Int32, Struct
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.fading import FadingSignal, Profile
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.mix import Mix
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import ByUser, Keyed
from tagstream.models.parts.ties import signed


class TagSpan(Keyed):
    count: Int32
    first: Int32  # the number of a post among the user's, from 0
    last: Int32


class UserSpans(Struct):
    tags: Profile[TagSpan]
    posts: int
    assignments: int


class UsagePattern(FadingSignal):
    """U · F · L^−F, where F and L are the logarithms of the posts since the first and last use."""

    users: ByUser[UserSpans]

    def tags(self, query: Query) -> Profile[TagSpan]:
        return self.users.get(query.user).tags

    def strength(self, row: TagSpan, query: Query) -> float:
        if row.count == 0:
            return 0.0
        posts = self.users.get(query.user).posts
        since_first, since_last = math.log(posts + 1 - row.first), math.log(posts + 1 - row.last)
        return row.count * since_first * math.pow(since_last, -since_first)

    def total(self, query: Query) -> float:
        return float(self.users.get(query.user).assignments)

    def consider(self, row: TagSpan, slot: int, query: Query, ranking: Ranking) -> float:
        strength = self.strength(row, query)
        if strength >= ranking.floor:
            ranking.insert(row.key, strength, slot)
        # An unused tag only fades, but for a brand-new one: the next post lifts it to almost 1.
        return 1.0 if row.first == self.users.get(query.user).posts - 1 else strength

    def signature(self, row: TagSpan, query: Query) -> int:
        return signed(signed(row.count, float(row.first)), float(row.last))

    def learn(self, post: TaggedPost) -> None:
        if post.mine:
            user = self.users.at(post.user)
            for tag in post.tags:
                slot = user.tags.use(tag)
                span = user.tags.rows[slot]
                if span.count == 0:
                    span.first = user.posts
                span.count, span.last = span.count + 1, user.posts
            user.posts += 1
            user.assignments += len(post.tags)


class GIRP(Recommender):
    """The user's tags by their frequency and by their first and last use, counted in posts.

    The model of Zhang et al., "Integrating Temporal Usage Pattern into Personalized Tag
    Prediction", which Kowald et al. compare with.

    Examples
    --------
    >>> model = GIRP()
    >>> for time, tag in enumerate(["python", "python", "sql", "kafka", "kafka"]):
    ...     model.learn_one({"user": "u1", "resource": f"r{time}", "time": time}, [tag])
    >>> model.predict_one({"user": "u1", "resource": "r9", "time": 9})
    ['kafka', 'python', 'sql']
    """

    name = "girp"
    scope = "user"

    def describe(self) -> Kernel:
        return UsagePattern()


class GIRPTM(Recommender):
    """`girp` plus each tag's share of the resource's tags."""

    name = "girptm"

    def describe(self) -> Kernel:
        return Mix(personal=UsagePattern(), personal_weight=1.0, resource_weight=1.0)
