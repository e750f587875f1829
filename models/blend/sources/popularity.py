"""What everyone uses, and what they use now."""

from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate
from tagstream.models.blend.sources.measures import faded
from tagstream.models.blend.sources.user import Person
from tagstream.models.native import Float32, Int32, Struct
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import TaggedPost
from tagstream.models.parts.tables import Keyed, Map

PROPOSALS = 12
FAST, SLOW = 100.0, 3000.0  # the posts over which a use fades to 1/e


class Trend(Keyed):
    users: Int32
    last_post: int
    fast: Float32  # as of `last_post`
    slow: Float32


class PopularitySource(Struct):
    posts: int
    counts: Counts
    trends: Map[Trend]

    def propose(self, sheet: Sheet[Candidate]) -> None:
        """This comes last, because it has a share for every tag that was proposed."""
        for slot in range(min(len(self.counts.rows), PROPOSALS)):
            sheet.at(self.counts.rows[slot].key)
        for slot in range(len(sheet.rows)):
            signals = sheet.rows[slot].popularity
            signals.uses = self.counts.get(sheet.tag(slot)).count
            signals.share = signals.uses / self.counts.total

    def describe(self, tag: int, candidate: Candidate) -> None:
        trend, signals = self.trends.get(tag), candidate.popularity
        since = self.posts - trend.last_post
        signals.fast = faded(trend.fast, since / FAST)
        signals.slow = faded(trend.slow, since / SLOW) * max(SLOW / self.posts, 1.0)
        signals.posts_ago = 1 / (since + 1)
        signals.spread = trend.users / (signals.uses + 1)

    def number_of(self, tag: int) -> int:
        """From 1, in the order of first use, or 0. Unlike an id, it tells nothing of the future."""
        return self.trends.find(tag) + 1

    def learn(self, post: TaggedPost, person: Person) -> None:
        """`person` has not learned the post yet."""
        self.posts += 1
        for tag in post.tags:
            self.counts.add(tag)
            trend = self.trends.at(tag)
            since, trend.last_post = self.posts - trend.last_post, self.posts
            trend.fast = faded(trend.fast, since / FAST) + 1
            trend.slow = faded(trend.slow, since / SLOW) + 1
            trend.users += person.tags.get(tag).uses == 0
