"""The temporal interests model: each tag fades at the pace of its own past lifetimes."""

import inspect
import math
from typing import Any

from tagstream.models.base import Recommender
from tagstream.models.native import Struct
from tagstream.models.parameters import flag, in_days, number, whole
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.session_first import SessionFirst, SessionProfile, SessionTag
from tagstream.models.parts.sessions import KAPPA, PreviousPost
from tagstream.models.parts.tables import ByUser
from tagstream.models.registry import Model, as_recommender, create, is_compiled
from tagstream.models.session_detector import Detector, Switch
from tagstream.posts.durations import DAY

NEGLIGIBLE = 25.0  # uses that weigh under e^-25 of the latest together are lost in rounding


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


class Interest(SessionTag):
    runs: Runs


class UserInterests(SessionProfile[Interest]):
    runs: Runs  # of all the user's tags
    previous: PreviousPost


class TemporalInterests(SessionFirst):
    """ln Σ exp(−age / σ) over the user's uses of each tag, the current session's tags first.

    σ = λ · (the user's mean lifetime of the tag, or of all tags) + (1 − λ) · (everyone's) + ε.
    """

    lambda_: float
    epsilon: float
    kappa: float
    by_tag: bool
    fill: bool
    runs: Runs
    users: ByUser[UserInterests]

    trimmed = ("users",)

    def own_sigma(self, row: Interest) -> float:
        """The part of σ that depends on the tag."""
        return self.lambda_ * row.runs.mean_lifetime if self.by_tag else 0.0

    def shared_sigma(self, user: UserInterests) -> float:
        """The rest of σ."""
        own = 0.0 if self.by_tag else user.runs.mean_lifetime
        return self.lambda_ * own + (1 - self.lambda_) * self.runs.mean_lifetime + self.epsilon

    def log_score(self, row: Interest, now: float, sigma: float, in_session: bool) -> float:
        """The sum is taken relative to the latest use, so that it cannot underflow."""
        uses, latest = row.uses, min(row.uses.latest, now)
        total = uses.latest_count
        for index in range(len(uses.earlier) - 1, (uses.boundary if in_session else 0) - 1, -1):
            burst = uses.earlier[index]
            if latest - burst.time > (NEGLIGIBLE + row.log_uses) * sigma:
                break
            total += burst.count * math.exp(-max(latest - burst.time, 0.0) / sigma)
        return (math.log(total) if total > 1 else 0.0) - (now - latest) / sigma

    def predict(self, query: Query, ranking: Ranking) -> None:
        user = self.users.get(query.user)
        if len(user.tags.rows):
            self.rank_session(user, self.shared_sigma(user), query, ranking)
            if self.fill:
                self.rank_others(user, query, ranking)

    def learn(self, post: TaggedPost) -> None:
        user = self.users.at(post.user)
        previous = user.previous
        if not previous.exists or previous.similarity(post) < self.kappa:
            user.start_session()
        for tag in post.tags:
            continues, gap = previous.tags.holds(tag), post.time - previous.time
            self.runs.note(continues, gap)
            if post.mine:
                user.runs.note(continues, gap)
                user.use(tag, post.time).runs.note(continues, gap)
        previous.become(post)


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
        Any model, or its description, that answers when the session detector expects a new session.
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
        fallback: Model | str | None = None,
        k: int = 20,
    ) -> None:
        self.lambda_ = number("lambda", lambda_, 0, 1)
        self.epsilon = in_days("epsilon", epsilon)
        self.kappa = number("kappa", kappa, 0, 1)
        self.fill = flag("fill", fill)
        self.fallback = None if fallback is None else as_recommender("fallback", fallback)
        self.k = whole("k", k, 1, 1000)
        if self.fallback is not None:
            self.reads_text = self.fallback.reads_text
            self.scope = "whole" if self.fallback.scope == "whole" else "shared"

    def __new__(cls, *args: Any, **named: Any) -> Any:
        """A fallback that is not built in cannot be compiled in, so an adapter holds the two."""
        given = inspect.signature(cls.__init__).bind_partial(None, *args, **named).arguments
        fallback = given.get("fallback")
        fallback = create(fallback) if isinstance(fallback, str) else fallback
        if fallback is None or is_compiled(fallback):
            return super().__new__(cls)
        from tagstream.models.adapters.fallback import WithFallback

        others = {key: value for key, value in given.items() if key not in ("self", "fallback")}
        return WithFallback(cls(**others), fallback)

    __new__.__wrapped__ = __init__  # type: ignore[attr-defined]  # for the class's signature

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
