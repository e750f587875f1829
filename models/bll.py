"""Base-level learning: a tag is as available as a memory that decays by a power law."""

import math
from typing import Any

from tagstream.models.base import Recommender
from tagstream.models.native import Struct, compiled, fastmath
from tagstream.models.parameters import number
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.fading import FadingSignal, Profile
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.mix import mix
from tagstream.models.parts.tables import ByUser, Keyed
from tagstream.models.parts.ties import signed
from tagstream.models.parts.trace import Trace

TOLERANCE = 0.006  # how far merging uses may lower an activation


class TagUses(Keyed):
    uses: Trace


class UserUses(Struct):
    tags: Profile[TagUses]
    uses: Trace  # of all tags together

    def keep_only(self, keys: Any, terms: Any) -> None:
        self.tags.keep_only(keys, terms)


class BaseLevel(FadingSignal):
    """B = share(Σ (age + 1)^−d), over the user's uses of each tag."""

    d: float
    closeness: float
    users: ByUser[UserUses]

    trimmed = ("users",)

    def tags(self, query: Query) -> Profile[TagUses]:
        return self.users.get(query.user).tags

    def strength(self, row: TagUses, query: Query) -> float:
        return activation(row.uses, query.time, self.d)

    def total(self, query: Query) -> float:
        return activation(self.users.get(query.user).uses, query.time, self.d)

    def signature(self, row: TagUses, query: Query) -> int:
        return row.uses.signature() if self.d else signed(0, self.strength(row, query))

    def learn(self, post: TaggedPost) -> None:
        if post.mine:
            user = self.users.at(post.user)
            user.uses.add(post.time, float(len(post.tags)), self.closeness)
            for tag in post.tags:
                slot = user.tags.use(tag)
                user.tags.rows[slot].uses.add(post.time, 1.0, self.closeness)


@compiled
@fastmath
def activation(uses: Trace, now: float, d: float) -> float:
    total = uses.latest_count * decay(now - uses.latest, d)
    for burst in uses.earlier:
        total += burst.count * decay(now - burst.time, d)
    return total


@compiled
def decay(age: float, d: float) -> float:
    """(age + 1)^−d. The usual d has a form that is several times faster."""
    age = age if age > 0 else 0.0
    return 1 / math.sqrt(age + 1) if d == 0.5 else math.pow(age + 1, -d)


def base_level(d: float) -> BaseLevel:
    # Uses within c·age of their mean time sum to at most d(d + 1)c²/2 more than they would at it.
    return BaseLevel(d=d, closeness=min(math.sqrt(2 * TOLERANCE / (d * (d + 1) or 1)), 0.25))


class BLL(Recommender):
    """The user's tags by how often and how recently they were used.

    The base-level learning equation of ACT-R, as in Kowald et al., "Forgetting the Words but
    Remembering the Meaning".

    Parameters
    ----------
    d
        The exponent of forgetting.

    Examples
    --------
    >>> model = BLL()
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["python"])
    >>> model.learn_one({"user": "u1", "resource": "r2", "time": 900}, ["kafka"])
    >>> model.predict_one({"user": "u1", "resource": "r3", "time": 1000})
    ['kafka', 'python']
    """

    name = "bll"
    scope = "user"

    def __init__(self, d: float = 0.5) -> None:
        self.d = number("d", d, 0, 10)

    def describe(self) -> Kernel:
        return base_level(self.d)


class BLLC(Recommender):
    """`bll` mixed with the resource's most popular tags; BLL+C in Kowald et al.

    Parameters
    ----------
    d
        The exponent of forgetting.
    beta
        The weight of the user's tags.
    """

    name = "bll_c"

    def __init__(self, d: float = 0.5, beta: float = 0.5) -> None:
        self.d = number("d", d, 0, 10)
        self.beta = number("beta", beta, 0, 1)

    def describe(self) -> Kernel:
        return mix(base_level(self.d), self.beta)
