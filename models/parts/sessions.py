"""Topic switches: a session starts where a post shares few tags with the user's previous one."""

from tagstream.models.native import Int32, Struct, Vec
from tagstream.models.parts.events import TaggedPost

KAPPA = 0.1


class PreviousPost(Struct):
    time: float
    tags: Vec[Int32]

    @property
    def exists(self) -> bool:
        return len(self.tags) > 0

    def similarity(self, post: TaggedPost) -> float:
        """The Jaccard similarity of the two sets of tags."""
        common = 0
        for tag in post.tags:
            common += self.tags.holds(tag)
        return common / (len(self.tags) + len(post.tags) - common)

    def become(self, post: TaggedPost) -> None:
        self.time = post.time
        self.tags.assign(post.tags, 0, len(post.tags))
