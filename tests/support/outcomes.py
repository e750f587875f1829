"""Comparing runs that must agree, and a model of a user's own that can be saved."""

import json
from collections import Counter
from pathlib import Path

from tagstream.stream import Observer


def figures(result, *ignored):
    """What `--json` prints, without timings, the spec and the `ignored` keys."""

    def cleaned(value):
        if not isinstance(value, dict):
            return value
        return {k: cleaned(v) for k, v in value.items() if k not in ("seconds", "spec", *ignored)}

    return cleaned(result if isinstance(result, dict) else json.loads(json.dumps(result.to_dict())))


class StopAfter(Observer):
    """Stops the run as Ctrl-C does, or with `crash` as a dying process does: saving nothing."""

    def __init__(self, posts, crash=False):
        self.posts, self.crash = posts, crash

    def start(self, evaluation):
        self.evaluation = evaluation

    def observe(self, step):
        if self.evaluation.posts >= self.posts:
            if self.crash:
                raise SystemExit
            self.evaluation.stop()


class Favourites:
    """Everyone's most used tags. It learns twice as much from a post with a text or topics."""

    def __init__(self):
        self.counts = Counter()

    def learn_one(self, x, y):
        self.counts.update(y * (1 + ("text" in x) + ("topics" in x)))

    def predict_one(self, x):
        return dict(self.counts)

    def save(self, path):
        Path(path).write_text(json.dumps(self.counts))

    def load(self, path):
        self.counts = Counter(json.loads(Path(path).read_text()))
