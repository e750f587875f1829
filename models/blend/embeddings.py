"""Arithmetic on an encoder's vectors, and a search for the past posts with the nearest ones."""

import math
from typing import Annotated, Any

import numpy as np

from tagstream.models.blend.voters import MOST_VOTERS
from tagstream.models.native import (
    Float32,
    Int32,
    Scratch,
    Struct,
    Vec,
    bits_set,
    compiled,
    fastmath,
)
from tagstream.models.parts.events import Weighted
from tagstream.models.parts.tally import keep_best

Int8 = Annotated[int, np.int8]
Vector = Vec[Float32]
Packed = Vec[Int8]
"""A vector's direction in a byte a dimension. An empty one stands for no text."""

SHORTLIST = 96


@compiled
@fastmath
def dot(first: Any, second: Any) -> float:
    """Of two `Vec`s of any numbers. The second may be empty."""
    a, b, total = first.array(0, len(second)), second.array(0, len(second)), np.float32(0)
    for index in range(len(b)):
        total += np.float32(a[index]) * np.float32(b[index])
    return float(total)


@compiled
@fastmath
def add_to(target: Vector, factor: float, source: Any) -> None:
    target.pad(len(source))
    a, b, times = target.array(0, len(source)), source.array(0, len(source)), np.float32(factor)
    for index in range(len(b)):
        a[index] += times * np.float32(b[index])


@compiled
def inverse_length(vector: Any) -> float:
    return 1 / math.sqrt(dot(vector, vector) + 1e-12)


class PastVector(Struct):
    packed: Packed
    inverse_length: Float32


class PastVectors(Struct):
    """The vectors of the posts that `Voters` has, by seat.

    A search counts how many signs differ, which takes a few instructions a post, and takes exact
    cosines only for a shortlist.
    """

    scanned: int  # how many of the latest posts a search covers
    vectors: Vec[PastVector]
    signs: Vec[Vec[int]]  # for each 64 dimensions, a ring of the scanned posts' signs
    distances: Scratch[Vec[Int32]]
    census: Scratch[Vec[Int32]]

    def add(self, number: int, vector: Vector) -> None:
        self.vectors.pad(number % MOST_VOTERS + 1)
        past, largest = self.vectors[number % MOST_VOTERS], 1e-6
        for value in vector:
            largest = max(largest, abs(value))
        past.packed.clear()
        past.packed.pad(len(vector))
        for index in range(len(vector)):
            past.packed[index] = math.floor(vector[index] * (127 / largest) + 0.5)
        past.inverse_length = inverse_length(past.packed)
        self.signs.pad((len(vector) + 63) // 64)
        for part in range(len(self.signs)):
            self.signs[part].pad(number % self.scanned + 1)
            self.signs[part][number % self.scanned] = _signs(vector, part)

    def _consider(self, number: int, vector: Vector, most: int, nearest: Vec[Weighted]) -> None:
        """Put a post among the `most` nearest, if it is one of them."""
        past = self.vectors.get(number % MOST_VOTERS)
        cosine = dot(vector, past.packed) * past.inverse_length
        if cosine > 0:
            keep_best(nearest, most, number % MOST_VOTERS, cosine)

    def search(self, vector: Vector, posts: int, most: int, nearest: Vec[Weighted]) -> None:
        """`posts` is how many there have been."""
        count = len(self.signs.get(0))
        self.distances.clear()
        self.distances.pad(count)
        distances = self.distances.array(0, count)
        for part in range(len(self.signs)):
            own, others = _signs(vector, part), self.signs[part].array(0, count)
            for place in range(count):
                distances[place] += np.int32(bits_set(own ^ others[place]))
        farthest, room = self._reach(64 * len(self.signs))
        for place in range(count):
            if distances[place] <= farthest and (distances[place] < farthest or room > 0):
                room -= distances[place] == farthest
                self._consider(
                    posts - 1 - (posts - 1 - place) % self.scanned, vector, most, nearest
                )

    def _reach(self, bits: int) -> tuple[int, int]:
        """The largest distance on the shortlist, and how many posts at it have room."""
        self.census.clear()
        self.census.pad(bits + 1)
        census = self.census.array(0, bits + 1)
        for distance in self.distances:
            census[distance] += 1
        farthest, room = 0, SHORTLIST
        while farthest < bits and self.census[farthest] < room:
            room -= self.census[farthest]
            farthest += 1
        return farthest, room


@compiled
def _signs(vector: Vector, part: int) -> int:
    signs = 0
    for index in range(64 * part, min(64 * part + 64, len(vector))):
        signs = signs << 1 | (vector[index] > 0)
    return signs
