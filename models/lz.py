"""Short-term interests: the user's recent tags under a kernel of finite width."""

from tagstream.models.base import Recommender
from tagstream.models.native import Struct, Vec
from tagstream.models.parameters import choice, in_days
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.fading import FadingSignal, Profile
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.tables import ByUser, Keyed
from tagstream.models.parts.ties import signed
from tagstream.posts.durations import DAY


class TimedUse(Struct):
    time: float
    before: float  # the sum of the earlier uses' times, each counted from the first use


class RecentUses(Keyed):
    uses: Vec[TimedUse]

    def add(self, time: float, width: float) -> None:
        expired = self.older_than(time, width)
        if 2 * expired > len(self.uses):
            self.uses.drop_first(expired)
            for index in range(len(self.uses)):
                self.uses[index].before = self._sum_before(index)
        before = self._sum_before(len(self.uses))
        use = self.uses.push()
        use.time, use.before = time, before

    def older_than(self, now: float, age: float) -> int:
        """How many uses are at least this old."""
        low, high = 0, len(self.uses)
        while low < high:
            middle = (low + high) // 2
            if now - self.uses[middle].time >= age:
                low = middle + 1
            else:
                high = middle
        return low

    def total_age(self, now: float, first: int) -> float:
        """The sum of the ages of the uses from `first` on."""
        stop = len(self.uses) if now >= self.uses.last.time else self.older_than(now, 0.0)
        times = self._sum_before(stop) - self._sum_before(first)
        return (stop - first) * (now - self.uses[0].time) - times

    def _sum_before(self, index: int) -> float:
        if index == 0:
            return 0.0
        return self.uses[index - 1].before + (self.uses[index - 1].time - self.uses[0].time)


class Recent(FadingSignal):
    """Σ max(0, 1 − age / width) over the user's uses of each tag, or their count if uniform."""

    width: float
    uniform: bool
    users: ByUser[Profile[RecentUses]]

    def tags(self, query: Query) -> Profile[RecentUses]:
        return self.users.get(query.user)

    def strength(self, row: RecentUses, query: Query) -> float:
        first = row.older_than(query.time, self.width)
        count = len(row.uses) - first
        if self.uniform or count == 0:
            return float(count)
        return (count * self.width - row.total_age(query.time, first)) / self.width

    def signature(self, row: RecentUses, query: Query) -> int:
        first = row.older_than(query.time, self.width)
        signature = signed(0, float(len(row.uses) - first))
        if not self.uniform:
            for index in range(first, len(row.uses)):
                signature = signed(signature, row.uses[index].time)
        return signature

    def learn(self, post: TaggedPost) -> None:
        if post.mine:
            profile = self.users.at(post.user)
            for tag in post.tags:
                slot = profile.use(tag)
                profile.rows[slot].add(post.time, self.width)


class Window(Recommender):
    """The user's most used tags of the last days; the short-term model of Yin et al.

    Parameters
    ----------
    days
        The length of the window.
    """

    name = "window"
    scope = "user"

    def __init__(self, days: float | str = 30) -> None:
        self.days = in_days("days", days)

    def describe(self) -> Kernel:
        return Recent(width=self.days * DAY, uniform=True)


class LZ(Recommender):
    """The user's recent tags, weighted by a kernel; Lebanon and Zhao's local likelihood.

    Parameters
    ----------
    h
        The kernel's width in days.
    kernel
        `triangular` or `uniform`.
    """

    name = "lz"
    scope = "user"

    def __init__(self, h: float | str = 5, kernel: str = "triangular") -> None:
        self.h = in_days("h", h)
        self.kernel = choice("kernel", kernel, "triangular", "uniform")

    def describe(self) -> Kernel:
        return Recent(width=self.h * DAY, uniform=self.kernel == "uniform")
