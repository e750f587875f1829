"""Cutting a dataset into an earlier period and a later one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from tagstream.posts.batch import Batch
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.replay.protocol import in_last


def find_cut(source: Source, later: str | float | None) -> tuple[int, float]:
    """How many posts are before the later period, and the time of its first. No tie is cut."""
    times = np.concatenate([np.empty(0), *(batch.times for batch in source.batches())])
    if (np.diff(times) < 0).any():
        raise InputError("tuning needs posts in time order: pass them through replay.read")
    if len(times) == 0 or times[0] == times[-1]:
        raise InputError(f"{source.name} has no earlier and later period: its posts share one time")
    if later is None or not (earlier := int((~in_last(later, times)).sum())):
        raise InputError(
            f"--score-last would leave no posts of {source.name} for the earlier period"
        )
    return earlier, float(times[earlier])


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
