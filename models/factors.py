"""Factorisation models, trained to rank a post's tags above others (BPR)."""

import math
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from tagstream.models.base import Recommender
from tagstream.models.native import Float32, Int32, Scratch, Struct, Vec, compiled, fastmath
from tagstream.models.parameters import number, whole
from tagstream.models.parts.chance import Chance
from tagstream.models.parts.counts import AllTags, Counts, ResourceTags, UserTags
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.ids import ResourceId, UserId
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.reservoir import Reservoir
from tagstream.models.parts.tables import ByResource, ByTerm, ByUser
from tagstream.models.parts.tally import Tally

SPREAD = 0.17  # new factors are uniform within this of 0, a standard deviation of 0.1
RECENT = 256  # the size of the sample of recent posts
TRAINED_TAGS = 64  # of a post at one time. Of more, an evenly spaced sample is trained on
LIMIT = np.float32(4)  # on a factor's size, so that too high a rate cannot overflow it
CLEAR_MARGIN = 6.0  # a pair this far apart is skipped: its step would be under 0.25% of the rate

Vector = NDArray[np.float32]


class TagFactors(Struct):
    factors: Vec[Float32]
    bias: float


class Factors(Struct):
    """score = user · tagU + resource · tagR + bias.

    tagR starts at `offset` in a tag's factors. At 0 it is tagU itself, and only then has a bias.
    """

    size: int
    offset: int
    rate: float
    regularisation: float
    users: ByUser[Vec[Float32]]
    resources: ByResource[Vec[Float32]]
    tags: ByTerm[TagFactors]

    def meet(self, post: TaggedPost, chance: Chance) -> None:
        """Give factors to whatever is new in the post."""
        _fill(self.users.at(post.user), self.size, chance)
        _fill(self.resources.at(post.resource), self.size, chance)
        for tag in post.tags:
            _fill(self.tags.at(tag).factors, self.offset + self.size, chance)

    def of_user(self, user: int) -> Vector:
        """Empty for an unknown user."""
        return self.users.get(user).array(0, len(self.users.get(user)))

    def of_resource(self, resource: int) -> Vector:
        return self.resources.get(resource).array(0, len(self.resources.get(resource)))

    def score(self, user: Vector, resource: Vector, tag: TagFactors) -> float:
        return _dot(user, self._tag_u(tag)) + _dot(resource, self._tag_r(tag)) + tag.bias

    def step(
        self, user: Vector, resource: Vector, right: TagFactors, wrong: TagFactors, margin: float
    ) -> None:
        """Climb ln σ(margin), where margin = the right tag's score − the wrong one's."""
        pull, decay = self.rate / (1 + math.exp(margin)), self.rate * self.regularisation
        tag_decay = decay if self.offset else decay / 2  # one vector takes both halves of the step
        _nudge(user, self._tag_u(right), self._tag_u(wrong), pull, decay, tag_decay)
        _nudge(resource, self._tag_r(right), self._tag_r(wrong), pull, decay, tag_decay)
        if self.offset == 0:
            right.bias += pull - decay * right.bias
            wrong.bias -= pull + decay * wrong.bias

    def _tag_u(self, tag: TagFactors) -> Vector:
        return tag.factors.array(0, self.size)

    def _tag_r(self, tag: TagFactors) -> Vector:
        return tag.factors.array(self.offset, self.offset + self.size)


@compiled
def _fill(factors: Vec[Float32], size: int, chance: Chance) -> None:
    if len(factors) == 0:
        factors.pad(size)
        for index in range(size):
            factors[index] = SPREAD * (2 * chance.uniform() - 1)


@compiled
@fastmath
def _dot(first: Vector, second: Vector) -> float:
    total = np.float32(0)
    for index in range(len(first)):
        total += first[index] * second[index]
    return float(total)


@compiled
@fastmath
def _nudge(
    owner: Vector, right: Vector, wrong: Vector, pull: float, decay: float, tag_decay: float
) -> None:
    by, kept, tag_kept = np.float32(pull), np.float32(1 - decay), np.float32(1 - tag_decay)
    for index in range(len(owner)):
        own, good, bad = owner[index], right[index], wrong[index]
        owner[index] = min(max(kept * own + by * (good - bad), -LIMIT), LIMIT)
        right[index] = min(max(tag_kept * good + by * own, -LIMIT), LIMIT)
        wrong[index] = min(max(tag_kept * bad - by * own, -LIMIT), LIMIT)


class PastPost(Struct):
    user: UserId
    resource: ResourceId
    tags: Vec[Int32]


class Factorisation(Kernel):
    """Trains factors on each new post and on some past ones, and scores the likely tags."""

    factors: Factors
    negatives: int
    replays: int
    memory: int
    candidates: int
    chance: Chance
    past: Reservoir[PastPost]
    recent: Reservoir[PastPost]
    all_tags: AllTags
    user_tags: UserTags
    resource_tags: ResourceTags
    shortlist: Scratch[Tally]

    def learn(self, post: TaggedPost) -> None:
        self.all_tags.learn(post)
        self.user_tags.learn(post)
        self.resource_tags.learn(post)
        self.factors.meet(post, self.chance)
        self._keep(post, self.past.rows, self.past.admit(self.memory, self.chance))
        self._keep(post, self.recent.rows, self.recent.force(RECENT, self.chance))
        # Drawing from all of the past alone would train the first posts far more than the latest.
        for replay in range(self.replays):
            examples = self.recent.rows if replay % 2 else self.past.rows
            example = examples[self.chance.below(len(examples))]
            self._train(example.user, example.resource, example.tags)
        self._train(post.user, post.resource, post.tags)

    def _keep(self, post: TaggedPost, examples: Vec[PastPost], slot: int) -> None:
        if slot >= 0:
            example = examples[slot]
            example.user, example.resource = post.user, post.resource
            example.tags.assign(post.tags, 0, len(post.tags))

    def _train(self, user: int, resource: int, tags: Vec[Int32]) -> None:
        factors, known = self.factors, self.all_tags.counts.rows
        of_user, of_resource = factors.of_user(user), factors.of_resource(resource)
        step = 1 + (len(tags) - 1) // TRAINED_TAGS
        for place in range(self.chance.below(step) if step > 1 else 0, len(tags), step):
            right = factors.tags.get(tags[place])
            score = factors.score(of_user, of_resource, right)
            for _ in range(self.negatives):
                other = known[self.chance.below(len(known))].key
                wrong = factors.tags.get(other)
                margin = score - factors.score(of_user, of_resource, wrong)
                if margin < CLEAR_MARGIN and not tags.holds(other):
                    factors.step(of_user, of_resource, right, wrong, margin)
                    score = factors.score(of_user, of_resource, right)

    def predict(self, query: Query, ranking: Ranking) -> None:
        factors = self.factors
        user, resource = factors.of_user(query.user), factors.of_resource(query.resource)
        if factors.offset and len(user) + len(resource) == 0:
            return  # with no bias, every score is 0
        self.shortlist.clear()
        self._nominate(self.all_tags.tags(query))
        self._nominate(self.user_tags.tags(query))
        self._nominate(self.resource_tags.tags(query))
        ranking.seal()  # only differences of scores are trained, so their sign means nothing
        for row in self.shortlist.rows:
            ranking.offer(row.key, factors.score(user, resource, factors.tags.get(row.key)))

    def _nominate(self, tags: Counts) -> None:
        for slot in range(min(len(tags.rows), self.candidates)):
            self.shortlist.at(tags.rows[slot].key)


class PITF(Recommender):
    """Pairwise interaction tensor factorisation: user · tagU + resource · tagR.

    From Rendle and Schmidt-Thieme, "Pairwise Interaction Tensor Factorization for Personalized Tag
    Recommendation". Scores only order the tags, and may be negative.

    Parameters
    ----------
    factors
        The length of each vector.
    rate
        The size of a gradient step.
    regularisation
        How strongly each step shrinks the vectors that it touches.
    negatives
        How many wrong tags are drawn for each tag of a post.
    replays
        How many past posts are trained on with each new one. Half are recent.
    memory
        The size of the uniform sample of past posts from which the other half are drawn.
    candidates
        How many of the user's, the resource's and everyone's most used tags are scored.
    seed
        Chooses the first factors and all samples.

    Examples
    --------
    >>> model = PITF()
    >>> for time in range(20):
    ...     model.learn_one({"user": "u1", "resource": f"a{time}", "time": time}, ["python"])
    ...     model.learn_one({"user": "u2", "resource": f"b{time}", "time": time}, ["baking"])
    >>> model.predict_one({"user": "u2", "resource": "c", "time": 20})
    ['baking', 'python']
    """

    name = "pitf"
    scope = "whole"
    _vectors_per_tag: ClassVar[int] = 2

    def __init__(
        self,
        factors: int = 64,
        rate: float = 0.05,
        regularisation: float = 5e-5,
        negatives: int = 16,
        replays: int = 48,
        memory: int = 100_000,
        candidates: int = 256,
        seed: int = 0,
    ) -> None:
        self.factors = whole("factors", factors, 1, 1_024)
        self.rate = number("rate", rate, 0, 0.5)
        self.regularisation = number("regularisation", regularisation, 0, 1)
        self.negatives = whole("negatives", negatives, 1, 1_000)
        self.replays = whole("replays", replays, 0, 1_000)
        self.memory = whole("memory", memory)
        self.candidates = whole("candidates", candidates)
        self.seed = whole("seed", seed, 0, 2**63 - 1)

    def describe(self) -> Kernel:
        return Factorisation(
            factors=Factors(
                size=self.factors,
                offset=self.factors * (self._vectors_per_tag - 1),
                rate=self.rate,
                regularisation=self.regularisation,
            ),
            negatives=self.negatives,
            replays=self.replays,
            memory=self.memory,
            candidates=self.candidates,
            chance=Chance(counter=self.seed),
        )


class FM(PITF):
    """A factorisation machine: (user + resource) · tag + the tag's bias.

    It is trained as `pitf` is, and has the same parameters.
    """

    name = "fm"
    _vectors_per_tag = 1
