"""Adapted PageRank and FolkRank, by a walk that stays near the query.

w ← d · (w spread along edges) + (1 − d) · p, starting from p, is linear in p. So w is the sum of a
*local* part, from the weight that p puts on the query's user and resource, and a *background*, from
the weight that it lays evenly on each kind of node. The first is walked for each query. The second
is read from running sums: its first round as it is, and the later ones as mostly settled.
"""

from typing import Any, ClassVar

from tagstream.models.base import Recommender
from tagstream.models.native import Scratch, Struct, Vec
from tagstream.models.parameters import number, whole
from tagstream.models.parts.chance import Chance
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.folksonomy import Folksonomy
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tally import Tally

FAVOUR = 0.5  # the part of its kind's preference that moves to the query's user, or resource
UNSETTLED = 1 / 3  # the part of the background's later rounds that still looks like its first


class Wave(Struct):
    """Where the weight is after some rounds."""

    users: Tally
    resources: Tally
    tags: Tally

    def clear(self) -> None:
        self.users.clear()
        self.resources.clear()
        self.tags.clear()


class Walk(Struct):
    """Spreads weight along every link while there is a `grain` for each, and else along a sample.

    Weight shrinks by d a round, so the reads of a walk have a bound, whatever the graph's size.
    """

    d: float
    grain: float
    seed: int
    waves: Scratch[Vec[Wave]]
    chance: Scratch[Chance]
    saved: Scratch[float]  # from nodes with less than a grain, until it makes one

    def start(self) -> Wave:
        """The empty wave of round 0."""
        self.chance.counter, self.saved = self.seed, self.grain / 2
        self.waves.pad(2)
        self.waves[0].clear()
        return self.waves[0]

    def advance(self, graph: Folksonomy, round: int) -> Wave:
        old, new = self.waves[(round - 1) % 2], self.waves[round % 2]
        new.clear()
        self._spread(old.users, graph.users, new.resources, new.tags)
        self._spread(old.resources, graph.resources, new.users, new.tags)
        self._spread(old.tags, graph.tags, new.users, new.resources)
        return new

    def _spread(self, sources: Tally, nodes: Any, firsts: Tally, seconds: Tally) -> None:
        for source in sources.rows:
            weight = source.weight
            if weight < self.grain:
                self.saved += weight
                if self.saved < self.grain:
                    continue
                weight, self.saved = self.grain, self.saved - self.grain
            links = nodes.get(source.key).links.rows
            draws = min(int(weight / self.grain + 0.5), len(links))
            for draw in range(draws):  # one from each of that many equal stretches of the links
                link = links[(draw * len(links) + self.chance.below(len(links))) // draws]
                firsts.add(link.first, self.d * weight / (2 * draws))
                seconds.add(link.second, self.d * weight / (2 * draws))


class PageRank(Kernel):
    """Tags by w, less `discount` times the w of a uniform preference."""

    graph: Folksonomy
    walk: Walk
    rounds: int
    depth: int  # how many of the user's, the resource's and everyone's tags are surely considered
    discount: float
    # What reaches the tags of a unit of preference: on users or resources, in round 1 and in all
    # later ones; and on the tags themselves, in round 0 and in all later ones.
    direct: float
    indirect: float
    kept: float
    returned: float
    local: Scratch[Tally]

    def learn(self, post: TaggedPost) -> None:
        self.graph.learn(post)

    def predict(self, query: Query, ranking: Ranking) -> None:
        graph = self.graph
        user, resource = graph.users.get(query.user), graph.resources.get(query.resource)
        on_user = FAVOUR if user.tags.total else 0.0
        on_resource = FAVOUR if resource.tags.total else 0.0

        self.local.clear()
        self._add_shares(user.tags, on_user * self.direct)
        self._add_shares(resource.tags, on_resource * self.direct)
        self._add_later_rounds(query, on_user, on_resource)
        if self.discount < 1:
            self._add_shares(graph.counts, 0.0)

        tags = 1 - self.discount
        users, resources = tags - on_user, tags - on_resource
        settled = (1 - UNSETTLED) * ((users + resources) * self.indirect + tags * self.returned)
        nearby = self.direct + UNSETTLED * self.indirect
        even = tags * (self.kept + UNSETTLED * self.returned) / max(len(graph.counts.rows), 1)
        for row in self.local.rows:
            shares = users * graph.by_users.of(row.key) + resources * graph.by_resources.of(row.key)
            background = even + nearby * shares + settled * graph.share(row.key)
            ranking.offer(row.key, row.weight + background)

    def _add_shares(self, tags: Counts, weight: float) -> None:
        for slot in range(min(len(tags.rows), self.depth)):
            self.local.add(tags.rows[slot].key, weight * tags.rows[slot].count / tags.total)

    def _add_later_rounds(self, query: Query, on_user: float, on_resource: float) -> None:
        wave = self.walk.start()
        if on_user:
            wave.users.add(query.user, on_user)
        if on_resource:
            wave.resources.add(query.resource, on_resource)
        for round in range(1, self.rounds + 1):
            wave = self.walk.advance(self.graph, round)
            if round > 1:
                stays = 1.0 if round == self.rounds else 1 - self.walk.d
                for row in wave.tags.rows:
                    self.local.add(row.key, stays * row.weight)


class APR(Recommender):
    """Adapted PageRank: the tags on which weight gathers as it spreads through the folksonomy.

    From Hotho et al., "Information Retrieval in Folksonomies: Search and Ranking", with the
    settings of Kowald et al.

    Parameters
    ----------
    d
        The share of the weight that spreads in each round. The rest returns to the preference.
    rounds
        How many times it spreads.
    reads
        About how many assignments a query follows.
    seed
        Chooses those assignments.
    """

    name = "apr"
    scope = "whole"
    _discount: ClassVar[float] = 0.0

    def __init__(self, d: float = 0.7, rounds: int = 10, reads: int = 1_024, seed: int = 0) -> None:
        self.d = number("d", d, 0, 1)
        self.rounds = whole("rounds", rounds, 1, 100)
        self.reads = whole("reads", reads, 64)
        self.seed = whole("seed", seed, 0, 2**63 - 1)

    def describe(self) -> Kernel:
        moving = [self.d**round for round in range(self.rounds)]
        staying = [(1 - self.d) * weight for weight in moving] + [self.d**self.rounds]
        # Each round moves half of the weight on users and resources to tags, and none from tags.
        from_others = [stays * (1 - (-0.5) ** round) / 3 for round, stays in enumerate(staying)]
        from_tags = [stays * (1 + 2 * (-0.5) ** round) / 3 for round, stays in enumerate(staying)]
        return PageRank(
            graph=Folksonomy(capacity=4 * self.reads, chance=Chance(counter=self.seed)),
            walk=Walk(d=self.d, grain=sum(moving) / self.reads, seed=self.seed),
            rounds=self.rounds,
            depth=self.reads // 8,
            discount=self._discount,
            direct=from_others[1],
            indirect=sum(from_others[2:]),
            kept=from_tags[0],
            returned=sum(from_tags[1:]),
        )


class FolkRank(APR):
    """The weight that tags gain in `apr` when the user and the resource are preferred.

    It has the parameters of `apr`.

    Examples
    --------
    >>> model = FolkRank()
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["python"])
    >>> model.learn_one({"user": "u2", "resource": "r2", "time": 1}, ["kafka"])
    >>> model.learn_one({"user": "u3", "resource": "r3", "time": 2}, ["baking"])
    >>> model.predict_one({"user": "u1", "resource": "r2", "time": 3})
    ['kafka', 'python']
    """

    name = "folkrank"
    _discount = 1.0
