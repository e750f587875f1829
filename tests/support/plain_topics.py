"""The topic models written directly: 3Layers on given topics, and LDA fitted in batch."""

import math
from collections import defaultdict

import numba
import numpy as np

from tests.support.plain import Plain, PlainMix, share

ALPHA = BETA = 0.01


def likeliest(topics):
    least = 0.001 * sum(topics.values())
    ranked = sorted(topics.items(), key=lambda pair: (-pair[1], pair[0]))
    return {topic: weight for topic, weight in ranked[:10] if weight > least}


class PlainLayers(Plain):
    """Kowald's Eq. 1 to 6, over all of the user's posts unless `history` is given."""

    def __init__(self, forgets, d, history):
        self.forgets, self.d, self.history = forgets, d, history
        self.posts, self.last_uses = defaultdict(list), defaultdict(dict)

    def learn_one(self, x, y):
        topics = likeliest(x.get("topics", {}))
        self.posts[x["user"]].append((topics, math.hypot(*topics.values()), y))
        for used in topics if self.forgets == "topics" else y:
            self.last_uses[x["user"]][used] = x["time"]

    def scores(self, x):
        probe, last_uses = likeliest(x.get("topics", {})), self.last_uses[x["user"]]
        probe_length, output = math.hypot(*probe.values()), defaultdict(float)

        def recency(used):
            return math.log1p((max(x["time"] - last_uses[used], 0) + 1) ** -self.d)

        for topics, length, tags in self.posts[x["user"]][-self.history :]:
            activation = 1
            if probe:
                product = sum(weight * probe.get(topic, 0) for topic, weight in topics.items())
                if not product:
                    continue
                activation = (product / (length * probe_length)) ** 3
            if self.forgets == "topics":
                activation *= sum(weight * recency(topic) for topic, weight in topics.items())
            for tag in tags:
                output[tag] += activation
        if self.forgets == "tags":
            return share({tag: value * recency(tag) for tag, value in output.items()})
        return share(output)


class PlainThreeLayers(PlainMix):
    def __init__(self, forgets=None, d=0.5, beta=0.5, history=0):
        super().__init__(PlainLayers(forgets, d, history), beta)


class PlainLDA(Plain):
    """The best 50 of all tags by Eq. 8, from a tags × topics array and a row for each document."""

    def __init__(self, tags, counts, documents):
        self.tags, self.documents = tags, documents
        self.likelihoods = (counts + BETA) / (counts.sum(axis=0) + len(tags) * BETA)

    def scores(self, x):
        rows = [self.documents.get((kind, x[kind])) for kind in ("user", "resource")]
        mixes = [(row + ALPHA) / (row + ALPHA).sum() for row in rows if row is not None]
        if not mixes:
            return {}
        scores = self.likelihoods @ sum(mixes)
        contenders = np.flatnonzero(scores >= np.sort(scores)[-50:][0])
        return {self.tags[index]: scores[index] for index in contenders}


def lda_as_learned(model):
    """A `PlainLDA` on the counts that an online `LDA` has reached."""
    state, names = model.state.to_arrays(), model.vocabulary.state.to_arrays()

    def table(path, kind):
        lengths, item = state[f"kernel.{path}.rows.item.rows.length"], "rows.item.rows.item"
        counts = np.zeros((len(lengths), model.topics), np.int32)
        rows = np.repeat(np.arange(len(lengths)), lengths)
        counts[rows, state[f"kernel.{path}.{item}.key"]] = state[f"kernel.{path}.{item}.count"]
        texts = np.split(names[f"{kind}.text.item"], names[f"{kind}.ends.item"])
        return {bytes(t).decode(): row for t, row in zip(texts, counts, strict=False) if row.any()}

    tags = table("topics.topics_of", "terms")
    documents = {
        (kind, name): row
        for kind in ("user", "resource")
        for name, row in table(f"{kind}s.counts", f"{kind}s").items()
    }
    return PlainLDA(list(tags), np.array(list(tags.values())), documents)


def lda_in_batch(posts, topics, sweeps=200, seed=0):
    """A `PlainLDA` fitted by collapsed Gibbs sampling over all the posts, from a random start."""
    documents, tags = {}, {}
    tokens = [
        (documents.setdefault(document, len(documents)), tags.setdefault(tag, len(tags)))
        for post in posts
        for document in (("user", post.user), ("resource", post.resource))
        for tag in post.tags
    ]
    by_document, by_tag = np.zeros((len(documents), topics)), np.zeros((len(tags), topics))
    _gibbs(np.array(tokens), by_document, by_tag, sweeps, seed)
    return PlainLDA(list(tags), by_tag, dict(zip(documents, by_document, strict=True)))


@numba.njit(error_model="numpy")
def _gibbs(tokens, by_document, by_tag, sweeps, seed):
    np.random.seed(seed)
    vocabulary, topics = by_tag.shape
    sizes, sums, chosen = np.zeros(topics), np.zeros(topics), np.zeros(len(tokens), np.int64)
    for sweep in range(1 + sweeps):
        for token in range(len(tokens)):
            document, tag = by_document[tokens[token, 0]], by_tag[tokens[token, 1]]
            z, total = chosen[token], 0.0
            if sweep:
                document[z], tag[z], sizes[z] = document[z] - 1, tag[z] - 1, sizes[z] - 1
            for z in range(topics):
                weight = (document[z] + ALPHA) * (tag[z] + BETA) / (sizes[z] + vocabulary * BETA)
                total = sums[z] = total + (weight if sweep else 1.0)
            z, target = 0, np.random.random() * total
            while sums[z] < target:
                z += 1
            chosen[token] = z
            document[z], tag[z], sizes[z] = document[z] + 1, tag[z] + 1, sizes[z] + 1
