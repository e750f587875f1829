"""A source's event time, moved: shifted to a date, or repeated without end.

Times only ever move by whole seconds, so gaps stay as they are and ties stay tied. A source
whose times are coarser, such as bare dates, says so with a `time_step` in seconds.
"""

import math
from collections.abc import Iterable, Iterator

from tagstream.posts.batch import Batch
from tagstream.posts.errors import TagstreamError
from tagstream.posts.post import LATEST_TIME
from tagstream.posts.source import Source

LOOP_CAVEAT = (
    "The data was looped: after the first lap the models have seen every post before, "
    "so accuracy is overstated."
)

_KEPT_BYTES = 256 << 20  # a lap up to this size is read only once
_LEAST_BATCH = 1_024  # laps shorter than this are joined


def once(source: Source, skip: int, first_date: float | None) -> Iterator[Batch]:
    """The posts after the first `skip`, shifted so that the very first is at `first_date`."""
    return _skipped(_shifted(source, first_date), skip)


def looped(source: Source, skip: int, first_date: float | None) -> Iterator[Batch]:
    """The same without end. Each lap begins an average gap after the one before it ended."""
    lap = _Lap(source, first_date)
    yield from _skipped(lap.measure(), skip)
    if lap.posts:
        laps_done, skip = divmod(max(skip, lap.posts), lap.posts)
        yield from _skipped(lap.repeat(laps_done), skip)


class _Lap:
    """One pass over the source: its length, its span and, if it is small, its posts."""

    def __init__(self, source: Source, first_date: float | None) -> None:
        self._source, self._first_date = source, first_date
        self.posts = 0
        self._earliest, self._latest = math.inf, -math.inf
        self._kept: list[Batch] = []

    def measure(self) -> Iterator[Batch]:
        size = 0
        for batch in self._read():
            if len(batch):
                self.posts += len(batch)
                self._earliest = min(self._earliest, batch.times.min())
                self._latest = max(self._latest, batch.times.max())
                size += batch.columns.nbytes
                self._kept.append(batch)
                if size > _KEPT_BYTES:
                    self._kept.clear()
            yield batch

    def repeat(self, number: int) -> Iterator[Batch]:
        span = self._latest - self._earliest
        step = _step_of(self._source)
        period = math.ceil((span + max(1.0, span / max(1, self.posts - 1))) / step) * step
        last = int((LATEST_TIME - self._latest) // period)
        together = math.ceil(_LEAST_BATCH / self.posts)
        for first in range(number, last + 1, together):
            laps = range(first, min(first + together, last + 1))
            batches = (_moved(b, lap * period) for lap in laps for b in self._kept or self._read())
            yield from batches if together == 1 else [Batch.concat(list(batches))]
        raise TagstreamError(
            f"after {last + 1:,} laps, the looped posts have reached the year 9999"
        )

    def _read(self) -> Iterator[Batch]:
        return _shifted(self._source, self._first_date)


def _step_of(source: Source) -> int:
    return getattr(source, "time_step", 1)


def _shifted(source: Source, first_date: float | None) -> Iterator[Batch]:
    shift, step = 0 if first_date is None else None, _step_of(source)
    for batch in source.batches():
        if shift is None and first_date is not None and len(batch):
            shift = math.floor((first_date - batch.times[0]) / step) * step
        yield _moved(batch, shift) if shift else batch


def _moved(batch: Batch, seconds: int) -> Batch:
    return batch.replace(time=batch.times + seconds)


def _skipped(batches: Iterable[Batch], skip: int) -> Iterator[Batch]:
    for batch in batches:
        if not skip:
            yield batch
        elif skip < len(batch):
            yield batch[skip:]
        skip = max(0, skip - len(batch))
