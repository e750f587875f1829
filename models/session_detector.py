"""Whether the next post starts a new session, judged by the gap since the user's last one."""

from collections.abc import Mapping
from typing import Any

from tagstream.models.base import CompiledModel
from tagstream.models.host import Host
from tagstream.models.native import Scratch, Struct, View, entry
from tagstream.models.parameters import number, whole
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.gaps import Gaps, Nearest
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.sessions import KAPPA, PreviousPost
from tagstream.models.parts.tables import ByUser


class Rhythm(Struct):
    previous: PreviousPost
    gaps: Gaps


class Detector(Kernel):
    """Tri-cube-weighted regression of similarity on the k nearest of the user's past gaps."""

    kappa: float
    k: int
    users: ByUser[Rhythm]
    nearest: Scratch[Nearest]

    def expected_similarity(self, query: Query) -> float:
        rhythm = self.users.get(query.user)
        if not rhythm.previous.exists:
            return 0.0
        rhythm.gaps.find_nearest(max(query.time - rhythm.previous.time, 0.0), self.k, self.nearest)
        neighbours = self.nearest.found
        if len(neighbours) == 0:
            return 1.0
        furthest = neighbours.last.distance
        weights = weighted = plain = 0.0
        for gap in neighbours:
            weight = (1 - (gap.distance / furthest) ** 3) ** 3 if furthest else 0.0
            weights += weight
            weighted += weight * gap.similarity
            plain += gap.similarity
        return weighted / weights if weights else plain / len(neighbours)

    def starts_session(self, query: Query) -> bool:
        is_known = self.users.get(query.user).previous.exists
        # The margin keeps a mean of similarities that all equal kappa from rounding to below it.
        return not is_known or self.expected_similarity(query) < self.kappa * (1 - 1e-12)

    def learn(self, post: TaggedPost) -> None:
        if post.mine:
            rhythm = self.users.at(post.user)
            if rhythm.previous.exists:
                rhythm.gaps.add(post.time - rhythm.previous.time, rhythm.previous.similarity(post))
            rhythm.previous.become(post)


class Switch(Kernel):
    """Answers with one kernel while a session goes on, and with another when a new one starts."""

    detector: Detector
    ongoing: Kernel
    fresh: Kernel

    trimmed = ("ongoing", "fresh")

    def predict(self, query: Query, ranking: Ranking) -> None:
        if self.detector.starts_session(query):
            self.fresh.predict(query, ranking)
        else:
            self.ongoing.predict(query, ranking)

    def prepare(self, query: Query) -> None:
        self.ongoing.prepare(query)
        self.fresh.prepare(query)

    def learn(self, post: TaggedPost) -> None:
        self.detector.learn(post)
        self.ongoing.learn(post)
        self.fresh.learn(post)


class SessionDetector(CompiledModel):
    """Predicts whether a post will switch topic, as in Yin et al. `TIM(fallback=...)` uses it.

    Parameters
    ----------
    kappa
        A post less similar than this to the user's previous one starts a session.
    k
        How many of the user's past gaps are consulted.
    """

    scope = "user"

    def __init__(self, kappa: float = KAPPA, k: int = 20) -> None:
        self.kappa = number("kappa", kappa, 0, 1)
        self.k = whole("k", k, 1, 1000)

    def describe(self) -> Kernel:
        return Detector(kappa=self.kappa, k=self.k)

    def predict_one(self, x: Mapping[str, Any]) -> bool:
        """Whether the post `x` is expected to start a session."""
        return bool(self._ask(_judge, x)[0])

    def similarity_one(self, x: Mapping[str, Any]) -> float:
        """The Jaccard similarity that `x` is expected to have to the user's previous post."""
        return float(self._ask(_judge, x)[1])


@entry
def _judge(
    host: Host, user: View, resource: View, time: float, content: View
) -> tuple[bool, float]:
    query = host.open_question(user, resource, time, content)
    detector: Any = host.kernel
    return detector.starts_session(query), detector.expected_similarity(query)
