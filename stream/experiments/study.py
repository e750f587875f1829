"""What to find out about a run beyond each model's means, and running a paper's suite."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

from tagstream import replay
from tagstream.models.registry import Model, create, named
from tagstream.stream.api import Posts, evaluate
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.experiments.sessions import DetectorScore
from tagstream.stream.experiments.significance import CONFIDENCE, RESAMPLES, Significance, listed
from tagstream.stream.experiments.splits import REGULARS, SPLITS, Splits
from tagstream.stream.experiments.suites import find_suite
from tagstream.stream.observer import Observer
from tagstream.stream.result import Result
from tagstream.stream.scoring.metrics import REPORTED, check_depth, parse_metric

Models = Mapping[str, Model] | Iterable[Model | str] | Model | str


@dataclass(frozen=True)
class Study:
    """What is given here beats what a suite would choose."""

    metrics: Sequence[str] | str = ()
    """The measures to show and test. Splits show the first."""

    splits: bool = False
    """Split the results by kind of post, and score the session detector."""

    intervals: bool = False
    against: Sequence[str] | str = ()
    """Test every other model against each of these."""

    confidence: float = CONFIDENCE
    resamples: int = RESAMPLES

    def observers(
        self, seed: int = 0, suite: str | None = None, models: Collection[str] = ()
    ) -> list[Observer]:
        """A suite's own tests are made where both of a pair are among `models`."""
        paper = find_suite(suite) if suite else None
        metrics = listed(self.metrics) or (paper.metrics if paper else ())
        found: list[Observer] = [_Measures(metrics, suite, self.intervals)]

        splits = [*SPLITS] * self.splits + [REGULARS] * bool(paper and paper.with_regulars)
        if splits:
            found.append(Splits(splits, listed([*REPORTED, *metrics])))
        if self.splits or (paper and paper.with_detector):
            found.append(DetectorScore())

        own_pairs = paper.pairs if paper and not self.against else ()
        pairs = [pair for pair in own_pairs if set(pair) <= set(models)]
        if self.against or pairs or self.intervals:
            significance = Significance(
                self.against,
                metrics or "f1@5",
                pairs=pairs,
                confidence=self.confidence,
                resamples=self.resamples,
                seed=seed,
            )
            found.append(significance)
        return found


class _Measures(Observer):
    """Adds the chosen metrics to each model's figures, and notes what the tables are to show."""

    def __init__(self, metrics: Sequence[str], suite: str | None, intervals: bool) -> None:
        for metric in metrics:
            parse_metric(metric)
        self.metrics = list(metrics)
        self.settings = {"suite": suite, "metrics": self.metrics, "intervals": intervals}

    def start(self, evaluation: Evaluation) -> None:
        for metric in self.metrics:
            check_depth(metric, evaluation.settings.top)

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        result.settings |= {key: value for key, value in self.settings.items() if value}
        for name, scores in result.scores.items():
            result.models[name] |= scores.means(self.metrics)


def run_suite(
    name: str,
    posts: Posts,
    models: Models | None = None,
    study: Study | None = None,
    **options: Any,
) -> Result:
    """Run the experiment of `kowald` or `yin`. `tables(result)` then gives the paper's table.

    `models` replace the paper's, and the keywords, those of `stream.evaluate`, beat its protocol.
    A path is read as the paper would; posts that were read before are taken as they are.
    """
    suite, study, seed = find_suite(name), study or Study(), options.get("seed", 0)
    papers = {spec: create(spec, seed) for spec in suite.models} if models is None else models
    line_up = named(papers)
    line_up |= {spec: create(spec, seed) for spec in listed(study.against) if spec not in line_up}
    observers = [*study.observers(seed, name, line_up), *options.pop("observers", ())]
    if isinstance(posts, str | PathLike):
        posts = replay.read(posts, merge_within=suite.merge_within)
    protocol: dict[str, Any] = {"protocol": suite.protocol, "score_last": suite.score_last}
    return evaluate(posts, line_up, observers=observers, **protocol | options)
