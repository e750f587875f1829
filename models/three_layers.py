"""3Layers: a post's topics call up the user's similar posts, and those call up their tags."""

import math
from typing import ClassVar

from tagstream.models.base import Recommender
from tagstream.models.bll import decay
from tagstream.models.native import Scratch, Struct, Vec, compiled
from tagstream.models.parameters import number, whole
from tagstream.models.parts.events import Query, TaggedPost, Weighted
from tagstream.models.parts.gibbs import checked
from tagstream.models.parts.gist import Gist, gist
from tagstream.models.parts.kernel import Kernel, Signal
from tagstream.models.parts.mix import mix
from tagstream.models.parts.personomy import Bookmark, Personomy
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import ByUser, LastUse, Map
from tagstream.models.parts.tally import Tally

HISTORY = 4_000


class PostMemory(Struct):
    posts: Personomy[Weighted]  # the semantic and the lexical matrix
    last_uses: Map[LastUse]  # of topics or of tags, whichever are forgotten


class Layers(Signal):
    """share(c), where c(tag) sums the activations of the user's posts with the tag (Eq. 1 to 6)."""

    gist: Gist
    d: float
    history: int
    forgets_topics: bool
    forgets_tags: bool
    users: ByUser[PostMemory]

    probe: Scratch[Vec[float]]  # the input layer: the query's topics as a unit vector
    recencies: Scratch[Tally]  # of the topics met so far
    output: Scratch[Tally]

    def rank(self, query: Query, ranking: Ranking) -> None:
        self.output.clear()
        self.recencies.clear()
        memory = self.users.get(query.user)
        if len(memory.posts.bookmarks) == 0:
            return
        topics = self.gist.of(query)
        self._present(topics, 1 / length_of(topics) if len(topics) else 0.0)
        posts = memory.posts
        for index in posts.latest(self.history):
            post = posts.bookmarks[index]
            activation = self._cosine(posts, post) ** 3 if len(topics) else 1.0
            if activation > 0:
                if self.forgets_topics:
                    activation *= self._topic_recency(memory, post, query.time)
                for place in range(post.tag_start, post.tag_stop):
                    self.output.add(posts.tags[place], activation)
        self._present(topics, 0.0)
        if self.forgets_tags:
            for tag in self.output.rows:
                tag.weight *= recency(query.time - memory.last_uses.get(tag.key).time, self.d)
        self.output.rank(ranking)

    def tags(self, query: Query) -> Tally:
        """The output layer, as `rank` has left it."""
        return self.output

    def strength(self, row: Weighted, query: Query) -> float:
        return row.weight

    def total(self, query: Query) -> float:
        return self.output.total()

    def learn(self, post: TaggedPost) -> None:
        self.gist.learn(post)
        if not post.mine:
            return
        memory, topics = self.users.at(post.user), self.gist.of(post)
        for topic in topics:
            memory.posts.cues.append(topic)
            if self.forgets_topics:
                memory.last_uses.at(topic.key).time = post.time
        memory.posts.close(post.tags, self.history).length = length_of(topics)
        if self.forgets_tags:
            for tag in post.tags:
                memory.last_uses.at(tag).time = post.time

    def _present(self, topics: Vec[Weighted], scale: float) -> None:
        for topic in topics:
            self.probe.pad(topic.key + 1)
            self.probe[topic.key] = topic.weight * scale

    def _cosine(self, posts: Personomy[Weighted], post: Bookmark) -> float:
        product = 0.0
        for place in range(post.cue_start, post.cue_stop):
            topic = posts.cues[place]
            product += self.probe.get(topic.key) * topic.weight
        return product / post.length if product else 0.0

    def _topic_recency(self, memory: PostMemory, post: Bookmark, now: float) -> float:
        total = 0.0
        for place in range(post.cue_start, post.cue_stop):
            topic = memory.posts.cues[place]
            known = self.recencies.at(topic.key)
            if known.weight == 0:
                known.weight = recency(now - memory.last_uses.get(topic.key).time, self.d)
            total += topic.weight * known.weight
        return total


@compiled
def recency(age: float, d: float) -> float:
    """ln(1 + (age + 1)^−d). Eq. 3 as printed is negative, and would punish use."""
    return math.log1p(decay(age, d))


@compiled
def length_of(topics: Vec[Weighted]) -> float:
    length = 0.0
    for topic in topics:
        length = math.hypot(length, topic.weight)
    return length


class ThreeLayers(Recommender):
    """The tags of the user's posts on similar topics, mixed with the resource's.

    3L of Kowald et al., "Forgetting the Words but Remembering the Meaning". A post's topics are its
    own `topics` if it has any, and else those of an online LDA (see `TopicModel`).

    Parameters
    ----------
    topics
        How many topics the LDA has.
    beta
        The weight of the user's tags.
    history
        How many of the user's latest posts can be activated.
    seed
        Seeds the LDA's sampler.

    Examples
    --------
    >>> model = ThreeLayers()
    >>> x = {"user": "u1", "time": 0}
    >>> model.learn_one(x | {"resource": "r1", "topics": ["code"]}, ["python"])
    >>> model.learn_one(x | {"resource": "r2", "topics": ["food"]}, ["baking"])
    >>> model.predict_one(x | {"resource": "r3", "topics": {"code": 0.8, "food": 0.2}})
    ['python', 'baking']
    """

    name = "3l"
    reads_text = True
    forgets: ClassVar[str] = "nothing"
    d = 0.0

    def __init__(
        self, topics: int = 100, beta: float = 0.5, history: int = HISTORY, seed: int = 0
    ) -> None:
        self.topics, self.seed = checked(topics, seed)
        self.beta = number("beta", beta, 0, 1)
        self.history = whole("history", history)

    def describe(self) -> Kernel:
        layers = Layers(
            gist=gist(self.topics, self.seed),
            d=self.d,
            history=self.history,
            forgets_topics=self.forgets == "topics",
            forgets_tags=self.forgets == "tags",
        )
        return mix(layers, self.beta)


class _Forgetting(ThreeLayers):
    def __init__(
        self,
        topics: int = 100,
        d: float = 0.5,
        beta: float = 0.5,
        history: int = HISTORY,
        seed: int = 0,
    ) -> None:
        super().__init__(topics, beta, history, seed)
        self.d = number("d", d, 0, 10)


class ThreeLayersTopic(_Forgetting):
    """`3l` in which a post counts by how recently the user touched its topics.

    3LT_topic of Kowald et al. `d` is the exponent of forgetting; the rest is as in `ThreeLayers`.
    """

    name = "3lt_topic"
    forgets = "topics"


class ThreeLayersTag(_Forgetting):
    """`3l` in which a tag counts by how recently the user gave it.

    3LT_tag of Kowald et al. `d` is the exponent of forgetting; the rest is as in `ThreeLayers`.
    """

    name = "3lt_tag"
    forgets = "tags"
