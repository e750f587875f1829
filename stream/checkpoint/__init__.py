"""Saving an evaluation as it runs, and going on from there."""

from tagstream.stream.checkpoint.checkpoints import Checkpoints
from tagstream.stream.checkpoint.counted import Counted
from tagstream.stream.checkpoint.identity import Identity, of_data, of_evaluation

__all__ = ["Checkpoints", "Counted", "Identity", "of_data", "of_evaluation"]
