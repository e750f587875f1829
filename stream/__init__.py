"""The evaluator: predict, score, then learn."""

from typing import TYPE_CHECKING

from tagstream.posts.lazy import exports

if TYPE_CHECKING:
    from tagstream.stream.api import evaluate, recommendations
    from tagstream.stream.checkpoint.trained import trained_models
    from tagstream.stream.evaluation import Evaluation
    from tagstream.stream.gates.comparing import compare
    from tagstream.stream.group.combined import combine
    from tagstream.stream.observer import Observer, Step
    from tagstream.stream.predictions import PredictionsFile
    from tagstream.stream.result import Interrupted, Result
    from tagstream.stream.runners.python import ModelError
    from tagstream.stream.running import run
    from tagstream.stream.scoring.for_river import F1, MRR, RankingMetric
    from tagstream.stream.serving.server import serve
    from tagstream.stream.settings import Settings
    from tagstream.stream.specs.run import Spec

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
    "Spec",
    "Step",
    "combine",
    "compare",
    "evaluate",
    "recommendations",
    "run",
    "serve",
    "trained_models",
]

__getattr__ = exports(
    __name__,
    {
        **dict.fromkeys(["evaluate", "recommendations"], "api"),
        **dict.fromkeys(["Observer", "Step"], "observer"),
        **dict.fromkeys(["Interrupted", "Result"], "result"),
        **dict.fromkeys(["F1", "MRR", "RankingMetric"], "scoring.for_river"),
        "Evaluation": "evaluation",
        "ModelError": "runners.python",
        "PredictionsFile": "predictions",
        "Settings": "settings",
        "Spec": "specs.run",
        "combine": "group.combined",
        "compare": "gates.comparing",
        "run": "running",
        "serve": "serving.server",
        "trained_models": "checkpoint.trained",
    },
)
