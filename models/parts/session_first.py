"""Ranking a user's tags by a sum of exponential decays, those of the current session first.

No use weighs more than the latest, so ln(uses) − age / σ is a ceiling on a tag's score. The part of
σ that tags share may grow with any post, so ceilings are worked out for a somewhat larger one.
"""

import math
from typing import Any, Generic, TypeVar

from tagstream.models.native import Float32, Int32, Scratch, Struct, Vec
from tagstream.models.parts.events import Query
from tagstream.models.parts.fading import Profile
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.tables import Keyed
from tagstream.models.parts.ties import signed
from tagstream.models.parts.trace import Trace

CLOSENESS = 0.02  # of uses that may be merged, which lowers a score by under 1%
SLACK = 1.1  # ceilings hold until the shared part of σ has grown by this factor
SHORT_SESSION = 32  # with up to this many tags, it is faster to look at each than to search


class SessionTag(Keyed):
    """A user's uses of a tag. Those from `uses.boundary` on were in its latest session."""

    session: Int32
    log_uses: Float32
    use_count: Int32
    uses: Trace

    def add_use(self, time: float) -> None:
        self.uses.add(time, 1.0, CLOSENESS)
        self.use_count += 1
        self.log_uses = math.log(self.use_count) * (1 + 1e-6)  # an upper bound in 32 bits


Row = TypeVar("Row", bound=SessionTag)


class SessionProfile(Struct, Generic[Row]):
    """A user's tags, and which of them are in the current session."""

    tags: Profile[Row]
    session: int
    session_slots: Vec[Int32]
    shared_limit: Scratch[float]  # the ceilings hold while the shared part of σ is below this

    def start_session(self) -> None:
        self.session += 1
        self.session_slots.clear()

    def use(self, tag: int, time: float) -> Row:
        slot = self.tags.use(tag)
        row = self.tags.rows[slot]
        if row.session != self.session:
            row.session = self.session
            row.uses.split(CLOSENESS)
            self.session_slots.append(slot)
        row.add_use(time)
        return row

    def keep_only(self, keys: Any, terms: Any) -> None:
        self.tags.keep_only(keys, terms)
        self.session_slots.clear()
        for slot in range(len(self.tags.rows)):
            if self.tags.rows[slot].session == self.session:
                self.session_slots.append(slot)


class SessionSearch(Struct):
    """What holds for every tag during one prediction."""

    shared: float
    shared_limit: float
    session: int
    in_session: bool  # whether the session's tags are being ranked, or the others


class SessionFirst(Kernel):
    """Finds the best tags by `log_score`, where σ = `own_sigma` + a part that they all share."""

    search: Scratch[SessionSearch]

    def own_sigma(self, row: Any) -> float:
        raise NotImplementedError

    def log_score(self, row: Any, now: float, sigma: float, in_session: bool) -> float:
        raise NotImplementedError

    def rank_session(self, user: Any, shared: float, query: Query, ranking: Ranking) -> None:
        search = self.search
        if not shared <= user.shared_limit <= shared * SLACK**2:
            user.shared_limit = shared * SLACK
            user.tags.drop_ceilings()
        search.shared, search.shared_limit = shared, user.shared_limit
        search.session, search.in_session = user.session, True
        ranking.seal()
        if len(user.session_slots) <= SHORT_SESSION:
            for slot in user.session_slots:
                self.consider(user.tags.rows[slot], slot, query, ranking)
        else:
            user.tags.search(self, query, ranking)

    def rank_others(self, user: Any, query: Query, ranking: Ranking) -> None:
        """Fill the places that `rank_session` has left."""
        if not ranking.is_full and len(user.session_slots) < len(user.tags.rows):
            self.search.in_session = False
            ranking.seal()
            user.tags.search(self, query, ranking)

    def consider(self, row: Any, slot: int, query: Query, ranking: Ranking) -> float:
        search, own = self.search, self.own_sigma(row)
        age = max(query.time - row.uses.latest, 0.0)
        if (row.session == search.session) == search.in_session:
            sigma = own + search.shared
            if row.log_uses - age / sigma >= ranking.floor:
                score = self.log_score(row, query.time, sigma, search.in_session)
                if score >= ranking.floor:
                    ranking.insert(row.key, score, slot)
        return float(row.log_uses - age / (own + search.shared_limit))

    def signature(self, row: Any, query: Query) -> int:
        first = row.uses.boundary if row.session == self.search.session else -1
        return signed(signed(row.uses.signature(), self.own_sigma(row)), float(first))
