"""The scorer: a hidden layer and a linear term, trained by Adagrad on a softmax loss."""

import math

import numpy as np

from tagstream.models.blend.examples import LEVELS_PER_DOUBLING, Example
from tagstream.models.blend.signals import PRIOR, WIDTH
from tagstream.models.native import (
    BLOCK,
    LANES,
    Byte,
    Float32,
    Scratch,
    Struct,
    Vec,
    combine,
    fastmath,
)
from tagstream.models.parts.chance import Chance

UNITS = LANES  # unit 0 is not rectified, which makes it the linear term
INPUTS = WIDTH + 1  # the last is constant
OUTPUT = INPUTS * UNITS  # where the units' own weights start, after those of each input
SIZE = OUTPUT + UNITS
CENTRING = 2_000  # examples, after which the centre stays
INPUT_PER_LEVEL = 0.25 / LEVELS_PER_DOUBLING


class Span(Struct):
    start: int
    stop: int


class Network(Struct):
    rate: float
    damping: float  # added to the sums of squared gradients, so that the first steps are short
    forgetting: float  # of those sums at each step, so that learning never stops
    averaging: float  # the weight of the latest step in `average`
    own_rate: float

    steps: int
    weights: Vec[Float32]
    average: Vec[Float32]  # of recent weights: it is what predicts
    squares: Vec[Float32]
    centre: Vec[Float32]  # the mean of each input over the first examples

    inputs: Scratch[Vec[Float32]]
    spans: Scratch[Vec[Span]]  # of the inputs. The others are 0 for every candidate
    seen: Scratch[Vec[Byte]]
    units: Scratch[Vec[Float32]]
    output: Scratch[Vec[Float32]]
    gradient: Scratch[Vec[Float32]]
    shares: Scratch[Vec[float]]

    def start(self, chance: Chance) -> None:
        """Begin as the logarithm of the prior, with a little noise from the hidden layer."""
        self.weights.pad(SIZE)
        self.squares.pad(SIZE)
        self.centre.pad(WIDTH)
        for index in range(OUTPUT):
            self.weights[index] = 0.15 * chance.normal() if index % UNITS else 0.0
        for unit in range(UNITS):
            self.weights[OUTPUT + unit] = 0.15 if unit % 2 else -0.15
        self.weights[OUTPUT] = 1.0
        self.weights[PRIOR * UNITS] = math.log(2) / LEVELS_PER_DOUBLING / INPUT_PER_LEVEL
        self.average.assign(self.weights, 0, SIZE)

    @fastmath
    def forward(self, example: Example, weights: Vec[Float32], own: Vec[Float32]) -> None:
        """Fill `shares` with the softmax of the scores. `own` adjusts the units' weights."""
        count = len(example.tags)
        self.inputs.pad((count + BLOCK) * INPUTS)
        self.units.clear()
        self.units.pad((count + BLOCK) * UNITS)
        self.shares.pad(count)
        self.output.pad(UNITS)
        output, centre = self.output.row(0, UNITS), self.centre.row(0, WIDTH)
        step, zero = np.float32(INPUT_PER_LEVEL), np.float32(0)
        for unit in range(UNITS):
            output[unit] = weights[OUTPUT + unit] + own.get(unit)
        for slot in range(count):
            levels = example.levels.row(slot, WIDTH)
            inputs = self.inputs.row(slot, INPUTS)
            for index in range(WIDTH):
                inputs[index] = np.float32(levels[index]) * step - centre[index]
            inputs[WIDTH] = 1
        self._find_spans(example)
        for block in range((count + BLOCK - 1) // BLOCK):
            target = self.units.row(block, BLOCK * UNITS)
            for span in self.spans:
                source = self.inputs.array(block * BLOCK * INPUTS + span.start, len(self.inputs))
                rows = weights.array(span.start * UNITS, OUTPUT)
                combine(target, source, INPUTS, 1, rows, span.stop - span.start)
        highest = -math.inf
        for slot in range(count):
            units, score = self.units.row(slot, UNITS), zero
            linear = (units[0] if units[0] < zero else zero) * output[0]
            for unit in range(len(self.output)):  # a constant would be unrolled, not vectorised
                score += (units[unit] if units[unit] > zero else zero) * output[unit]
            self.shares[slot] = float(score + linear)
            highest = max(highest, self.shares[slot])
        total = 0.0
        for slot in range(count):
            self.shares[slot] = math.exp(max(self.shares[slot] - highest, -30.0))
            total += self.shares[slot]
        for slot in range(count):
            self.shares[slot] /= total

    def train(self, example: Example, own: Vec[Float32]) -> None:
        self.forward(example, self.weights, own)
        self._backward(example)
        self._step()

    def adapt(self, own: Vec[Float32], posts: int) -> None:
        """Move a user's adjustments along the latest gradient."""
        rate = self.own_rate / math.sqrt(1 + posts / 30)
        for unit in range(UNITS):
            own[unit] -= rate * self.gradient[OUTPUT + unit]

    def observe(self, example: Example) -> None:
        """Count a new example, and let it move the centre if it is among the first."""
        self.steps += 1
        if self.steps <= CENTRING:
            for index in range(WIDTH):
                total = 0
                for slot in range(len(example.tags)):
                    total += example.levels[slot * WIDTH + index]
                mean = total * INPUT_PER_LEVEL / len(example.tags)
                self.centre[index] += (mean - self.centre[index]) / self.steps

    def _find_spans(self, example: Example) -> None:
        """Most sites have no use for some groups of signals, which then need cost nothing."""
        self.seen.clear()
        self.seen.pad(WIDTH)
        seen = self.seen.row(0, WIDTH)
        for slot in range(len(example.tags)):
            levels = example.levels.row(slot, WIDTH)
            for index in range(WIDTH):
                seen[index] |= levels[index]
        self.spans.clear()
        for index in range(INPUTS):
            if index == WIDTH or self.seen[index] or self.centre[index]:
                # A gap of less than a block would save nothing, and blocks would overlap.
                if len(self.spans) == 0 or index - self.spans.last.stop >= BLOCK:
                    self.spans.push().start = index
                self.spans.last.stop = index + 1

    @fastmath
    def _backward(self, example: Example) -> None:
        count, hits = len(example.tags), 0
        for slot in range(count):
            hits += example.given >> slot & 1
        self.gradient.clear()
        self.gradient.pad(SIZE + BLOCK * UNITS)
        output, to_output = self.output.row(0, UNITS), self.gradient.row(INPUTS + BLOCK, UNITS)
        for slot in range(count):
            miss = hits * self.shares[slot] - (example.given >> slot & 1)
            error = np.float32(example.weight * miss)
            # Each unit's value is replaced by the slope of the loss along it.
            units = self.units.row(slot, UNITS)
            linear = units[0] if units[0] < 0 else np.float32(0)
            for unit in range(UNITS):
                slope = error if units[unit] > np.float32(0) else np.float32(0)
                to_output[unit] += slope * units[unit]
                units[unit] = slope * output[unit]
            to_output[0] += error * linear
            units[0] = error * output[0]
        for span in self.spans:
            for first in range(span.start, span.stop, BLOCK):
                target = self.gradient.array(first * UNITS, (first + BLOCK) * UNITS)
                columns = self.inputs.array(first, len(self.inputs))
                combine(target, columns, 1, INPUTS, self.units.array(0, count * UNITS), count)
        for unit in range(UNITS):  # the last block may have run past the inputs' rows
            self.gradient[OUTPUT + unit] = to_output[unit]

    @fastmath
    def _step(self) -> None:
        weights, average = self.weights.row(0, SIZE), self.average.row(0, SIZE)
        squares, gradient = self.squares.row(0, SIZE), self.gradient.row(0, SIZE)
        rate, damping = np.float32(self.rate), np.float32(self.damping)
        kept, least = np.float32(1 - self.forgetting), np.float32(1e-12)  # no slow subnormals
        pace = np.float32(min(max(self.averaging, 10 / self.steps), 1.0))
        for index in range(SIZE):
            squares[index] = kept * squares[index] + gradient[index] * gradient[index] + least
            weights[index] -= rate * gradient[index] / np.sqrt(squares[index] + damping)
            average[index] += pace * (weights[index] - average[index])
