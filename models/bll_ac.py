"""Base-level learning, with the resource's tags as cues that call the user's own to mind."""

from tagstream.models.base import Recommender
from tagstream.models.bll import BaseLevel, TagUses, base_level
from tagstream.models.native import Scratch
from tagstream.models.parameters import number, whole
from tagstream.models.parts.associative import AssociativeActivation
from tagstream.models.parts.cooccurrence import Cooccurrence
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.fading import Profile
from tagstream.models.parts.kernel import Kernel, Signal
from tagstream.models.parts.mix import Mix, mix
from tagstream.models.parts.ranking import Ranking, rounded


class Activation(Signal):
    """share(B + A). For the user's own tags t, A(t) = Σ_j R(j) · Jaccard(t, j).

    Strengths are on the scale of the base level's, on which all of B sums to `unit`.
    """

    base: BaseLevel
    cooccurrence: Cooccurrence
    reads: int
    associations: Scratch[AssociativeActivation]
    unit: Scratch[float]
    strongest: Scratch[Ranking]

    def learn(self, post: TaggedPost) -> None:
        self.base.learn(post)
        self.cooccurrence.learn(post)

    def attend(self, cues: Counts, query: Query) -> None:
        """Work out A for a query whose resource has these tags."""
        self.associations.clear()
        self.unit = self.base.total(query)
        if self.unit > 0 and cues.total:
            self.associations.spread(cues, self.tags(query), self.cooccurrence, self.reads)

    def tags(self, query: Query) -> Profile[TagUses]:
        return self.base.tags(query)

    def strength(self, row: TagUses, query: Query) -> float:
        return self.base.strength(row, query) + self.associated(row.key)

    def associated(self, tag: int) -> float:
        return self.unit * self.associations.by_tag.get(tag)

    def total(self, query: Query) -> float:
        return self.unit * (1 + self.associations.total)

    def rank(self, query: Query, ranking: Ranking) -> None:
        if self.associations.total == 0:
            self.base.rank(query, ranking)
            return
        strongest = self.strongest
        strongest.open(query, ranking.limit)
        self.base.rank(query, strongest)
        for ranked in strongest.best:
            ranking.offer(ranked.tag, ranked.score + self.associated(ranked.tag))
        ceiling = strongest.best.last.score
        for tag in self.associations.tags:
            if ceiling + self.associated(tag) >= ranking.floor and not strongest.has(tag):
                ranking.offer(
                    tag, rounded(self.base.strength_of(tag, query)) + self.associated(tag)
                )


class CuedMix(Kernel):
    """A mix whose personal signal first looks at the resource's tags."""

    mix: Mix

    def learn(self, post: TaggedPost) -> None:
        self.mix.learn(post)

    def predict(self, query: Query, ranking: Ranking) -> None:
        self.mix.personal.attend(self.mix.resource.tags(query), query)  # type: ignore[attr-defined]
        self.mix.predict(query, ranking)


class BLLAC(Recommender):
    """`bll_c`, in which the user's tags also gain by going with the tags of the resource.

    The whole activation equation of ACT-R: base level plus associative activation.

    Parameters
    ----------
    d
        The exponent of forgetting.
    beta
        The weight of the user's tags.
    reads
        About how many pairs of tags a query may look up before it samples the weaker ones. Pairs
        that can be read in order count as a sixteenth.

    Examples
    --------
    >>> model = BLLAC()
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["kafka", "streams"])
    >>> model.learn_one({"user": "u1", "resource": "r2", "time": 50}, ["baking"])
    >>> model.learn_one({"user": "u2", "resource": "r3", "time": 60}, ["streams"])
    >>> model.predict_one({"user": "u1", "resource": "r3", "time": 1000})
    ['streams', 'kafka', 'baking']
    """

    name = "bll_ac"

    def __init__(self, d: float = 0.5, beta: float = 0.5, reads: int = 4_096) -> None:
        self.d = number("d", d, 0, 10)
        self.beta = number("beta", beta, 0, 1)
        self.reads = whole("reads", reads, 64)

    def describe(self) -> Kernel:
        return CuedMix(mix=mix(Activation(base=base_level(self.d), reads=self.reads), self.beta))
