"""Cutting a dataset into an earlier period and a later one."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from tagstream.posts.batch import Batch
from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source


@dataclass(frozen=True)
class Cut:
    """Where the periods meet. Posts that share a timestamp are on one side."""

    earlier_posts: int
    later_start: float  # the time of the first later post
    later_span: float  # reaches back from the last post to between the periods


def parse_later(text: str | float) -> tuple[float, bool]:
    """The size of the later period, and whether that is a share of the posts or else seconds."""
    if not str(text).endswith("%"):
        return parse_duration(text), False
    percent = str(text)[:-1]
    if not percent.replace(".", "", 1).isdecimal() or not 0 < float(percent) < 100:
        raise InputError(f"{text!r} is not a share between 0% and 100%")
    return float(percent) / 100, True


def find_cut(source: Source, later: str | float) -> Cut:
    size, is_share = parse_later(later)
    times = np.concatenate([np.empty(0), *(batch.times for batch in source.batches())])
    if (np.diff(times) < 0).any():
        raise InputError("tuning needs posts in time order: pass them through replay.read")
    starts = np.flatnonzero(np.diff(times)) + 1  # of each timestamp but the first
    if not len(starts):
        raise InputError(f"{source.name} has no earlier and later period: its posts share one time")
    if is_share:
        first = int(starts[np.abs(starts - len(times) * (1 - size)).argmin()])
    else:
        first = int(np.searchsorted(times, times[-1] - size, side="right"))
    if not 0 < first < len(times):
        raise InputError(f"the last {later} of {source.name} leave no posts for one of the periods")
    return Cut(first, float(times[first]), float(times[-1] - times[first - 1 : first + 1].mean()))


class First(Source):
    """The first `total` posts of a source."""

    total: int

    def __init__(self, source: Source, total: int) -> None:
        self.source, self.total = source, total

    def batches(self) -> Iterator[Batch]:
        left = self.total
        for batch in self.source.batches():
            yield batch[:left]
            left -= len(batch)
            if left <= 0:
                return


class Shared(Source):
    """Posts in a file that threads and processes map, so that all share one copy.

    Removing the file ends every reading of it, which is how workers are called off.
    """

    def __init__(self, source: Source, path: Path) -> None:
        self.path, self.total = path, source.total
        batches = (batch.columns for batch in source.batches() if len(batch))
        first = next(batches)
        with pa.ipc.new_stream(str(path), first.schema) as writer:
            writer.write_batch(first)
            for columns in batches:
                writer.write_batch(columns)

    def batches(self) -> Iterator[Batch]:
        with pa.memory_map(str(self.path)) as file:
            for columns in pa.ipc.open_stream(file):
                if not self.path.exists():
                    return
                yield Batch(columns)
