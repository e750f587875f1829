"""What the codecs share for reading many messages of one schema as columns."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import Integers, Mask

_WORTHWHILE = 32  # messages in a group


class Irregular(Exception):
    """Columns cannot hold this, so each message is read alone."""


def cut(data: object, starts: Integers, lengths: Integers) -> pa.Array:
    """Pieces of a buffer as a binary array. They must be in order, and must not overlap."""
    bounds = np.zeros(2 * len(starts) + 1, np.int32)  # of each piece, and of the gap before it
    bounds[1::2], bounds[2::2] = starts, starts + lengths
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(data)]
    pieces = pa.Array.from_buffers(pa.binary(), 2 * len(starts), buffers)
    return pieces.take(np.arange(1, len(pieces), 2))


def alike(count: int, traits: Iterable[Integers | Mask]) -> Iterator[Integers]:
    """The positions of each large group that agrees in every trait, and so in its paths.

    A trait is a small number for each message, such as whether some object is absent.
    """
    groups = np.zeros(count, np.int64)
    for trait in traits:
        if (trait != trait[:1]).any():
            _, groups = np.unique(groups * (int(trait.max()) + 1) + trait, return_inverse=True)
    for group in np.flatnonzero(np.bincount(groups) >= _WORTHWHILE):
        yield np.flatnonzero(groups == group)


def numbered(values: Iterable[Hashable]) -> Integers:
    """A trait that is equal where the values are."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)
