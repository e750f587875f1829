"""A known drift, planted in any stream, to show the alarms and to measure how soon they come."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.batch import Batch
from tagstream.posts.source import Derived, Source


class PlantedDrift(Derived):
    """After `after` posts, everyone spells every tag anew, so what was learned stops working."""

    def __init__(self, source: Source, after: int) -> None:
        super().__init__(source)
        self.after = after
        planted = f"A drift is planted: after {after:,} posts, every tag changes its name."
        self.caveats = (*source.caveats, planted)

    @property
    def fingerprint(self) -> str:
        return f"{self.source.fingerprint or self.name} renamed after {self.after}"

    def batches(self) -> Iterator[Batch]:
        left = self.after
        for batch in self.source.batches():
            if left:
                yield batch[:left]
            if left < len(batch):
                yield _renamed(batch[left:])
            left = max(left - len(batch), 0)


def _renamed(batch: Batch) -> Batch:
    tags = batch.columns.column("tags")
    offsets = np.asarray(tags.offsets)
    names = pc.binary_join_element_wise("#", tags.flatten(), "")  # a prefix keeps their order
    return batch.replace(tags=pa.ListArray.from_arrays(offsets - offsets[0], names))
