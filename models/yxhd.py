"""Bayes' rule for tags: how likely the user is to give a tag, and the tag to bring these words."""

import math

from tagstream.models.base import Recommender
from tagstream.models.native import Int32, Scratch, Vec, compiled
from tagstream.models.parameters import whole
from tagstream.models.parts.counts import AllTags, Counts
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.peers import Circle, Peers
from tagstream.models.parts.personomy import Personomy
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import ByUser
from tagstream.models.parts.tally import Tally
from tagstream.models.parts.word_tags import WordTags
from tagstream.models.registry import as_recommender

PRIOR_TAGS = 30  # asked of the model that gives the prior

# P(tag | user): others' tags count as this many of the user's own, and this part is the peers'.
OTHERS_TAGS, PEERS_PART = 10, 0.2

# P(word | tag, user), in posts with the tag: one of the user's own counts as 1.
PEER_POST = 0.1
EVERYONES_POSTS = 200  # what P(word | tag) counts as
ANY_TAGS_POSTS = 30  # what P(word) counts as in P(word | tag), which steadies rare tags
UNRELATED = 0.5  # the part of a title that has nothing to do with any one tag


class NoPrior(Kernel):
    def predict(self, query: Query, ranking: Ranking) -> None:
        pass

    def learn(self, post: TaggedPost) -> None:
        pass


class Bayes(Kernel):
    """ln P(tag | user) + Σ ln P(word | tag, user), over the title's known words."""

    history: int
    reach: int
    prior: Kernel
    peers: Peers
    personomies: ByUser[Personomy[Int32]]
    everyone: AllTags
    titles: WordTags

    ranked: Scratch[Ranking]
    preferred: Scratch[Tally]  # what the prior model says, as shares
    words: Scratch[Tally]
    candidates: Scratch[Tally]  # with their numbers of posts by the user and the peers
    together: Scratch[Vec[float]]  # likewise, a row of words for each candidate

    def predict(self, query: Query, ranking: Ranking) -> None:
        circle = self.peers.users.get(query.user)
        self._ask_prior(query)
        self._choose(query, circle)
        self.together.clear()
        self.together.pad(len(self.candidates.rows) * len(self.words.rows))
        if len(self.words.rows):
            self._count(query.user, 1.0)
            for peer in circle.peers:
                self._count(peer.user, PEER_POST)
        ranking.seal()
        for slot in range(len(self.candidates.rows)):
            tag = self.candidates.rows[slot].key
            ranking.offer(tag, math.log(self.preference(tag, circle)) + self.log_likelihood(slot))

    def preference(self, tag: int, circle: Circle) -> float:
        """P(tag | user)."""
        others = self.everyone.counts.share(tag)
        if len(circle.peers):
            similar = 0.0
            for peer in circle.peers:
                similar += self.peers.users.get(peer.user).tags.share(tag)
            others += PEERS_PART * (similar / len(circle.peers) - others)
        own = self.preferred.get(tag).weight if len(self.preferred.rows) else circle.tags.share(tag)
        return smoothed(circle.tags.total * own, circle.tags.total, others, OTHERS_TAGS)

    def log_likelihood(self, slot: int) -> float:
        """Σ ln P(word | tag, user), for a candidate."""
        tag, cell = self.candidates.rows[slot], slot * len(self.words.rows)
        tagged = self.everyone.counts.get(tag.key).count
        logarithm, product = 0.0, 1.0
        for row in self.words.rows:
            word = self.titles.words.get(row.key)
            anywhere = word.posts / self.titles.posts
            by_anyone = smoothed(word.tags.get(tag.key).count, tagged, anywhere, ANY_TAGS_POSTS)
            by_user = smoothed(self.together[cell], tag.weight, by_anyone, EVERYONES_POSTS)
            product *= UNRELATED * anywhere + (1 - UNRELATED) * by_user
            if product < 1e-200:
                logarithm, product = logarithm + math.log(product), 1.0
            cell += 1
        return logarithm + math.log(product)

    def prepare(self, query: Query) -> None:
        self.prior.prepare(query)

    def learn(self, post: TaggedPost) -> None:
        self.prior.learn(post)
        self.peers.learn(post)
        self.everyone.learn(post)
        self.titles.learn(post)
        personomy = self.personomies.at(post.user)
        for word in self.titles.title(post).rows:
            personomy.cues.append(word.key)
        personomy.close(post.tags, self.history)

    def _ask_prior(self, query: Query) -> None:
        """Make the prior model's scores a distribution: for TIM, Yin's P(tag | user) at a time."""
        ranked, highest = self.ranked, -math.inf
        ranked.open(query, PRIOR_TAGS)
        self.prior.predict(query, ranked)
        self.preferred.clear()
        for best in ranked.best:
            highest = max(highest, best.score)
        for best in ranked.best:
            weight = math.exp(best.score - highest) if ranked.has_logarithms else best.score
            self.preferred.add(best.tag, weight)
        total = self.preferred.total()
        for tag in self.preferred.rows:
            tag.weight /= total

    def _choose(self, query: Query, circle: Circle) -> None:
        """Find the title's known words, and the tags that are worth scoring."""
        self.candidates.clear()
        self.words.clear()
        for tag in self.preferred.rows:
            self.candidates.add(tag.key, 0.0)
        self._nominate(circle.tags)
        self._nominate(self.everyone.counts)
        for peer in circle.peers:
            self._nominate(self.peers.users.get(peer.user).tags)
        for row in self.titles.title(query).rows:
            word = self.titles.words.get(row.key)
            if word.posts:
                self.words.add(row.key, 1.0)
                self._nominate(word.tags)

    def _nominate(self, tags: Counts) -> None:
        for place in range(min(len(tags.rows), self.reach)):
            self.candidates.add(tags.rows[place].key, 0.0)

    def _count(self, user: int, weight: float) -> None:
        """Count a user's latest posts by candidate, and by candidate and word."""
        posts = self.personomies.get(user)
        for index in posts.latest(self.history):
            post = posts.bookmarks[index]
            for place in range(post.tag_start, post.tag_stop):
                slot = self.candidates.find(posts.tags[place])
                if slot >= 0:
                    self.candidates.rows[slot].weight += weight
            for cue in range(post.cue_start, post.cue_stop):
                column = self.words.find(posts.cues[cue])
                if column >= 0:
                    for place in range(post.tag_start, post.tag_stop):
                        slot = self.candidates.find(posts.tags[place])
                        if slot >= 0:
                            self.together[slot * len(self.words.rows) + column] += weight


@compiled
def smoothed(count: float, total: float, fallback: float, strength: float) -> float:
    """count / total, mixed with a share that is trusted like `strength` observations."""
    return (count + strength * fallback) / (total + strength)


class YXHD(Recommender):
    """The tags that best explain the title, given the user's habits.

    In the style of Yin, Xue, Hong and Davison, the personalised method that Yin et al. compare
    with. `yxhd:prior=tim` is their "YXHD w. TIM". Its scores are logarithms.

    Parameters
    ----------
    prior
        A built-in model, or its name, whose scores replace the user's counts in P(tag | user).
    neighbours
        How many similar users lend their counts.
    history
        How many of each of these users' latest posts are read for their words.
    reach
        How many of the most frequent tags of each word, of these users and of everyone are scored.

    Examples
    --------
    >>> model = YXHD()
    >>> x = {"user": "u1", "time": 0}
    >>> model.learn_one(x | {"resource": "r1", "text": "Rye bread"}, ["baking"])
    >>> model.learn_one(x | {"resource": "r2", "text": "Type hints"}, ["python"])
    >>> model.predict_one(x | {"resource": "r3", "text": "More hints"})
    ['python', 'baking']
    """

    name = "yxhd"
    scope = "whole"
    reads_text = True

    def __init__(
        self,
        prior: Recommender | str | None = None,
        neighbours: int = 3,
        history: int = 200,
        reach: int = 20,
    ) -> None:
        self.prior = None if prior is None else as_recommender("prior", prior)
        self.neighbours = whole("neighbours", neighbours, 0, 1_000)
        self.history = whole("history", history)
        self.reach = whole("reach", reach)

    def describe(self) -> Kernel:
        return Bayes(
            prior=NoPrior() if self.prior is None else self.prior.describe(),
            peers=Peers(limit=self.neighbours),
            history=self.history,
            reach=self.reach,
        )
