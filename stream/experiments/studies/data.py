"""A dataset that was read once, in a form that threads, processes and other machines can share."""

import copy
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from tagstream.posts.batch import SCHEMA, Batch, widen
from tagstream.posts.errors import InputError
from tagstream.posts.role import SCORE
from tagstream.posts.source import Source
from tagstream.replay.options import Protocol
from tagstream.replay.protocol import in_last, with_roles
from tagstream.stream.findings.text import has_text


class SharedPosts(Source):
    """Posts in a file that every reader maps, so that all share one copy."""

    total: int

    def __init__(self, source: Source, file: Path) -> None:
        if source.total is None:
            raise InputError(f"{source.name} has no end, so it cannot be gone through twice")
        schema = getattr(source, "schema", None) or pa.unify_schemas(
            [SCHEMA, *(batch.columns.schema for batch in source.batches())]
        )
        self.total, self.has_text = 0, False
        with pa.ipc.new_stream(str(file), schema) as writer:
            for batch in source.batches():
                writer.write_batch(widen(batch.columns, schema))
                self.total += len(batch)
                self.has_text = self.has_text or has_text(batch)
        self.content: Path | bytes = file
        self.name, self.rejected, self.synthetic = source.name, source.rejected, source.synthetic
        self.causes, self.counts = dict(source.causes), dict(source.counts)
        self.caveats, self.fingerprint = source.caveats, source.fingerprint

    def batches(self) -> Iterator[Batch]:
        content, left = self.content, self.total
        opened = pa.memory_map(str(content)) if isinstance(content, Path) else content
        for columns in pa.ipc.open_stream(opened):
            if left <= 0:
                return
            yield Batch(columns[:left])
            left -= len(columns)

    def first(self, count: int) -> Self:
        """Only the first posts."""
        head = copy.copy(self)
        head.total = count
        return head

    def portable(self) -> Self:
        """The same posts, compressed in memory, for a machine that cannot see the file."""
        sink, packing = pa.BufferOutputStream(), pa.ipc.IpcWriteOptions(compression="lz4")
        reader = pa.ipc.open_stream(pa.memory_map(str(self.content)))
        with pa.ipc.new_stream(sink, reader.schema, options=packing) as writer:
            for columns in reader:
                writer.write_batch(columns)
        posts = copy.copy(self)
        posts.content = sink.getvalue().to_pybytes()
        return posts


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


def count_scored(source: Source, protocol: Protocol, period: str) -> int:
    """How many posts the protocol scores. Refuses one that scores none."""
    batches = with_roles(source, protocol).batches()
    if not (scored := sum(int(np.count_nonzero(batch.roles & SCORE)) for batch in batches)):
        raise InputError(f"no post of {period} is scored: lower --min-posts")
    return scored
