"""GIRP, BLL with associations and collaborative filtering, written with dicts and lists."""

import math
from collections import Counter, defaultdict

from tests.support.plain import Plain, PlainBLL, PlainCounts, share, weighted_sum


class PlainGIRP(Plain):
    def __init__(self):
        self.posts, self.uses = Counter(), defaultdict(dict)

    def learn_one(self, x, y):
        for tag in y:
            self.uses[x["user"]].setdefault(tag, []).append(self.posts[x["user"]])
        self.posts[x["user"]] += 1

    def scores(self, x):
        posts, uses = self.posts[x["user"]], self.uses.get(x["user"], {})
        scores = share({tag: len(numbers) for tag, numbers in uses.items()})
        for tag, numbers in uses.items():
            first, last = math.log(posts + 1 - numbers[0]), math.log(posts + 1 - numbers[-1])
            scores[tag] *= first * last**-first
        return scores


class PlainGIRPTM(Plain):
    def __init__(self):
        self.girp, self.resource = PlainGIRP(), PlainCounts("resource")

    def learn_one(self, x, y):
        self.girp.learn_one(x, y)
        self.resource.learn_one(x, y)

    def scores(self, x):
        return weighted_sum(self.girp.scores(x), 1, self.resource.scores(x), 1)


class PlainBLLAC(Plain):
    def __init__(self, d=0.5, beta=0.5):
        self.bll, self.resource, self.beta = PlainBLL(d), PlainCounts("resource"), beta
        self.together = defaultdict(Counter)

    def learn_one(self, x, y):
        self.bll.learn_one(x, y)
        self.resource.learn_one(x, y)
        for tag in y:
            self.together[tag].update(y)

    def scores(self, x):
        activations, cues, c = self.bll.scores(x), self.resource.scores(x), self.together
        for j, attention in cues.items():
            for t in activations:
                activations[t] += attention * c[j][t] / (c[t][t] + c[j][j] - c[j][t])
        return weighted_sum(share(activations), self.beta, cues, 1 - self.beta)


class PlainCF(Plain):
    def __init__(self, k=20):
        self.k = k
        self.counts, self.squares = defaultdict(Counter), {}
        self.given = defaultdict(dict)  # resource → user → tags

    def learn_one(self, x, y):
        counts = self.counts[x["user"]]
        counts.update(y)
        self.squares[x["user"]] = sum(count * count for count in counts.values())
        self.given[x["resource"]].setdefault(x["user"], set()).update(y)

    def cosine(self, user, other):
        few, many = sorted((self.counts[user], self.counts[other]), key=len)
        product = sum(count * many.get(tag, 0) for tag, count in few.items())
        return math.sqrt(product**2 / (self.squares[user] * self.squares[other]))

    def scores(self, x):
        user, given = x["user"], self.given.get(x["resource"], {})
        if user not in self.counts:
            return {}
        taggers = given.keys() - {user}
        others = taggers or self.counts.keys() - {user}
        scores = Counter()
        for negated, other in sorted((-self.cosine(user, o), o) for o in others)[: self.k]:
            votes = dict.fromkeys(given[other], 1) if taggers else share(self.counts[other])
            for tag, vote in votes.items():
                scores[tag] -= negated * vote
        return scores
