"""The posts that a warm start has learned, so that none is scored if the stream holds it too."""

import logging
import math
import zlib
from collections.abc import Callable
from hashlib import blake2b

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tagstream.posts.batch import Batch
from tagstream.posts.fields.mapper import OWN_RESOURCE
from tagstream.stream.runners.base import Saved

Hashes = NDArray[np.uint64]

log = logging.getLogger(__name__)


class WarmStartPosts:
    """Keeps 8 bytes for each way to know a post again.

    One without an id is known by its user, resource, time and tags. One with an id may have been
    edited, and is known by that id, or by its user, resource and time.
    """

    def __init__(self) -> None:
        self.repeats = 0
        self._latest = -math.inf
        self._known = np.empty(0, np.uint64)
        self._added: list[Hashes] = []
        self._version = 2

    def add(self, batch: Batch) -> None:
        self._added += [_HASHES[self._version](batch), *_hashes_of_any_version(batch)]
        self._latest = float(batch.times.max(initial=self._latest))

    def without_repeats(self, batch: Batch) -> Batch:
        if self._latest == -math.inf or not len(batch):
            return batch
        ways = _hashes_of_any_version(batch) if "id" in batch.columns.schema.names else []
        if (batch.times <= self._latest).any():
            ways.append(_HASHES[self._version](batch))
        if not ways:
            return batch
        known, hashes = self._sorted(), np.array(ways)
        repeated = (known.take(known.searchsorted(hashes), mode="clip") == hashes).any(axis=0)
        if repeated.any() and not self.repeats:
            log.info("The stream repeats posts of the warm start; they are left out.")
        self.repeats += int(repeated.sum())
        return batch[~repeated]

    @property
    def caveats(self) -> list[str]:
        left_out = f"{self.repeats:,} post(s) that the warm start had learned were left out."
        return [left_out] if self.repeats else []

    def save(self) -> Saved:
        found = {"known": self._sorted(), "latest": self._latest, "repeats": self.repeats}
        return found | {"version": self._version}

    def load(self, saved: Saved) -> None:
        self._known, self._latest, self.repeats = saved["known"], saved["latest"], saved["repeats"]
        self._version = saved.get("version", 1)

    def _sorted(self) -> Hashes:
        if self._added:
            self._known, self._added = np.sort(np.concatenate([self._known, *self._added])), []
        return self._known


def _hashes(batch: Batch) -> Hashes:
    """Where the data has no resources, the text tells posts apart."""
    resources = batch.columns["resource"]
    is_made_up = pc.match_substring_regex(resources, OWN_RESOURCE)
    keys = _joined(batch, pc.if_else(is_made_up, batch.columns["text"], resources))
    digests = b"".join(blake2b(key, digest_size=8).digest() for key in keys)
    return np.asarray((batch.times + 0.0).view(np.uint64) ^ np.frombuffer(digests, "<u8"))


def _hashes_of_any_version(batch: Batch) -> list[Hashes]:
    from tagstream.posts.identity.hashing import hashes_of  # only a warm start needs it compiled

    columns = batch.columns
    is_made_up = pc.match_substring_regex(columns["resource"], OWN_RESOURCE)
    resources = pc.if_else(is_made_up, "", columns["resource"])
    found = [hashes_of(columns["user"], batch.times + 0.0, resources)]
    if "id" in columns.schema.names:
        has_id = np.asarray(pc.binary_length(columns["id"])) > 0
        found.append(np.where(has_id, hashes_of(columns["id"]), found[0]))
    return found


def _hashes_of_version_1(batch: Batch) -> Hashes:
    sums = np.fromiter(map(zlib.crc32, _joined(batch)), np.uint64, len(batch))
    return (batch.times + 0.0).view(np.uint64) ^ sums * np.uint64(0x9E3779B97F4A7C15)


def _joined(batch: Batch, *more: pa.Array) -> list[bytes]:
    parts = batch.columns["user"], pc.binary_join(batch.columns["tags"], "\0"), *more
    return list(pc.binary_join_element_wise(*parts, "\0").view(pa.binary()).to_pylist())


_HASHES: dict[int, Callable[[Batch], Hashes]] = {1: _hashes_of_version_1, 2: _hashes}
