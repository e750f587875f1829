"""The observers that a spec's measures, splits, tests and suite ask for."""

from collections.abc import Collection, Sequence

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.sessions import DetectorScore
from tagstream.stream.findings.significance import Significance, listed
from tagstream.stream.findings.splits import REGULARS, SPLITS, Splits
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.observer import Observer
from tagstream.stream.result import Result
from tagstream.stream.scoring.metrics import REPORTED, check_depth
from tagstream.stream.specs.run import Spec
from tagstream.stream.specs.suites import SUITES


def observers_for(spec: Spec, models: Collection[str]) -> list[Observer]:
    """A suite's own tests are made where both of a pair are among `models`."""
    study, paper = spec.study, SUITES.get(spec.suite or "")
    metrics = listed(study.metrics) or (paper.metrics if paper else ())
    for metric in metrics:
        check_depth(metric, spec.settings.top)
    found: list[Observer] = [_Measures(metrics, spec)]

    splits = [*SPLITS] * study.splits + [REGULARS] * bool(paper and paper.with_regulars)
    if splits:
        found.append(Splits(splits, listed([*REPORTED, *metrics])))
    if study.splits or (paper and paper.with_detector):
        found.append(DetectorScore())

    own_pairs = paper.pairs if paper and not study.against else ()
    pairs = [pair for pair in own_pairs if set(pair) <= set(models)]
    if study.against or pairs or study.intervals:
        significance = Significance(
            map(redacted, study.against),
            metrics or "f1@5",
            pairs=pairs,
            confidence=study.confidence,
            resamples=study.resamples,
            seed=spec.seed,
        )
        found.append(significance)
    return found


class _Measures(Observer):
    """Adds the chosen metrics to each model's figures, and notes what the tables are to show."""

    def __init__(self, metrics: Sequence[str], spec: Spec) -> None:
        self._metrics = metrics
        self._settings = {"suite": spec.suite, "intervals": spec.study.intervals}

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        result.settings |= {key: value for key, value in self._settings.items() if value}
        result.add_metrics(self._metrics)
