"""The most popular tags: overall, of the user, of the resource, and of both."""

from tagstream.models.base import Recommender
from tagstream.models.parameters import number
from tagstream.models.parts.counts import AllTags, ResourceTags, UserTags
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.mix import mix


class MP(Recommender):
    """The tags that everyone has used most."""

    name = "mp"

    def describe(self) -> Kernel:
        return AllTags()


class MPU(Recommender):
    """The tags that the user has used most; the long-term model of Yin et al."""

    name = "mp_u"
    scope = "user"

    def describe(self) -> Kernel:
        return UserTags()


class MPR(Recommender):
    """The tags that the resource was given most."""

    name = "mp_r"

    def describe(self) -> Kernel:
        return ResourceTags()


class MPUR(Recommender):
    """The user's most used tags, mixed with the resource's.

    Parameters
    ----------
    beta
        The weight of the user's tags.
    """

    name = "mp_ur"

    def __init__(self, beta: float = 0.5) -> None:
        self.beta = number("beta", beta, 0, 1)

    def describe(self) -> Kernel:
        return mix(UserTags(), self.beta)
