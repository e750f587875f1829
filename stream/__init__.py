"""The evaluator: predict, score, then learn."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tagstream.stream.api import evaluate, recommendations
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer, Step
from tagstream.stream.predictions import PredictionsFile
from tagstream.stream.result import Interrupted, Result
from tagstream.stream.runners.python import ModelError
from tagstream.stream.settings import Settings

if TYPE_CHECKING:
    from tagstream.stream.scoring.for_river import F1, MRR, RankingMetric

__all__ = [
    "F1",
    "MRR",
    "Evaluation",
    "Interrupted",
    "ModelError",
    "Observer",
    "PredictionsFile",
    "RankingMetric",
    "Result",
    "Settings",
    "Step",
    "evaluate",
    "recommendations",
]

# These take longer to import than all the rest, so they wait until they are asked for.
_LAZY = dict.fromkeys(["F1", "MRR", "RankingMetric"], "scoring.for_river")


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
