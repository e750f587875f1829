"""The weights of a linear model with too many features to list, trained by Adagrad."""

import math

from tagstream.models.native import Float32, Struct, Vec

LEAST_WEIGHTS = 2**13
DAMPING = 1.0  # added to the squares, so that the first steps are short


class Weight(Struct):
    value: Float32
    squares: Float32  # of its gradients


class HashedWeights(Struct):
    """A feature is any number. Features that are equal modulo the table's size share a weight."""

    rate: float
    most: int
    touched: int  # how many weights have had a step since the table last grew
    table: Vec[Weight]

    def get(self, feature: int) -> float:
        return self.table[feature & len(self.table) - 1].value

    def step(self, feature: int, gradient: float) -> None:
        weight = self.table[feature & len(self.table) - 1]
        self.touched += weight.squares == 0
        weight.squares += gradient * gradient
        weight.value += self.rate * gradient / math.sqrt(weight.squares + DAMPING)

    def make_room(self) -> None:
        """Call it before the steps for a post. Doubling leaves every feature its weight."""
        self.table.pad(LEAST_WEIGHTS)
        size = len(self.table)
        if 16 * self.touched > size and size < self.most:
            self.table.pad(2 * size)
            for place in range(size):
                self.table[size + place] = self.table[place]
            self.touched = 0
