"""The posts that a warm start has learned, so that none is scored if the stream holds it too."""

import logging
import math
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tagstream.posts.batch import Batch
from tagstream.stream.runners.base import Saved

log = logging.getLogger(__name__)


class WarmStartPosts:
    """Keeps 8 bytes a post: a hash of its user, time and tags."""

    def __init__(self) -> None:
        self.repeats = 0
        self._latest = -math.inf
        self._known = np.empty(0, np.uint64)
        self._added: list[NDArray[np.uint64]] = []

    def add(self, batch: Batch) -> None:
        self._added.append(_hashes(batch))
        self._latest = float(batch.times.max(initial=self._latest))

    def without_repeats(self, batch: Batch) -> Batch:
        if self._latest == -math.inf or not (batch.times <= self._latest).any():
            return batch
        known, hashes = self._sorted(), _hashes(batch)
        repeated = known.take(known.searchsorted(hashes), mode="clip") == hashes
        if repeated.any() and not self.repeats:
            log.info("The stream repeats posts of the warm start; they are left out.")
        self.repeats += int(repeated.sum())
        return batch[~repeated]

    @property
    def caveats(self) -> list[str]:
        left_out = f"{self.repeats:,} post(s) that the warm start had learned were left out."
        return [left_out] if self.repeats else []

    def save(self) -> Saved:
        return {"known": self._sorted(), "latest": self._latest, "repeats": self.repeats}

    def load(self, saved: Saved) -> None:
        self._known, self._latest, self.repeats = saved["known"], saved["latest"], saved["repeats"]

    def _sorted(self) -> NDArray[np.uint64]:
        if self._added:
            self._known, self._added = np.sort(np.concatenate([self._known, *self._added])), []
        return self._known


def _hashes(batch: Batch) -> NDArray[np.uint64]:
    tags = pc.binary_join(batch.columns.column("tags"), "\0")
    texts = pc.binary_join_element_wise(batch.columns.column("user"), tags, "\0").view(pa.binary())
    sums = np.fromiter(map(zlib.crc32, texts.to_pylist()), np.uint64, len(batch))
    return (batch.times + 0.0).view(np.uint64) ^ sums * np.uint64(0x9E3779B97F4A7C15)
