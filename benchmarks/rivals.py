"""What a user could pick instead of `blend`, as ordinary outside models.

tagstream run posts.jsonl -m benchmarks.rivals.EncoderAlone -m benchmarks.rivals.VowpalWabbit
"""

import re
from urllib.parse import quote

import numpy as np

from tagstream.models.encoding.encoder import load_encoder, text_of

ENCODER = "Xenova/all-MiniLM-L6-v2"
TOP = 10


class EncoderAlone:
    """Online multinomial logistic regression on the vector of the title and body, by Adagrad."""

    def __init__(self, encoder=ENCODER, rate=8.0, cache=True):
        self.encoder, self.rate, self.cache = encoder, rate, cache
        self.rows, self.posts, self.total = {}, 0, 0.0  # rows by tag; the sum of the vectors
        self.weights = np.zeros((1, load_encoder(encoder).dimensions + 1), np.float32)
        self.squares = np.ones(1, np.float32)

    def predict_one(self, x):
        return _best(self.rows, self.weights[: len(self.rows)] @ self._inputs(x))

    def learn_one(self, x, y):
        given, inputs = [self.rows.setdefault(tag, len(self.rows)) for tag in y], self._inputs(x)
        self.posts, self.total = self.posts + 1, self.total + self._vector(x)
        while len(self.weights) < len(self.rows):
            self.weights = np.vstack([self.weights, np.zeros_like(self.weights)])
            self.squares = np.append(self.squares, np.ones_like(self.squares))
        logits = self.weights[: len(self.rows)] @ inputs
        odds = np.exp(logits - logits.max())
        errors = -len(given) * odds / odds.sum()
        errors[given] += 1
        rows = np.flatnonzero(abs(errors) > 1e-3)
        self.squares[rows] += errors[rows] ** 2
        self.weights[rows] += np.outer(self.rate * errors[rows] / self.squares[rows] ** 0.5, inputs)

    def _inputs(self, x):
        """The vector less the mean so far, and a constant for the bias."""
        centred = self._vector(x) - self.total / (self.posts + 10)
        return np.append(centred, np.float32(0.15))

    def _vector(self, x):
        [packed] = load_encoder(self.encoder).vectors([text_of(x)], self.cache)
        vector = np.zeros(self.weights.shape[1] - 1, np.float32)
        vector[: len(packed)] = np.frombuffer(packed, np.int8)
        return vector / (np.linalg.norm(vector) or 1)


class VowpalWabbit:
    """`--oaa` on the words of the title and body, the user, and the link's host or the resource.

    Its number of classes is fixed, so when the tags outgrow it, it is trained anew with more.
    """

    def __init__(self, rate=2.0):
        self.rate, self.rows, self.examples, self.classes = rate, {}, [], 0
        self._grow()

    def predict_one(self, x):
        return _best(self.rows, np.array(self.workspace.predict(_features(x))[: len(self.rows)]))

    def learn_one(self, x, y):
        new = [f"{self.rows.setdefault(tag, len(self.rows)) + 1} {_features(x)}" for tag in y]
        while self.classes < len(self.rows):
            self._grow()
        self.examples += new
        for example in new:
            self.workspace.learn(example)

    def _grow(self):
        from vowpalwabbit import Workspace

        self.classes = max(2 * self.classes, 128)
        bits = min(self.classes.bit_length() + 15, 25)
        options = f"--oaa {self.classes} --scores --loss_function logistic -l {self.rate} -b {bits}"
        self.workspace = Workspace(f"{options} --quiet")
        for example in self.examples:
            self.workspace.learn(example)


def _features(x):
    title, body = (re.findall(r"\w+[+#]*", x.get(key, "").lower()) for key in ("text", "body"))
    in_body = " ".join(f"{word}:0.3" for word in dict.fromkeys(body[:100]))
    place = re.sub(r"^\w+://([^/]*).*", r"\1", x["resource"])
    return f"|t {' '.join(title)} |b {in_body} |u u{quote(x['user'])} |h h{quote(place)}"


def _best(rows, scores):
    tags = list(rows)
    best = np.argpartition(-scores, TOP)[:TOP] if len(scores) > TOP else range(len(scores))
    return {tags[row]: float(scores[row]) for row in best}
