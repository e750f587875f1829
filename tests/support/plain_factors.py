"""PITF and FM trained in batch: shuffled passes over all posts until the loss stops falling."""

import numpy as np
from numba import njit

RATE, REGULARISATION = np.float32(0.05), np.float32(5e-5)


class BatchFactors:
    """Trains when it is first asked after any learning, and scores every tag."""

    def __init__(self, pairwise, factors=64, negatives=10, patience=10, seed=0):
        self.pairwise, self.factors, self.negatives = pairwise, factors, negatives
        self.patience, self.seed = patience, seed
        self.users, self.resources, self.tags = {}, {}, {}
        self.assignments, self.losses = [], []

    def learn_one(self, x, y):
        user = self.users.setdefault(x["user"], len(self.users))
        resource = self.resources.setdefault(x["resource"], len(self.resources))
        span = len(self.assignments), len(self.assignments) + len(y)
        for tag in y:
            number = self.tags.setdefault(tag, len(self.tags))
            self.assignments.append((user, resource, number, *span))
        self.losses = []

    def train(self):
        """Stop once `patience` passes have lowered the loss by under 5%."""
        random, assignments = np.random.default_rng(self.seed), np.array(self.assignments)
        self.user, self.resource, self.tag_u, self.tag_r = (
            random.normal(0, 0.01, (len(names), self.factors)).astype(np.float32)
            for names in (self.users, self.resources, self.tags, self.tags)
        )
        self.tag_r = self.tag_r if self.pairwise else self.tag_u
        self.bias = np.zeros(len(self.tags), np.float32)
        weights = self.user, self.resource, self.tag_u, self.tag_r, self.bias
        losses = self.losses
        while len(losses) <= self.patience or losses[-1] < 0.95 * losses[-1 - self.patience]:
            order = random.permutation(len(assignments))
            wrong = random.integers(len(self.tags), size=(len(order), self.negatives))
            losses.append(one_pass(assignments, order, wrong, *weights, self.pairwise))

    def predict_one(self, x):
        if not self.losses:
            self.train()
        scores = self.bias.copy()
        if x["user"] in self.users:
            scores += self.tag_u @ self.user[self.users[x["user"]]]
        if x["resource"] in self.resources:
            scores += self.tag_r @ self.resource[self.resources[x["resource"]]]
        names = list(self.tags)
        return [names[number] for number in np.argsort(-scores)[:10]] if scores.any() else []


@njit(cache=True, fastmath=True, boundscheck=False)
def one_pass(assignments, order, wrong_tags, users, resources, tag_u, tag_r, bias, pairwise):
    loss = 0.0
    for index in order:
        u, r, right, start, stop = assignments[index]
        user, resource = users[u], resources[r]
        for wrong in wrong_tags[index]:
            is_right = False
            for sibling in range(start, stop):
                is_right |= assignments[sibling, 2] == wrong
            if is_right:
                continue
            margin = bias[right] - bias[wrong]
            for f in range(len(user)):
                margin += user[f] * (tag_u[right, f] - tag_u[wrong, f])
                margin += resource[f] * (tag_r[right, f] - tag_r[wrong, f])
            loss += np.log1p(np.exp(-margin))
            slope = np.float32(1 / (1 + np.exp(margin)))
            if pairwise:
                climb(user, tag_u[right], tag_u[wrong], slope)
                climb(resource, tag_r[right], tag_r[wrong], slope)
            else:
                climb_both(user, resource, tag_u[right], tag_u[wrong], slope)
                bias[right] += RATE * (slope - REGULARISATION * bias[right])
                bias[wrong] -= RATE * (slope + REGULARISATION * bias[wrong])
    return loss / wrong_tags.size


@njit(fastmath=True, boundscheck=False)
def climb(owner, right, wrong, slope):
    for f in range(len(owner)):
        own, gap = owner[f], right[f] - wrong[f]
        owner[f] += RATE * (slope * gap - REGULARISATION * own)
        right[f] += RATE * (slope * own - REGULARISATION * right[f])
        wrong[f] -= RATE * (slope * own + REGULARISATION * wrong[f])


@njit(fastmath=True, boundscheck=False)
def climb_both(user, resource, right, wrong, slope):
    for f in range(len(user)):
        context, gap = user[f] + resource[f], right[f] - wrong[f]
        user[f] += RATE * (slope * gap - REGULARISATION * user[f])
        resource[f] += RATE * (slope * gap - REGULARISATION * resource[f])
        right[f] += RATE * (slope * context - REGULARISATION * right[f])
        wrong[f] -= RATE * (slope * context + REGULARISATION * wrong[f])
