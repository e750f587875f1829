"""Random numbers that are part of a model's state, and so are seeded and saved with it."""

import math

from tagstream.models.native import Struct
from tagstream.models.parts.names import scramble


class Chance(Struct):
    """Scrambles a counter. Describe it as `Chance(counter=seed)`."""

    counter: int

    def bits(self) -> int:
        self.counter += 0x1E3779B97F4A7C15
        return scramble(self.counter)

    def uniform(self) -> float:
        """In [0, 1)."""
        return (self.bits() >> 11 & 2**53 - 1) * 2.0**-53

    def below(self, limit: int) -> int:
        return int(self.uniform() * limit)

    def normal(self) -> float:
        radius = math.sqrt(-2 * math.log(1 - self.uniform()))
        return radius * math.cos(2 * math.pi * self.uniform())
