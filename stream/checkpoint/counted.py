"""A position in posts that can be read again: how many have been taken."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

from tagstream.posts.batch import Batch
from tagstream.posts.source import Source
from tagstream.replay.options import Pace
from tagstream.replay.pacing import Paced


class Counted(Paced):
    """A paced source that, like a topic, has a `position()` and can start from one."""

    def __init__(self, source: Source, pace: Pace, position: Mapping[str, Any] | None) -> None:
        start = position or {"posts": 0, "now": time.time()}
        super().__init__(source, pace, start["posts"], start["now"])
        self._taken = self.skip

    def position(self) -> dict[str, Any]:
        return {"posts": self._taken, "now": self.now}

    def batches(self) -> Iterator[Batch]:
        if self._taken != self.total:
            for batch in super().batches():
                self._taken += len(batch)
                yield batch
