"""Base-level learning, with the resource's tags as cues that call the user's own to mind."""

from tagstream.models.base import Recommender
from tagstream.models.bll import BaseLevel, TagUses, base_level
from tagstream.models.native import Scratch, Vec, compiled, prefetch_blocks
from tagstream.models.parameters import number, whole
from tagstream.models.parts.cooccurrence import Cooccurrence
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.fading import Profile
from tagstream.models.parts.kernel import Kernel, Signal
from tagstream.models.parts.mix import Mix, mix
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tally import Tally

FEWEST_PARTNERS = 4  # the allowance of the weakest cue
SHORT = 64  # a list of up to this many tags costs little more to read than to sample


class Activation(Signal):
    """share(B + A). For the user's own tags t, A(t) = Σ_j R(j) · Jaccard(t, j).

    Strengths are on the scale of the base level's, on which all of B sums to `unit`.
    """

    base: BaseLevel
    cooccurrence: Cooccurrence
    reads: int
    associations: Scratch[Tally]  # A
    associated: Scratch[float]  # Σ A
    unit: Scratch[float]
    marks: Scratch[Vec[int]]  # by tag: the serial of the latest query whose user has it
    is_marked: Scratch[bool]
    strongest: Scratch[Ranking]

    def learn(self, post: TaggedPost) -> None:
        self.base.learn(post)
        self.cooccurrence.learn(post)

    def tags(self, query: Query) -> Profile[TagUses]:
        return self.base.tags(query)

    def strength_of(self, tag: int, query: Query) -> float:
        return self.base.strength_of(tag, query) + self.unit * self.associations.get(tag).weight

    def total(self, query: Query) -> float:
        return self.unit * (1 + self.associated)

    def rank(self, query: Query, ranking: Ranking) -> None:
        if self.associated == 0:
            self.base.rank(query, ranking)
            return
        strongest = self.strongest
        strongest.open(query, ranking.limit)
        self.base.rank(query, strongest)
        for ranked in strongest.best:
            association = self.associations.get(ranked.tag).weight
            ranking.offer(ranked.tag, ranked.score + self.unit * association)
        ceiling = strongest.best.last.score
        for row in self.associations.rows:
            if ceiling + self.unit * row.weight >= ranking.floor and not strongest.has(row.key):
                ranking.offer(row.key, self.strength_of(row.key, query))

    def attend(self, cues: Counts, query: Query) -> None:
        """Work out A for a query whose resource has these tags."""
        self.associations.clear()
        self.associated, self.unit = 0.0, self.base.total(query)
        self._prepare_to_read(cues, query)
        slot = 0
        while slot < len(cues.rows) and self.unit > 0:
            cue, stride = cues.rows[slot], _stride(slot, len(cues.rows), self.reads // 64)
            self.associated += stride * self._spread(cue.key, cue.count / cues.total, query)
            slot += stride

    def _prepare_to_read(self, cues: Counts, query: Query) -> None:
        """With many cues, marking the user's tags once is quicker than looking for each partner."""
        for slot in range(min(len(cues.rows), SHORT)):
            prefetch_blocks(self.cooccurrence.partners(cues.rows[slot].key))
        own = self.tags(query).rows
        self.is_marked = len(own) < min(2 * SHORT * len(cues.rows), 2 * self.reads)
        if self.is_marked:
            for memory in own:
                self.marks.pad(memory.key + 1)
                self.marks[memory.key] = query.serial

    def _is_own(self, tag: int, own: Profile[TagUses], query: Query) -> bool:
        return self.marks.get(tag) == query.serial if self.is_marked else own.find(tag) >= 0

    def _spread(self, cue: int, attention: float, query: Query) -> float:
        """Add one cue's part of A, and return its sum. A stronger cue may read more."""
        own, partners = self.tags(query), self.cooccurrence.partners(cue)
        allowance = max(int(attention * self.reads), FEWEST_PARTNERS)
        total = 0.0
        if len(own.rows) < min(len(partners.rows), max(4 * allowance, SHORT)):
            for memory in own.rows:
                total += self._associate(memory.key, cue, partners.get(memory.key).count, attention)
            return total
        slot = 0
        while slot < len(partners.rows):
            partner, stride = partners.rows[slot], _stride(slot, len(partners.rows), allowance)
            if self._is_own(partner.key, own, query):
                total += stride * self._associate(partner.key, cue, partner.count, attention)
            slot += stride
        return total

    def _associate(self, tag: int, cue: int, together: int, attention: float) -> float:
        if together == 0:
            return 0.0
        association = attention * self.cooccurrence.jaccard(tag, cue, together)
        self.associations.add(tag, association)
        return association


@compiled
def _stride(slot: int, length: int, allowance: int) -> int:
    """How many rows of a list in falling order the one at `slot` stands for in a sum.

    The first 2 · `allowance` stand for themselves. Each doubling beyond costs under `allowance`.
    """
    return 1 if length <= SHORT else max(min(slot // allowance, length - slot), 1)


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
        About how many pairs of tags a query reads before it samples the weaker ones.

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
