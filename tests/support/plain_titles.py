"""The models that read titles, written directly and with no bound on what they read."""

import math
import re
from collections import Counter, defaultdict

from tests.support.plain import Plain, share


def words_of(x):
    return set(re.findall(r"[^\W_]+[+#]*", x.get("text", "").lower()))


def either(pairs):
    """1 − Π(1 − score) for each tag."""
    scores = defaultdict(float)
    for tag, score in pairs:
        scores[tag] += score * (1 - scores[tag])
    return {tag: score for tag, score in scores.items() if score}


class PlainLHKM(Plain):
    def __init__(self, profile=False):
        self.fields = ("resource", "user") if profile else ("resource",)
        self.titles, self.by_word = Counter(), defaultdict(Counter)
        self.by_tag, self.by_field = defaultdict(Counter), defaultdict(Counter)
        self.tries, self.hits = Counter(), Counter()

    def sources(self, x):
        words = [word for word in words_of(x) if self.titles[word]]
        title = either((word, self.by_word[word][word] / self.titles[word]) for word in words)
        by_words = either(
            (tag, count / (self.titles[word] + 1))
            for word in words
            for tag, count in self.by_word[word].items()
        )
        by_tags = either(
            (tag, score * count / self.by_tag[word][word])
            for word, score in title.items()
            for tag, count in self.by_tag[word].items()
            if tag != word
        )
        sources = [title, by_words, by_tags, *(share(self.by_field[f, x[f]]) for f in self.fields)]
        return {number: source for number, source in enumerate(sources) if source}

    def scores(self, x):
        scaled = []
        for number, source in self.sources(x).items():
            scale = (self.hits[number] + 1) / (self.tries[number] + 2) / max(source.values())
            scaled += [(tag, scale * score) for tag, score in source.items()]
        return either(scaled)

    def learn_one(self, x, y):
        for number, source in self.sources(x).items():
            self.tries[number] += 1
            self.hits[number] += min(source, key=lambda tag: (-round(source[tag], 11), tag)) in y
        for word in words_of(x):
            self.titles[word] += 1
            self.by_word[word].update(y)
        for tag in y:
            self.by_tag[tag].update(y)
        for field in self.fields:
            self.by_field[field, x[field]].update(y)


class PlainYXHD(Plain):
    """Scores every known tag, with the exactly nearest users. Scores are not logarithms here."""

    def __init__(self, prior=None, neighbours=3):
        self.prior, self.neighbours = prior, neighbours
        self.posts, self.tags, self.words, self.pairs = 0, Counter(), Counter(), Counter()
        self.user_tags, self.user_pairs = {}, defaultdict(Counter)

    def learn_one(self, x, y):
        pairs = [(word, tag) for word in words_of(x) for tag in y]
        self.posts += 1
        self.tags.update(y)
        self.words.update(words_of(x))
        self.pairs.update(pairs)
        self.user_tags.setdefault(x["user"], Counter()).update(y)
        self.user_pairs[x["user"]].update(pairs)
        if self.prior:
            self.prior.learn_one(x, y)

    def peers(self, user):
        own = self.user_tags.get(user, {})
        products = {
            other: sum(own[tag] * tags[tag] for tag in own.keys() & tags.keys())
            for other, tags in self.user_tags.items()
            if other != user and own
        }
        nearest = sorted(
            (-product / math.hypot(*self.user_tags[other].values()), other)
            for other, product in products.items()
            if product
        )
        return [other for _, other in nearest[: self.neighbours]]

    def scores(self, x):
        user, peers = x["user"], self.peers(x["user"])
        tags = self.user_tags.get(user, Counter())
        prior = self.prior.score_one(x, 30) if self.prior else {}
        if prior and self.prior.name == "tim":
            prior = {tag: math.exp(log - max(prior.values())) for tag, log in prior.items()}
        own = share(prior or tags)
        uses, everyone = tags.total(), share(self.tags)
        similar = [share(self.user_tags[peer]) for peer in peers] or [everyone]
        words = [word for word in words_of(x) if self.words[word]]
        scores = {}
        for tag in self.tags:
            others = 0.8 * everyone[tag] + 0.2 * sum(s.get(tag, 0) for s in similar) / len(similar)
            scores[tag] = (uses * own.get(tag, 0) + 10 * others) / (uses + 10)
            tagged = tags[tag] + 0.1 * sum(self.user_tags[peer][tag] for peer in peers)
            for word in words:
                anywhere = self.words[word] / self.posts
                by_anyone = (self.pairs[word, tag] + 30 * anywhere) / (self.tags[tag] + 30)
                both = self.user_pairs[user][word, tag]
                both += 0.1 * sum(self.user_pairs[peer][word, tag] for peer in peers)
                scores[tag] *= (anywhere + (both + 200 * by_anyone) / (tagged + 200)) / 2
        return scores
