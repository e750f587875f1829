"""What every supplier of posts has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

from tagstream.posts.batch import BATCH_SIZE, Batch, batched
from tagstream.posts.post import Post

SYNTHETIC_USER = "synthetic-"
"""Generated users' names start with this, so that the label survives any file or topic."""


class Source(ABC):
    """A stream of posts: a file, the generator, a replay or a topic.

    Iterating gives single posts; `batches` is the fast way through.
    """

    name: str = "posts"
    """What to call the data in a report."""

    total: int | None = None
    """How many posts there will be, if that is known."""

    rejected: int = 0
    """How many rows or records could not be used so far."""

    synthetic: bool = False
    """Whether the posts were generated. Output must then say so."""

    caveats: tuple[str, ...] = ()
    """Sentences that must accompany any figure from this stream, such as a known leak."""

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """The posts in stream order. A live source yields an empty batch when it idles."""

    def __iter__(self) -> Iterator[Post]:
        for batch in self.batches():
            yield from batch


class Arrivals(Source):
    """Posts in the order given, whatever their times, in batches of `size`."""

    def __init__(self, posts: Sequence[Post], size: int = BATCH_SIZE) -> None:
        self.posts, self.size, self.total = posts, size, len(posts)

    def batches(self) -> Iterator[Batch]:
        return batched(self.posts, self.size)
