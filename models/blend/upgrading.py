"""Opening a `blend` that was saved with fewer signals."""

import numpy as np

from tagstream.models.blend.network import INPUTS, UNITS
from tagstream.models.blend.signals import WIDTH
from tagstream.models.native.state import Arrays

FIRST_WIDTH, FIRST_MOST_PAST = 51, 2_000  # of version 1


def upgraded(saved: Arrays, blank: Arrays, path: str) -> Arrays:
    """The columns of a `Ranker` at `path`, from those of version 1 and those of a zeroed one.

    The sources that it lacked stay zeroed, which switches them off, and the network has no weights
    for their signals. So it answers and learns just as it did.
    """
    if f"{path}.candidates.scales.body.mean" in saved:
        return saved
    columns = {**blank, **saved, f"{path}.most_past": np.array([FIRST_MOST_PAST])}

    def widen(name: str, row: int, place: int, added: int) -> None:
        """Add zeros at one place in each row of a `Vec`."""
        lengths, items = (saved[f"{path}.{name}.{part}"] for part in ("length", "item"))
        rows = np.insert(items.reshape(-1, row), [place] * added, 0, axis=1)
        columns[f"{path}.{name}.length"] = lengths // row * (row + added)
        columns[f"{path}.{name}.item"] = rows.ravel()

    added = WIDTH - FIRST_WIDTH
    for name in ("tickets.waiting.item.levels", "past.item.levels", "network.centre"):
        widen(name, FIRST_WIDTH, FIRST_WIDTH, added)
    for name in ("network.weights", "network.average", "network.squares"):
        widen(name, (INPUTS - added + 1) * UNITS, FIRST_WIDTH * UNITS, added * UNITS)
    return columns
