"""A fixed number of posts from a source, which is repeated if it runs short."""

from collections.abc import Iterable, Iterator

from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.posts.source import Derived, Source
from tagstream.replay import timeline

_READ_AHEAD = 2_000_000  # posts


class Laps(Derived):
    """Exactly `posts` posts, after the first `skip` of the source repeated with time moving on.

    If it can, it reads them beforehand, so that reading makes no post late.
    """

    def __init__(self, source: Source, posts: int, skip: int = 0) -> None:
        if source.total == 0:
            raise InputError(f"{source.name} holds no posts")
        super().__init__(source)
        self._posts = self.total = posts
        self._skip = skip
        self._read: list[Batch] | None = None
        if source.total is not None and min(source.total, skip + posts) <= _READ_AHEAD:
            self._read = list(_first(source.batches(), skip + posts))

    def batches(self) -> Iterator[Batch]:
        lap = self.source if self._read is None else _Read(self._read)
        return _first(timeline.looped(lap, self._skip, None), self._posts)


class _Read(Source):
    def __init__(self, batches: list[Batch]) -> None:
        self._batches = batches

    def batches(self) -> Iterator[Batch]:
        return iter(self._batches)


def _first(batches: Iterable[Batch], posts: int) -> Iterator[Batch]:
    for batch in batches:
        yield batch[:posts]
        if (posts := posts - len(batch)) <= 0:
            return
