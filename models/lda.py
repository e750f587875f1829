"""Tags from latent topics, with users and resources as documents of tags."""

from tagstream.models.base import Recommender
from tagstream.models.native import Scratch, Vec
from tagstream.models.parameters import whole
from tagstream.models.parts.counts import AllTags
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.gibbs import (
    ALPHA,
    BETA,
    Assignments,
    ResourceDocuments,
    TopicSampler,
    UserDocuments,
    checked,
    topics_for,
)
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tally import Tally

PART = 1 / 8  # a tag is scored if one topic gives it this part of what it needs to be ranked
DEPTH = 3  # for each place in the ranking, this many of a topic's first tags may be scored


class LatentTopics(Kernel):
    """Σ_z P(tag | z) · (P(z | user) + P(z | resource)). An unknown document adds nothing."""

    topics: TopicSampler
    users: UserDocuments
    resources: ResourceDocuments
    popular: AllTags

    worth: Scratch[Vec[float]]  # by topic: what each of a tag's tokens in it adds to the score
    base: Scratch[float]  # what β gives every tag
    scored: Scratch[Tally]

    def learn(self, post: TaggedPost) -> None:
        self.users.extend(post.user, post.tags, self.topics)
        self.resources.extend(post.resource, post.tags, self.topics)
        self.popular.learn(post)

    def predict(self, query: Query, ranking: Ranking) -> None:
        user = self.users.counts.get(query.user)
        resource = self.resources.counts.get(query.resource)
        if user.total + resource.total == 0:
            return
        self._weigh_topics(user, resource)

        # A popular tag can win by a little from many topics, and any other needs much from one.
        self.scored.clear()
        popular, depth = self.popular.counts.rows, DEPTH * ranking.limit
        for place in range(min(len(popular), depth)):
            self._score(popular[place].key, ranking)
        self._search(user, depth, ranking)
        self._search(resource, depth, ranking)

    def _weigh_topics(self, user: Assignments, resource: Assignments) -> None:
        topics, worth = self.topics, self.worth
        per_user, per_resource = self._per_token(user), self._per_token(resource)
        worth.pad(topics.count)
        for topic in range(topics.count):
            worth[topic] = ALPHA * (per_user + per_resource)
        for row in user.rows:
            worth[row.key] += row.count * per_user
        for row in resource.rows:
            worth[row.key] += row.count * per_resource
        total = 0.0
        for topic in range(topics.count):
            worth[topic] /= topics.sizes[topic] + topics.vocabulary * BETA
            total += worth[topic]
        self.base = BETA * total

    def _per_token(self, document: Assignments) -> float:
        """What one of a document's tokens adds to P(z | document)."""
        return 1 / (document.total + self.topics.count * ALPHA) if document.total else 0.0

    def _search(self, document: Assignments, depth: int, ranking: Ranking) -> None:
        for topic in document.rows:
            tags, worth = self.topics.terms_of[topic.key].rows, self.worth[topic.key]
            for place in range(min(len(tags), depth)):
                if tags[place].count * worth < PART * (ranking.floor - self.base):
                    break
                self._score(tags[place].key, ranking)

    def _score(self, tag: int, ranking: Ranking) -> None:
        if self.scored.find(tag) < 0:
            score = self.base
            for row in self.topics.topics_of.get(tag).rows:
                score += row.count * self.worth[row.key]
            self.scored.add(tag, score)
            ranking.offer(tag, score)


class LDA(Recommender):
    """The likeliest tags under the topics of the user and of the resource.

    Latent Dirichlet allocation as in Eq. 8 of Kowald et al., learned online by Gibbs sampling with
    α = β = 0.01.

    Parameters
    ----------
    topics
        How many topics there are.
    revisits
        For each new post, how many earlier ones have their topics drawn again. More come closer to
        a batch fit, and take longer.
    seed
        Seeds the sampler.

    Examples
    --------
    >>> model = LDA(topics=1)
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["kafka", "python"])
    >>> model.learn_one({"user": "u2", "resource": "r2", "time": 60}, ["python"])
    >>> model.predict_one({"user": "u2", "resource": "r3", "time": 120})
    ['python', 'kafka']
    """

    name = "lda"
    scope = "whole"

    def __init__(self, topics: int = 1_000, revisits: int = 16, seed: int = 0) -> None:
        self.topics, self.seed = checked(topics, seed)
        self.revisits = whole("revisits", revisits, 0, 10_000)

    def describe(self) -> Kernel:
        topics = topics_for(self.topics, self.revisits, self.seed, lists_terms=True)
        return LatentTopics(topics=topics)
