"""The observers that a spec's measures, splits, tests and suite ask for."""

from collections.abc import Sequence
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.findings.by_tag import ByTag, Disagreements
from tagstream.stream.findings.measuring import MeasureObserver, TalliedMeasures
from tagstream.stream.findings.past_scorer import PastScorer
from tagstream.stream.findings.sessions import DetectorScore
from tagstream.stream.findings.significance import Significance, SignificanceForRegulars
from tagstream.stream.findings.splits import REGULARS, SPLITS, Splits
from tagstream.stream.findings.text import TextWatch
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.observer import Observer
from tagstream.stream.result import Result
from tagstream.stream.scoring.measures import Measure, measure_of, measures_of
from tagstream.stream.scoring.metrics import REPORTED
from tagstream.stream.specs.run import Spec
from tagstream.stream.specs.suites import SUITES


def observers_for(spec: Spec, models: Sequence[str]) -> list[Observer]:
    """A suite's own tests are made where both of a pair are among `models`."""
    study, paper = spec.study, SUITES.get(spec.suite or "")
    chosen = measures_of(study.metrics or (paper.metrics if paper else ()), spec.settings.top)
    every, first = [*REPORTED, *chosen], chosen[0] if chosen else measure_of("f1@5")
    found: list[Observer] = []
    if tallied := every if study.average == "user" else [m for m in chosen if m.needs_past]:
        found.append(TalliedMeasures(tallied, study.average))
    found.append(ChosenMeasures(chosen, spec))

    with_regulars = bool(paper and paper.regulars)
    splits = list(SPLITS) if study.splits else []
    if with_regulars:
        splits.append(REGULARS)
    if splits:
        found.append(Splits(splits, every))
    if study.splits or (paper and paper.session_detector):
        found.append(DetectorScore())
    if paper and paper.content_models:
        found.append(TextWatch())
    if study.by_tag:
        found.append(ByTag(first))

    against = list(dict.fromkeys(map(redacted, study.against)))
    own_pairs = paper.pairs if paper and not against else ()
    pairs = [pair for pair in own_pairs if set(pair) <= set(models)]
    tests: dict[str, Any] = {
        "metrics": chosen or first,
        "pairs": pairs,
        "confidence": study.confidence,
        "resamples": study.resamples,
        "seed": spec.seed,
    }
    if against or pairs or study.intervals:
        found.append(Significance(against, **tests))
    if with_regulars and (against or pairs):
        found.append(SignificanceForRegulars(against, **tests))
    if study.disagreements:
        if len(models) < 2:
            raise InputError("--disagreements needs two models: add one with -m")
        pairs += [(name, other) for other in against for name in models if name != other]
        pairs = pairs or [(models[0], other) for other in models[1:]]
        found.append(Disagreements(first, pairs, study.disagreements))
    return found


def with_past_scorer(spec: Spec, observers: Sequence[Observer]) -> list[Observer]:
    """The observers, after one that counts the past's tags if any of their measures needs them."""
    measuring = [observer for observer in observers if isinstance(observer, MeasureObserver)]
    of_past = measures_of([m for one in measuring for m in one.measures if m.needs_past])
    if of_past and spec.operation.group:
        raise InputError(f"{of_past[0].name} needs every post in one process, so not with --group")
    past_scorer = PastScorer(of_past) if of_past else None
    for observer in measuring:
        observer.past_scorer, observer.average = past_scorer, spec.study.average
    return [past_scorer, *observers] if past_scorer else list(observers)


class ChosenMeasures(Observer):
    """Adds the chosen measures to each model's figures, and notes what the tables are to show."""

    def __init__(self, measures: Sequence[Measure], spec: Spec) -> None:
        self.metrics = [measure.name for measure in measures]
        self._settings = {
            "suite": spec.suite,
            "intervals": spec.study.intervals,
            "average": spec.study.given().get("average"),
            "lower_is_better": [measure.name for measure in measures if measure.lower_is_better],
        }

    def finish(self, evaluation: Evaluation, result: Result) -> None:
        result.settings |= {key: value for key, value in self._settings.items() if value}
        result.add_metrics(self.metrics)
