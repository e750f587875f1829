"""Tags from a post's content: its title's words, what those go with, and the resource's tags."""

from tagstream.models.base import Recommender
from tagstream.models.native import Int32, Scratch, Struct, Vec, compiled
from tagstream.models.parameters import flag, whole
from tagstream.models.parts.cooccurrence import Cooccurrence
from tagstream.models.parts.counts import Counts, ResourceTags, UserTags
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.names import UNKNOWN
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tally import Tally
from tagstream.models.parts.tickets import drop_blanks, ticket_of
from tagstream.models.parts.word_tags import WordTags

TITLE, TITLE_TO_TAG, TAG_TO_TAG, RESOURCE, PROFILE = range(5)
SOURCES = 5


class Suggester(Struct):
    """One way to suggest tags, and how often its first choice has been right."""

    tries: int
    hits: int
    scores: Scratch[Tally]
    choice: Scratch[int]

    @property
    def precision(self) -> float:
        return (self.hits + 1) / (self.tries + 2)


class Content(Kernel):
    """1 − Π(1 − score) over the sources, each scaled so that its best score is its precision."""

    profile: bool
    reach: int
    titles: WordTags
    pairs: Cooccurrence
    resource: ResourceTags
    user: UserTags
    sources: Vec[Suggester]
    tickets: Vec[Int32]  # each source's first choice for each post that has been prepared
    redeemed: int  # how many of those, at the front, are no longer needed

    consulted: Scratch[int]  # the serial of the query that the sources hold scores for
    first: Scratch[Ranking]
    merged: Scratch[Tally]

    def predict(self, query: Query, ranking: Ranking) -> None:
        self._consult(query)
        self.merged.clear()
        for source in self.sources:
            precision, best = source.precision, source.scores.get(source.choice).weight
            for tag in source.scores.rows:
                merge(self.merged, tag.key, precision * tag.weight / best)
        self.merged.rank(ranking)

    def prepare(self, query: Query) -> None:
        self._consult(query)
        for source in self.sources:
            self.tickets.append(source.choice)

    def learn(self, post: TaggedPost) -> None:
        index = ticket_of(post, self.tickets, SOURCES)
        for source in self.sources:
            if index >= self.redeemed:
                source.tries += not self.is_blank(index)
                source.hits += post.tags.holds(self.tickets[index])
                self.make_blank(index)
            index += 1
        self.redeemed = drop_blanks(self, self.tickets, SOURCES, self.redeemed)
        self.titles.learn(post)
        self.pairs.learn(post)
        self.resource.learn(post)
        if self.profile:
            self.user.learn(post)

    def is_blank(self, index: int) -> bool:
        return self.tickets[index] == UNKNOWN

    def make_blank(self, index: int) -> None:
        self.tickets[index] = UNKNOWN

    def _consult(self, query: Query) -> None:
        if self.consulted == query.serial:
            return
        self.consulted = query.serial
        sources = self.sources
        sources.pad(SOURCES)
        for source in sources:
            source.scores.clear()

        for row in self.titles.title(query).rows:
            word = self.titles.words.get(row.key)
            self._spread(sources[TITLE_TO_TAG], word.tags, 0, 1 / (word.posts + 1))
            if word.as_tag:
                as_tag = word.as_tag / word.posts
                merge(sources[TITLE].scores, row.key, as_tag)
                partners = self.pairs.partners(row.key)
                self._spread(sources[TAG_TO_TAG], partners, 1, as_tag / self.pairs.posts(row.key))
        given, own = self.resource.tags(query), self.user.tags(query)
        self._spread(sources[RESOURCE], given, 0, 1 / max(given.total, 1))
        self._spread(sources[PROFILE], own, 0, 1 / max(own.total, 1))

        for source in sources:
            self.first.open(query, 1)
            source.scores.rank(self.first)
            source.choice = self.first.best[0].tag if len(self.first.best) else UNKNOWN

    def _spread(self, source: Suggester, tags: Counts, start: int, per_count: float) -> None:
        for place in range(start, min(len(tags.rows), start + self.reach)):
            merge(source.scores, tags.rows[place].key, tags.rows[place].count * per_count)


@compiled
def merge(scores: Tally, tag: int, score: float) -> None:
    """Add independent evidence: a tag's total is 1 − Π(1 − score)."""
    row = scores.at(tag)
    row.weight += score * (1 - row.weight)


class LHKM(Recommender):
    """The title's words and the tags that go with them, merged with the resource's tags.

    In the style of Lipczak, Hu, Kollet and Milios, the content-only method that Yin et al. compare
    with. `tim:fallback=lhkm` is their "LHKM w. TIM".

    Parameters
    ----------
    profile
        Whether the user's own tags are a source too.
    reach
        How many of the most frequent tags of a word, a tag, a resource or a user are read.

    Examples
    --------
    >>> model = LHKM()
    >>> x = {"user": "u1", "resource": "r1", "time": 0, "text": "Kafka in production"}
    >>> model.learn_one(x, ["kafka", "streaming"])
    >>> model.predict_one({"user": "u2", "resource": "r2", "time": 60, "text": "Why Kafka?"})
    ['kafka', 'streaming']
    """

    name = "lhkm"
    reads_text = True

    def __init__(self, profile: bool = False, reach: int = 50) -> None:
        self.profile = flag("profile", profile)
        self.reach = whole("reach", reach)
        if self.profile:
            self.scope = "whole"  # the profile's precision is learned from every user's tags

    def describe(self) -> Kernel:
        return Content(profile=self.profile, reach=self.reach)
