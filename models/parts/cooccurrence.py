"""Which tags are given together, over all users."""

from tagstream.models.native import Struct, prefetch_blocks
from tagstream.models.parts.counts import Count, Counts
from tagstream.models.parts.events import TaggedPost
from tagstream.models.parts.tables import ByTerm

MOST_PAIRS = 128**2  # counted for one post, so one with up to 128 tags is counted exactly


class Cooccurrence(Struct):
    """c(t, j), the number of posts with both tags. A tag is its own partner: c(t, t) = n(t)."""

    tags: ByTerm[Counts]
    totals: ByTerm[Count]  # n(t) once more, side by side, because it is read for every pair

    def learn(self, post: TaggedPost) -> None:
        """A post with too many pairs counts as several, each with a stretch of its tags."""
        tags = post.tags
        stretch = max(MOST_PAIRS // len(tags), 1)
        for tag in tags:
            prefetch_blocks(self.tags.get(tag))
        for place in range(len(tags)):
            tag, start = tags[place], place - place % stretch
            self.totals.at(tag).count += 1
            partners = self.tags.at(tag)
            partners.add(tag)
            for other in range(start, min(start + stretch, len(tags))):
                if other != place:
                    partners.add(tags[other])

    def partners(self, tag: int) -> Counts:
        """c(tag, ·). `rows[0]` is the tag itself, and the others follow, most frequent first."""
        return self.tags.get(tag)

    def posts(self, tag: int) -> int:
        """n(tag), the number of posts with the tag."""
        return self.totals.get(tag).count
