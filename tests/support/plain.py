"""Each model's definition written directly, with dicts and lists.

These are the references for the compiled models, and the Plain baseline of the benchmarks.
"""

import math
from collections import Counter, defaultdict

DAY = 86_400


def share(values):
    total = sum(values.values())
    return {tag: value / total for tag, value in values.items()} if total else {}


def weighted_sum(first, first_weight, second, second_weight):
    scores = {tag: first_weight * value for tag, value in first.items()}
    for tag, value in second.items():
        scores[tag] = scores.get(tag, 0) + second_weight * value
    return scores


def jaccard(first, second):
    return len(first & second) / len(first | second)


class Plain:
    """Subclasses give `scores(x)`, a dict by tag."""

    def predict_one(self, x):
        ranked = sorted((-score, tag) for tag, score in self.scores(x).items() if score > 0)
        return [tag for _, tag in ranked[:10]]


class PlainCounts(Plain):
    """Shares of the tags of the posts that agree with the query in `field`, or of all posts."""

    def __init__(self, field=None):
        self.field = field
        self.counts = defaultdict(Counter)

    def learn_one(self, x, y):
        self.counts[x.get(self.field)].update(y)

    def scores(self, x):
        return share(self.counts.get(x.get(self.field), {}))


class PlainMix(Plain):
    def __init__(self, personal, beta=0.5):
        self.personal, self.resource, self.beta = personal, PlainCounts("resource"), beta

    def learn_one(self, x, y):
        self.personal.learn_one(x, y)
        self.resource.learn_one(x, y)

    def scores(self, x):
        personal, resource = self.personal.scores(x), self.resource.scores(x)
        return weighted_sum(personal, self.beta, resource, 1 - self.beta)


class PlainUses(Plain):
    def __init__(self):
        self.uses = {}

    def learn_one(self, x, y):
        for tag in y:
            self.uses.setdefault(x["user"], {}).setdefault(tag, []).append(x["time"])


class PlainLZ(PlainUses):
    def __init__(self, h=5, uniform=False):
        super().__init__()
        self.h, self.uniform = h * DAY, uniform

    def scores(self, x):
        scores = {}
        for tag, times in self.uses.get(x["user"], {}).items():
            ages = [max(x["time"] - time, 0) for time in times if x["time"] - time < self.h]
            scores[tag] = len(ages) if self.uniform else sum(1 - age / self.h for age in ages)
        return scores


class PlainBLL(PlainUses):
    def __init__(self, d=0.5):
        super().__init__()
        self.d = d

    def scores(self, x):
        now, power = x["time"], -self.d
        return share(
            {
                tag: sum([(now - time + 1) ** power if time < now else 1 for time in times])
                for tag, times in self.uses.get(x["user"], {}).items()
            }
        )


class PlainBLLC(PlainMix):
    def __init__(self, d=0.5, beta=0.5):
        super().__init__(PlainBLL(d), beta)


class PlainTIM(PlainUses):
    def __init__(self, lambda_=0.9, epsilon=0.001, kappa=0.1, fill=True, by_tag=True):
        super().__init__()
        self.lambda_, self.epsilon, self.kappa = lambda_, epsilon * DAY, kappa
        self.fill, self.by_tag = fill, by_tag
        self.runs = {}  # user → tag → [first time, last time] of each run
        self.run_count = self.run_time = 0
        self.previous, self.session = {}, {}

    def learn_one(self, x, y):
        super().learn_one(x, y)
        user, time, tags = x["user"], x["time"], set(y)
        previous = self.previous.get(user, set())
        if not previous or jaccard(previous, tags) < self.kappa:
            self.session[user] = {}
        for tag in y:
            self.session[user].setdefault(tag, []).append(time)
            runs = self.runs.setdefault(user, {}).setdefault(tag, [])
            if tag in previous:
                self.run_time += time - runs[-1][1]
                runs[-1][1] = time
            else:
                self.run_count += 1
                runs.append([time, time])
        self.previous[user] = tags

    def tiers(self, x):
        """Log scores of the session's tags, and of the others."""
        user, now = x["user"], x["time"]
        if user not in self.uses:
            return {}, {}
        runs, session = self.runs[user], self.session[user]
        overall = None if self.by_tag else mean_lifetime([r for own in runs.values() for r in own])

        def log_score(tag, times):
            own = mean_lifetime(runs[tag]) if self.by_tag else overall
            everyone = self.run_time / self.run_count
            sigma = self.lambda_ * own + (1 - self.lambda_) * everyone + self.epsilon
            logs = [(time - now) / sigma if time < now else 0 for time in times]
            return logs[-1] + math.log(sum(math.exp(log - logs[-1]) for log in logs))

        others = {
            t: times for t, times in self.uses[user].items() if self.fill and t not in session
        }
        return [{t: log_score(t, times) for t, times in tier.items()} for tier in (session, others)]

    def predict_one(self, x):
        ranked = [sorted((-score, tag) for tag, score in tier.items()) for tier in self.tiers(x)]
        return [tag for tier in ranked for _, tag in tier][:10]


def mean_lifetime(runs):
    return sum(last - first for first, last in runs) / len(runs)


class PlainDetector:
    def __init__(self, k=20):
        self.k, self.previous, self.gaps = k, {}, defaultdict(list)

    def learn_one(self, x, y):
        if x["user"] in self.previous:
            time, tags = self.previous[x["user"]]
            self.gaps[x["user"]].append((x["time"] - time, jaccard(tags, set(y))))
        self.previous[x["user"]] = x["time"], set(y)

    def similarity_one(self, x):
        if x["user"] not in self.previous:
            return 0
        gap = max(x["time"] - self.previous[x["user"]][0], 0)
        latest_first = [(abs(past - gap), j) for past, j in reversed(self.gaps[x["user"]])]
        nearest = sorted(latest_first, key=lambda pair: pair[0])[: self.k]
        if not nearest:
            return 1
        furthest = nearest[-1][0]
        weights = [(1 - (d / furthest) ** 3) ** 3 if furthest else 0 for d, _ in nearest]
        weights = weights if sum(weights) else [1] * len(nearest)
        return sum(w * j for w, (_, j) in zip(weights, nearest, strict=True)) / sum(weights)
