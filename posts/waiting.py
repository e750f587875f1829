"""Posts that have been read and await their turn, each under a key that orders it."""

import base64
import heapq
import math
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagstream.posts import ipc
from tagstream.posts.batch import EMPTY, Batch

Keys = NDArray[np.float64]


class Waiting:
    """A heap of sorted batches, so that taking the earliest posts does not touch the others."""

    def __init__(self, saved: dict[str, Any] | None = None) -> None:
        self._heap: list[tuple[float, int, Keys, Batch]] = []
        self._arrivals = count()
        self._posts = 0
        if saved:
            self.add(np.frombuffer(base64.b64decode(saved["keys"]), "<f8"), load(saved["posts"]))

    def __len__(self) -> int:
        return self._posts

    @property
    def lowest(self) -> float:
        return self._heap[0][0] if self._heap else math.inf

    def add(self, keys: Keys, batch: Batch) -> None:
        """Add posts whose keys are in order."""
        if len(keys):
            heapq.heappush(self._heap, (float(keys[0]), next(self._arrivals), keys, batch))
            self._posts += len(keys)

    def take(self, limit: float) -> tuple[Keys, Batch]:
        """Remove the posts with keys below `limit`. Equal keys stay in their order of arrival."""
        taken = []
        while self.lowest < limit:
            _, arrival, keys, batch = heapq.heappop(self._heap)
            if keys[-1] >= limit:
                cut = int(keys.searchsorted(limit))
                heapq.heappush(self._heap, (float(keys[cut]), arrival, keys[cut:], batch[cut:]))
                keys, batch = keys[:cut], batch[:cut]
            self._posts -= len(keys)
            taken.append((arrival, keys, batch))
        return _merged(taken)

    def save(self) -> dict[str, Any]:
        keys, batch = _merged([entry[1:] for entry in self._heap])
        packed = keys.astype("<f8").tobytes()
        return {"keys": base64.b64encode(packed).decode(), "posts": save(batch)}


def save(batch: Batch) -> str:
    return base64.b64encode(ipc.to_bytes(batch)).decode()


def load(saved: str) -> Batch:
    return ipc.from_bytes(base64.b64decode(saved))


def _merged(parts: list[tuple[int, Keys, Batch]]) -> tuple[Keys, Batch]:
    if len(parts) <= 1:
        return parts[0][1:] if parts else (np.empty(0), EMPTY)
    _, all_keys, batches = zip(*sorted(parts, key=lambda part: part[0]), strict=True)
    keys = np.concatenate(all_keys)
    order = keys.argsort(kind="stable")
    return keys[order], Batch.concat(batches)[order]
