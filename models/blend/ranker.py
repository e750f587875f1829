"""The kernel of `blend`: it scores candidates, and trains on them as they stood at the time."""

from tagstream.models.blend.candidates import Candidates
from tagstream.models.blend.examples import Example, Tickets
from tagstream.models.blend.network import UNITS, Network
from tagstream.models.blend.pairs import Pairs
from tagstream.models.blend.upgrading import upgraded
from tagstream.models.native import Float32, Scratch, Vec
from tagstream.models.parts.chance import Chance
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import ByUser

EARLY = 2_000  # steps; until about then, more past examples are trained on


class Ranker(Kernel):
    replays: float  # past examples trained on for each new one, in the long run
    most_replays: float
    most_past: int  # examples that are kept for that
    candidates: Candidates
    network: Network
    pairs: Pairs
    leanings: ByUser[Vec[Float32]]  # each user's adjustments to the weights of the hidden units
    tickets: Tickets
    past: Vec[Example]
    chance: Chance
    example: Scratch[Example]
    serial: Scratch[int]  # of the query that `example` describes

    trimmed = ("candidates",)

    upgraded = staticmethod(upgraded)

    def predict(self, query: Query, ranking: Ranking) -> None:
        example, network = self.example, self.network
        self.candidates.gather(query, example)
        self.serial = query.serial
        if len(example.tags) and len(network.weights):  # an adviser may come before any learning
            network.forward(example, network.average, self.leanings.get(query.user))
            person = self.candidates.user.people.get(query.user).number
            self.pairs.correct(example, self.candidates, person, network.shares)
            new_tags = self.candidates.new_tags.texts
            known = len(example.tags) - len(new_tags.ends)
            for slot in range(len(example.tags)):
                if slot >= known:
                    ranking.offer_new(new_tags.get(slot - known), network.shares[slot], slot)
                elif network.shares[slot] >= ranking.floor:
                    ranking.insert(example.tags[slot], network.shares[slot], slot)

    def prepare(self, query: Query) -> None:
        if query.serial != self.serial:
            self.candidates.gather(query, self.example)
        self.tickets.issue(self.example)
        self.candidates.meaning.prepare(query)

    def learn(self, post: TaggedPost) -> None:
        example, network = self.example, self.network
        if len(network.weights) == 0:
            network.start(self.chance)
        self.tickets.redeem(post, example)
        example.reveal(post)
        self.candidates.learn(post, example.tags)
        if example.given:
            leaning = self.leanings.at(post.user)
            leaning.pad(UNITS)
            network.observe(example)
            network.train(example, leaning)
            person = self.candidates.user.people.get(post.user)
            network.adapt(leaning, person.posts - 1)
            self.pairs.learn(example, self.candidates, person.number, network.shares)
            self._rehearse(example)

    def _rehearse(self, new: Example) -> None:
        """Train again on past examples, and on more of them while there have been few."""
        past, chance, nobody = self.past, self.chance, self.leanings.get(-1)
        is_full = len(past) == self.most_past
        (past[chance.below(len(past))] if is_full else past.push()).become(new)
        replays = min(self.replays + EARLY / self.network.steps, self.most_replays)
        for _ in range(int(replays + chance.uniform())):
            self.network.train(past[chance.below(len(past))], nobody)
