"""Sharing out a tag's score among its signals."""

import numpy as np

from tagstream.models.blend.examples import LEVELS_PER_DOUBLING
from tagstream.models.blend.network import INPUT_PER_LEVEL, INPUTS, OUTPUT, UNITS
from tagstream.models.blend.signals import PAIRS, PRIOR, SCALES, WIDTH
from tagstream.models.native import State

_IS_CONTEXT = np.array([signal.startswith("context.") for signal in SCALES])


def credits_of(state: State, slot: int) -> dict[str, float]:
    """What each signal adds to the score of a candidate of the latest prediction.

    These are integrated gradients from a tag with no signals in the same context. With one hidden
    layer they are exact: along the straight path, each unit is active for a known part of the way.
    """
    levels = state["kernel.example.levels"][slot * WIDTH : (slot + 1) * WIDTH].astype(float)
    weights = state["kernel.network.average"][:OUTPUT].reshape(INPUTS, UNITS).astype(float)
    weights, bias = weights[:WIDTH], weights[WIDTH]

    inputs = levels * INPUT_PER_LEVEL
    own = np.where(_IS_CONTEXT, 0.0, inputs)
    start = (inputs - own - state["kernel.network.centre"]) @ weights + bias
    rise = own @ weights
    gain = np.maximum(start + rise, 0) - np.maximum(start, 0)
    active = np.divide(gain, rise, out=(start > 0).astype(float), where=rise != 0)
    active[0] = 1  # the linear term
    credits = own * (weights @ (active * state["kernel.network.output"]))

    # The prior is a mixture of other signals, so its credit goes to them, by their parts in it.
    mixture = np.array([state[f"kernel.candidates.priors.{signal}"] for signal in SCALES])
    parts = mixture * (2 ** (levels / LEVELS_PER_DOUBLING) - 1) / list(SCALES.values())
    if parts.any():
        credits += credits[PRIOR] * parts / parts.sum()
        credits[PRIOR] = 0
    named = dict(zip(SCALES, credits.tolist(), strict=True))
    named[PAIRS] = state["kernel.pairs.corrections"][slot].item()
    return {name: credit for name, credit in named.items() if credit}
