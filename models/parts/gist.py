"""A post's topics: those that it came with, or else an LDA's reading of its title and resource."""

from tagstream.models.native import Int32, Scratch, Struct, Vec, view
from tagstream.models.parts.counts import ResourceTags
from tagstream.models.parts.events import Query, TaggedPost, Weighted
from tagstream.models.parts.gibbs import ResourceDocuments, TopicSampler, topics_for
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.names import digest
from tagstream.models.parts.tables import ByResource
from tagstream.models.parts.tally import Tally, keep_best

MOST_TOPICS = 10  # of a post
LEAST_SHARE = 0.001  # of a topic in a post
RESOURCE_TAGS = 20  # the most used are read
TERM_TOPICS = 16  # likewise
REVISITS = 8


class Title(Struct):
    digest: int


class Gist(Kernel):
    """An LDA whose documents are resources, made of their titles' words and their tags.

    In `found`, the keys below `topics.count` are the LDA's. A given topic's is that plus its id.
    """

    topics: TopicSampler
    documents: ResourceDocuments
    titles: ByResource[Title]  # the latest learned, so that a repeated title counts once
    resource: ResourceTags

    found: Scratch[Vec[Weighted]]
    passage: Scratch[Vec[Int32]]
    shares: Scratch[Tally]

    def learn(self, post: TaggedPost) -> None:
        self.resource.learn(post)
        if len(post.topics):
            return
        self.passage.assign(post.tags, 0, len(post.tags))
        title, text = self.titles.at(post.resource), digest(view(post.text, 0, len(post.text)))
        if len(post.words) and title.digest != text:
            title.digest = text
            for word in post.words:
                self.passage.append(word)
        self.documents.extend(post.resource, self.passage, self.topics)

    def of(self, query: Query) -> Vec[Weighted]:
        """The likeliest topics, best first. The list is valid until the next call."""
        if len(query.topics):
            self._keep_likeliest(query.topics, self.topics.count)
        else:
            self._infer(query)
            self._keep_likeliest(self.shares.rows, 0)
        return self.found

    def _keep_likeliest(self, topics: Vec[Weighted], offset: int) -> None:
        least = 0.0
        for topic in topics:
            least += LEAST_SHARE * topic.weight
        self.found.clear()
        for topic in topics:
            if topic.weight > least:
                keep_best(self.found, MOST_TOPICS, topic.key + offset, topic.weight)

    def _infer(self, query: Query) -> None:
        """Share each token of the query's document among topics as its term's tokens are shared.

        Nothing is drawn, so the same question has the same answer. Iterating, as a sampler does,
        would leave a short post with one or two topics, and so with few similar posts.
        """
        self.shares.clear()
        for word in query.words:
            self._share_out(word, 1)
        tags = self.resource.tags(query).rows
        for place in range(min(len(tags), RESOURCE_TAGS)):
            self._share_out(tags[place].key, tags[place].count)
        tokens = self.shares.total()
        for topic in self.shares.rows:
            topic.weight /= tokens

    def _share_out(self, term: int, tokens: int) -> None:
        counts = self.topics.topics_of.get(term)
        for place in range(min(len(counts.rows), TERM_TOPICS)):
            topic = counts.rows[place]
            self.shares.add(topic.key, tokens * topic.count / counts.total)


def gist(topics: int, seed: int) -> Gist:
    return Gist(topics=topics_for(topics, REVISITS, seed, lists_terms=False))
