"""A post's topics: those that it came with, or else an LDA's reading of its title and resource."""

from tagstream.models.native import Int32, Scratch, Struct, Vec, compiled
from tagstream.models.parts.counts import ResourceTags
from tagstream.models.parts.events import Query, TaggedPost, Weighted
from tagstream.models.parts.gibbs import ALPHA, ResourceDocuments, Topics, topics_for
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.names import digest
from tagstream.models.parts.tables import ByResource
from tagstream.models.parts.tally import Tally

MOST_TOPICS = 10  # of a post
LEAST_SHARE = 0.001  # of a topic in a post
RESOURCE_TAGS = 20  # the most used are read
CANDIDATES = 16  # topics that a term proposes, and that a post's terms are then shared among
REVISITS = 2


class Title(Struct):
    digest: int


class Gist(Kernel):
    """An LDA whose documents are resources, made of their titles' words and their tags.

    In `found`, the keys below `topics.count` are the LDA's. A given topic's is that plus its id.
    """

    topics: Topics
    rounds: int
    documents: ResourceDocuments
    titles: ByResource[Title]  # the latest learned, so that a repeated title counts once
    resource: ResourceTags

    found: Scratch[Vec[Weighted]]
    passage: Scratch[Vec[Int32]]
    terms: Scratch[Tally]
    proposed: Scratch[Tally]
    candidates: Scratch[Vec[Weighted]]
    likelihoods: Scratch[Vec[float]]  # a row of candidates for each term
    shares: Scratch[Vec[float]]  # likewise

    def learn(self, post: TaggedPost) -> None:
        if len(post.topics):
            return
        self.resource.learn(post)
        self.passage.assign(post.tags, 0, len(post.tags))
        title, text = self.titles.at(post.resource), digest(post.text.address(0), len(post.text))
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
            self._read(query)
            self._propose()
            self._infer()
            self._keep_likeliest(self.candidates, 0)
        return self.found

    def _keep_likeliest(self, topics: Vec[Weighted], offset: int) -> None:
        least = 0.0
        for topic in topics:
            least += LEAST_SHARE * topic.weight
        self.found.clear()
        for topic in topics:
            if topic.weight > least:
                _keep_best(self.found, MOST_TOPICS, topic.key + offset, topic.weight)

    def _read(self, query: Query) -> None:
        """Count the terms of the query's document that the LDA knows."""
        self.terms.clear()
        for word in query.words:
            if self.topics.topics_of.get(word).total:
                self.terms.add(word, 1.0)
        tags = self.resource.tags(query).rows
        for place in range(min(len(tags), RESOURCE_TAGS)):
            self.terms.add(tags[place].key, float(tags[place].count))

    def _propose(self) -> None:
        """Choose the topics that most of the terms' tokens have had."""
        self.proposed.clear()
        for term in self.terms.rows:
            counts = self.topics.topics_of.get(term.key)
            for place in range(min(len(counts.rows), CANDIDATES)):
                row = counts.rows[place]
                self.proposed.add(row.key, term.weight * row.count / counts.total)
        self.candidates.clear()
        for topic in self.proposed.rows:
            if topic.weight > 0:
                _keep_best(self.candidates, CANDIDATES, topic.key, topic.weight)

    def _infer(self) -> None:
        """Give each candidate its share of the tokens, by Gibbs sampling's update on averages.

        A token goes to a topic in proportion to P(term | topic) · (the topic's other tokens + α).
        Nothing is drawn, so the same question has the same answer (this is known as CVB0).
        """
        candidates, likelihoods, shares = self.candidates, self.likelihoods, self.shares
        likelihoods.clear()
        tokens = 0.0
        for term in self.terms.rows:
            tokens += term.weight
            for topic in candidates:
                likelihoods.append(self.topics.likelihood(term.key, topic.key))
        shares.clear()
        shares.pad(len(likelihoods))
        for topic in candidates:
            topic.weight = 0.0
        for number in range(1 + self.rounds):
            first = 0
            for term in self.terms.rows:
                self._share_out(term.weight, first, number > 0)
                first += len(candidates)
        for topic in candidates:
            topic.weight /= tokens

    def _share_out(self, tokens: float, first: int, in_context: bool) -> None:
        """Share one term's tokens, whose row starts at `first`, among the candidates again."""
        total, cell = 0.0, first
        for topic in self.candidates:
            others = topic.weight - self.shares[cell] if in_context else 0.0
            topic.weight -= tokens * self.shares[cell]
            self.shares[cell] = self.likelihoods[cell] * (others + ALPHA)
            total += self.shares[cell]
            cell += 1
        scale, cell = 1 / total, first
        for topic in self.candidates:
            self.shares[cell] *= scale
            topic.weight += tokens * self.shares[cell]
            cell += 1


@compiled
def _keep_best(best: Vec[Weighted], limit: int, key: int, weight: float) -> None:
    """Put a row in its place in a list of falling weights. Of equals, the earlier is first."""
    place = len(best)
    while place and best[place - 1].weight < weight:
        place -= 1
    if place < limit:
        row = best.insert(place)
        row.key, row.weight = key, weight
        best.truncate(limit)


def gist(topics: int, seed: int) -> Gist:
    return Gist(topics=topics_for(topics, REVISITS, seed, lists_terms=False), rounds=2)
