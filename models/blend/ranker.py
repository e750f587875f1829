"""The kernel of `blend`: it scores candidates, and trains on them as they stood at the time."""

from tagstream.models.blend.candidates import Candidates
from tagstream.models.blend.examples import Example, Tickets
from tagstream.models.blend.network import UNITS, Network
from tagstream.models.native import Float32, Scratch, Vec
from tagstream.models.parts.chance import Chance
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import ByUser

MOST_PAST = 2_000


class Ranker(Kernel):
    replays: float  # past examples trained on for each new one, in the long run
    most_replays: float
    candidates: Candidates
    network: Network
    leanings: ByUser[Vec[Float32]]  # each user's adjustments to the weights of the hidden units
    tickets: Tickets
    past: Vec[Example]
    chance: Chance
    example: Scratch[Example]
    serial: Scratch[int]  # of the query that `example` describes

    def predict(self, query: Query, ranking: Ranking) -> None:
        example, network = self.example, self.network
        self.candidates.gather(query, example)
        self.serial = query.serial
        if len(example.tags):
            network.forward(example, network.average, self.leanings.get(query.user))
            for slot in range(len(example.tags)):
                ranking.offer(example.tags[slot], network.shares[slot])

    def prepare(self, query: Query) -> None:
        if query.serial != self.serial:
            self.candidates.gather(query, self.example)
        self.tickets.issue(self.example)

    def learn(self, post: TaggedPost) -> None:
        example, network = self.example, self.network
        if len(network.weights) == 0:
            network.start(self.chance)
        self.tickets.redeem(post, example)
        example.reveal(post)
        if example.given:
            leaning = self.leanings.at(post.user)
            leaning.pad(UNITS)
            network.observe(example)
            network.train(example, leaning)
            network.adapt(leaning, self.candidates.user.people.get(post.user).posts)
            self._rehearse(example)
        self.candidates.learn(post)

    def _rehearse(self, new: Example) -> None:
        """Train again on past examples, and on more of them while there have been few."""
        past, chance, nobody = self.past, self.chance, self.leanings.get(-1)
        is_full = len(past) == MOST_PAST
        (past[chance.below(len(past))] if is_full else past.push()).become(new)
        replays = min(self.replays + MOST_PAST / self.network.steps, self.most_replays)
        for _ in range(int(replays + chance.uniform())):
            self.network.train(past[chance.below(len(past))], nobody)
