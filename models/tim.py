"""The temporal interests model: each tag fades at the pace of its own past lifetimes."""

import math

from tagstream.models.base import Recommender
from tagstream.models.native import Float32, Int32, Scratch, Struct, Vec
from tagstream.models.parameters import flag, in_days, number, whole
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.fading import Fading, Profile
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.sessions import KAPPA, PreviousPost
from tagstream.models.parts.tables import ByUser
from tagstream.models.parts.trace import Trace
from tagstream.models.registry import as_builtin
from tagstream.models.session_detector import Detector, Switch
from tagstream.posts.durations import DAY

CLOSENESS = 0.02  # of uses that may be merged, which lowers a score by under 1%
NEGLIGIBLE = 25.0  # uses that weigh under e^-25 of the latest together are lost in rounding
SLACK = 1.1  # ceilings hold until the part of σ that tags share has grown by this factor
SHORT_SESSION = 32  # with up to this many tags, it is faster to look at each than to search


class Runs(Struct):
    """Stretches of consecutive posts with a tag."""

    count: int
    lifetime: float

    def note(self, continues: bool, gap: float) -> None:
        if continues:
            self.lifetime += gap
        else:
            self.count += 1

    @property
    def mean_lifetime(self) -> float:
        return self.lifetime / max(self.count, 1)


class Interest(Fading):
    session: Int32  # the latest that it was used in
    log_uses: Float32
    use_count: Int32
    runs: Runs
    uses: Trace


class Person(Struct):
    tags: Profile[Interest]
    runs: Runs
    previous: PreviousPost
    session: int
    session_slots: Vec[Int32]
    shared_limit: float  # the ceilings in `tags` hold while the shared part of σ stays below this


class Search(Struct):
    """What holds for every tag during one prediction."""

    shared: float
    shared_limit: float
    session: int
    in_session: bool  # whether the session's tags are being ranked, or the others


class TemporalInterests(Kernel):
    """ln Σ exp(−age / σ) over the user's uses of each tag, the current session's tags first."""

    lambda_: float
    epsilon: float
    kappa: float
    by_tag: bool
    fill: bool
    runs: Runs
    users: ByUser[Person]
    search: Scratch[Search]

    def shared_sigma(self, person: Person) -> float:
        """The part of σ that is the same for all of a user's tags."""
        own = 0.0 if self.by_tag else person.runs.mean_lifetime
        return self.lambda_ * own + (1 - self.lambda_) * self.runs.mean_lifetime + self.epsilon

    def own_sigma(self, interest: Interest) -> float:
        return self.lambda_ * interest.runs.mean_lifetime if self.by_tag else 0.0

    def log_score(self, interest: Interest, now: float, sigma: float, first: int) -> float:
        """ln Σ exp(−age / σ), over the latest use and the earlier ones from `first` on."""
        uses = interest.uses
        newest = min(uses.latest, now)
        horizon = (NEGLIGIBLE + interest.log_uses) * sigma
        total = uses.latest_count
        for index in range(len(uses.earlier) - 1, first - 1, -1):
            burst = uses.earlier[index]
            if newest - burst.time > horizon:
                break
            total += burst.count * math.exp(-max(newest - burst.time, 0.0) / sigma)
        return (math.log(total) if total > 1 else 0.0) - (now - newest) / sigma

    def predict(self, query: Query, ranking: Ranking) -> None:
        person, search = self.users.get(query.user), self.search
        if len(person.tags.rows) == 0:
            return
        search.shared = self.shared_sigma(person)
        if not search.shared <= person.shared_limit <= search.shared * SLACK**2:
            person.shared_limit = search.shared * SLACK
            person.tags.reopen()
        search.shared_limit, search.session = person.shared_limit, person.session

        search.in_session = True
        ranking.seal()
        if self.kappa > 0 and len(person.session_slots) <= SHORT_SESSION:
            for slot in person.session_slots:
                self.consider(person.tags.rows[slot], slot, query, ranking)
        else:
            person.tags.search(self, query, ranking)
        if self.fill and self.kappa > 0 and not ranking.is_full:
            search.in_session = False
            ranking.seal()
            person.tags.search(self, query, ranking)

    def consider(self, interest: Interest, slot: int, query: Query, ranking: Ranking) -> float:
        search, own = self.search, self.own_sigma(interest)
        age = max(query.time - interest.uses.latest, 0.0)
        in_session = interest.session == search.session
        if in_session == search.in_session:
            sigma = own + search.shared
            if interest.log_uses - age / sigma >= ranking.floor:
                first = interest.uses.boundary if in_session else 0
                score = self.log_score(interest, query.time, sigma, first)
                if score >= ranking.floor:
                    ranking.insert(interest.key, score, slot)
        return interest.log_uses - age / (own + search.shared_limit)

    def learn(self, post: TaggedPost) -> None:
        person = self.users.at(post.user)
        previous = person.previous
        if not previous.exists or previous.similarity(post) < self.kappa:
            person.session += 1
            person.session_slots.clear()
        for tag in post.tags:
            continues, gap = previous.tags.holds(tag), post.time - previous.time
            self.runs.note(continues, gap)
            if post.mine:
                person.runs.note(continues, gap)
                self._use(person, tag, post.time).runs.note(continues, gap)
        previous.become(post)

    def _use(self, person: Person, tag: int, time: float) -> Interest:
        slot = person.tags.use(tag)
        interest = person.tags.rows[slot]
        if interest.session != person.session:
            interest.session = person.session
            interest.uses.split(CLOSENESS)
            person.session_slots.append(slot)
        interest.uses.add(time, 1.0, CLOSENESS)
        interest.use_count += 1
        interest.log_uses = math.log(interest.use_count) * (1 + 1e-6)  # an upper bound in 32 bits
        return interest


class TIM(Recommender):
    """The user's tags, each fading at its own pace, with the current session's first.

    The user-tag TIM of Yin et al., "Temporal Dynamics of User Interests in Tagging Systems". Its
    scores are logarithms, and start over after the session's tags.

    Parameters
    ----------
    lambda_
        The weight of the personal lifetime in σ, against everyone's mean.
    epsilon
        Added to σ, in days.
    kappa
        A post less similar than this to the previous one starts a session. 0 turns sessions off.
    fill
        Whether tags from outside the session follow its own. The paper leaves them out.
    fallback
        A built-in model, or its name, that answers when the session detector expects a new session.
    k
        How many past gaps the session detector consults.

    Examples
    --------
    >>> model = TIM()
    >>> model.learn_one({"user": "u1", "resource": "r1", "time": 0}, ["python"])
    >>> model.learn_one({"user": "u1", "resource": "r2", "time": 60}, ["python"])
    >>> model.learn_one({"user": "u1", "resource": "r3", "time": 120}, ["baking"])
    >>> model.predict_one({"user": "u1", "resource": "r4", "time": 180})
    ['baking', 'python']
    """

    name = "tim"
    by_tag = True

    def __init__(
        self,
        lambda_: float = 0.9,
        epsilon: float | str = 0.001,
        kappa: float = KAPPA,
        fill: bool = True,
        fallback: Recommender | str | None = None,
        k: int = 20,
    ) -> None:
        self.lambda_ = number("lambda", lambda_, 0, 1)
        self.epsilon = in_days("epsilon", epsilon)
        self.kappa = number("kappa", kappa, 0, 1)
        self.fill = flag("fill", fill)
        self.fallback = None if fallback is None else as_builtin("fallback", fallback)
        self.k = whole("k", k, 1, 1000)
        if self.fallback is not None:
            self.reads_text = self.fallback.reads_text
            self.scope = "whole" if self.fallback.scope == "whole" else "shared"

    def describe(self) -> Kernel:
        interests = TemporalInterests(
            lambda_=self.lambda_,
            epsilon=self.epsilon * DAY,
            kappa=self.kappa,
            by_tag=self.by_tag,
            fill=self.fill,
        )
        if self.fallback is None:
            return interests
        detector = Detector(kappa=self.kappa, k=self.k)
        return Switch(detector=detector, ongoing=interests, fresh=self.fallback.describe())


class TIMUser(TIM):
    """`tim` with one lifetime for all of a user's tags; the personalised TIM of Yin et al."""

    name = "tim_user"
    by_tag = False
