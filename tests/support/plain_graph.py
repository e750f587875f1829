"""Adapted PageRank and FolkRank over the whole graph, by SciPy's sparse power iteration."""

import numpy as np
from scipy import sparse

from tests.support.plain import Plain

KINDS = ("user", "resource", "tag")


class BatchPageRank(Plain):
    """Builds its matrix, and the weights under a uniform preference, once after any learning."""

    def __init__(self, differential, d=0.7, rounds=10):
        self.differential, self.d, self.rounds = differential, d, rounds
        self.nodes, self.assignments, self.matrix = {}, [], None

    def learn_one(self, x, y):
        for tag in y:
            names = zip(KINDS, (x["user"], x["resource"], tag), strict=True)
            self.assignments.append([self.nodes.setdefault(n, len(self.nodes)) for n in names])
        self.matrix = None

    def build(self):
        ends = np.array(self.assignments)
        pairs = ends.ravel(), np.roll(ends, 1, axis=1).ravel()
        edges = sparse.csr_array((np.ones(ends.size), pairs), shape=[len(self.nodes)] * 2)
        edges += edges.T
        self.matrix = (edges / edges.sum(axis=0)).tocsr()
        self.kinds = np.array([KINDS.index(kind) for kind, _ in self.nodes])
        self.tags = [name for kind, name in self.nodes if kind == "tag"]
        self.sizes = np.bincount(self.kinds)
        self.even = 1 / self.sizes[self.kinds]
        self.uniform = self.weights([])

    def weights(self, preferred):
        preference = self.even.copy()
        for node in preferred:
            preference[node] += 1
            preference[self.kinds == self.kinds[node]] /= 2
        weights = preference
        for _ in range(self.rounds):
            weights = self.d * (self.matrix @ weights) + (1 - self.d) * preference
        return weights[self.kinds == KINDS.index("tag")]

    def tag_weights(self, x):
        if self.matrix is None:
            self.build()
        names = [(kind, x[kind]) for kind in ("user", "resource")]
        weights = self.weights([self.nodes[name] for name in names if name in self.nodes])
        return weights - self.uniform if self.differential else weights

    def scores(self, x):
        if not self.nodes:
            return {}
        weights = self.tag_weights(x)
        return dict(zip(self.tags, weights.tolist(), strict=True))

    def predict_one(self, x):
        if not self.nodes:
            return []
        weights = self.tag_weights(x).round(14)
        floor = max(np.sort(weights)[-10:][0], 1e-14)
        best = sorted((-weights[i], self.tags[i]) for i in np.flatnonzero(weights >= floor))
        return [tag for _, tag in best[:10]]
