"""The compiled half of a recommender."""

from typing import Any

from tagstream.models.native import Struct
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.ranking import Ranking


class Kernel(Struct):
    """A model's state, and how it answers and learns.

    Every post that will be learned is first `prepare`d, and if it is scored too, `predict` comes
    just before. Other posts may be prepared and learned between its `prepare` and its `learn`, and
    may overtake it: `post.waited` says how many were prepared since.
    """

    def predict(self, query: Query, ranking: Ranking) -> None:
        """Offer tags to `ranking`. This must change no later answer."""
        raise NotImplementedError

    def prepare(self, query: Query) -> None:
        """Keep a ticket of what is known now, for a model that trains on that in `learn`."""

    def learn(self, post: TaggedPost) -> None:
        raise NotImplementedError


class Signal(Kernel):
    """A kernel that gives each tag in a map a strength, and so can be mixed with another."""

    def tags(self, query: Query) -> Any:
        """The `Map` of the tags that may have a strength for this query."""
        raise NotImplementedError

    def strength(self, row: Any, query: Query) -> float:
        """The strength of a row of that map. An empty row has none."""
        raise NotImplementedError

    def rank(self, query: Query, ranking: Ranking) -> None:
        """Offer the strongest tags, at their strengths."""
        for row in self.tags(query).rows:
            ranking.offer(row.key, self.strength(row, query))

    def total(self, query: Query) -> float:
        """What strengths are divided by to become scores."""
        return 1.0

    def strength_of(self, tag: int, query: Query) -> float:
        return self.strength(self.tags(query).get(tag), query)

    def predict(self, query: Query, ranking: Ranking) -> None:
        self.rank(query, ranking)
        if len(ranking.best):
            ranking.scale(1 / self.total(query))
