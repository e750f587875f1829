"""Collaborative filtering: the tags that like-minded users chose."""

from tagstream.models.base import Recommender
from tagstream.models.native import Scratch
from tagstream.models.parameters import whole
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.ids import UserId
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.likeness import Likeness, NearestUsers
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import ByResource, Keyed, Map
from tagstream.models.parts.tally import Tally


class Tagger(Keyed):
    key: UserId
    tags: Counts  # that the user gave the resource


class Neighbourhood(Kernel):
    """Σ similarity · vote, over the k users nearest to the query's."""

    k: int
    likeness: Likeness
    resources: ByResource[Map[Tagger]]
    neighbours: Scratch[NearestUsers]
    votes: Scratch[Tally]

    def learn(self, post: TaggedPost) -> None:
        self.likeness.learn(post)
        given = self.resources.at(post.resource).at(post.user).tags
        for tag in post.tags:
            given.add(tag)

    def predict(self, query: Query, ranking: Ranking) -> None:
        taggers = self.resources.get(query.resource)
        others_tagged = len(taggers.rows) > (taggers.find(query.user) >= 0)
        self.neighbours.open(query, self.k)
        self.likeness.search(query, taggers, others_tagged, self.neighbours)

        self.votes.clear()
        for neighbour in self.neighbours.best:
            user = neighbour.user
            tags = taggers.get(user).tags if others_tagged else self.likeness.tags(user)
            for slot in range(min(len(tags.rows), self.likeness.depth)):
                vote = 1.0 if others_tagged else tags.rows[slot].count / tags.total
                self.votes.add(tags.rows[slot].key, neighbour.similarity * vote)
        self.votes.rank(ranking)


class CF(Recommender):
    """The tags that the most similar users gave the resource, or else those they use most.

    Users are similar by the cosine of their tag counts. The user-based collaborative filtering of
    Marinho and Schmidt-Thieme, which Kowald et al. compare with.

    Parameters
    ----------
    k
        The number of neighbours.
    reads
        About how many counts a query reads in its search for neighbours.

    Examples
    --------
    >>> model = CF()
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["python"])
    >>> model.learn_one({"user": "u2", "resource": "r2", "time": 1}, ["python", "kafka"])
    >>> model.learn_one({"user": "u3", "resource": "r2", "time": 2}, ["novel"])
    >>> model.predict_one({"user": "u1", "resource": "r2", "time": 3})
    ['kafka', 'python']
    """

    name = "cf"
    scope = "whole"

    def __init__(self, k: int = 20, reads: int = 4_096) -> None:
        self.k = whole("k", k, 1, 10_000)
        self.reads = whole("reads", reads, 64)

    def describe(self) -> Kernel:
        return Neighbourhood(k=self.k, likeness=Likeness(reads=self.reads))
