"""Small posts, and plain models whose answers are easy to work out by hand."""

import os
import random
from collections import defaultdict
from pathlib import Path

from tagstream.posts.post import Post


def post(user, time, tags, resource=None):
    return Post(user, resource or f"{user}-{time}", float(time), tuple(sorted(tags.split())))


def random_posts(count=600, users=30, seed=0):
    """Users of very unequal activity, some shared resources and some tied times."""
    chance = random.Random(seed)
    return [
        post(
            f"u{int(users * chance.random() ** 2)}",
            chance.randrange(count) * 600,
            " ".join(chance.sample("abcdefgh", chance.randint(1, 3))),
            f"r{chance.randrange(count)}",
        )
        for _ in range(count)
    ]


class Always:
    """Recommends one tag. With `log`, it notes its process and the latest time that it met."""

    def __init__(self, tag="a", log=None):
        self.tag, self.log, self.latest = tag, log, 0

    def learn_one(self, x, y):
        self._meet(x)

    def predict_one(self, x):
        self._meet(x)
        if self.tag == "raise":
            raise KeyError("lost")
        return [self.tag]

    def _meet(self, x):
        if self.log:
            self.latest = max(self.latest, x["time"])
            Path(self.log, f"{self.tag}-{os.getpid()}").write_text(str(self.latest))


class Previous:
    """Recommends the tags of the user's previous post."""

    def __init__(self):
        self.tags = defaultdict(list)

    def learn_one(self, x, y):
        self.tags[x["user"]] = y

    def predict_one(self, x):
        return self.tags[x["user"]]


def rarest_hit(recommended, tags, past):
    """A measure: how often the least used of the right tags had been used."""
    return min((past[tag] for tag in tags if tag in recommended), default=None)
