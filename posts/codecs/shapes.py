"""Grouping messages of one schema by their paths, which differ where an object is absent."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from tagstream.posts.arrays import Integers, Mask

_WORTHWHILE = 32  # messages in a group


def alike(count: int, traits: Iterable[Integers | Mask]) -> Iterator[Integers]:
    """The positions of each large group that agrees in every trait. A trait is a small number."""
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
