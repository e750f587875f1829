"""From a study's cells to what it found: means over seeds, tests, marks and curves."""

import statistics as plain
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from tagstream.posts.durations import format_duration
from tagstream.posts.fields.times import format_time
from tagstream.stream.experiments.studies.cells import Record, figures_in
from tagstream.stream.experiments.studies.plan import Cell, reported, shown_names
from tagstream.stream.findings import statistics
from tagstream.stream.findings.titles import metric_title
from tagstream.stream.scoring.measures import Measure, measures_of
from tagstream.stream.scoring.tally import figure
from tagstream.stream.specs.studies import Experiment, StudySpec

Row = dict[str, Any]
Runs = Mapping[str, Sequence[Record]]
"""Each model's records on a dataset, one for each seed. A model with a failed cell has none."""


def conclusions(study: StudySpec, records: Mapping[Cell, Record]) -> dict[str, Any]:
    found: dict[str, list[Row]] = {
        "cells": [_cell(cell, record) for cell, record in records.items()],
        **{key: [] for key in ("datasets", "means", "comparisons", "curves")},
    }
    for experiment in study.experiments:
        cells = [cell for cell in records if cell.experiment is experiment]
        by_model = defaultdict(list)
        for cell in cells:
            by_model[cell.model].append(records[cell])
        runs = {m: [] if any(r["error"] for r in own) else own for m, own in by_model.items()}
        found["datasets"].append(_dataset(experiment, cells[0], runs))
        found["curves"] += _curves(experiment, runs)
        for users in ("all", "regulars") if experiment.regulars else ("all",):
            for measure in measures_of(reported(experiment)):
                place = {"dataset": experiment.name, "users": users, "metric": measure.name}
                tests = _comparisons(experiment, runs, users, measure)
                found["comparisons"] += (place | test for test in tests)
                for model, own in runs.items():
                    values = [_figures_for(users, record)[measure.name] for record in own]
                    mark = _mark(model, tests, bool(experiment.tested_pairs))
                    found["means"].append(place | {"model": model, **_spread(values), "mark": mark})
    return found


def _figures_for(users: str, record: Record) -> Row:
    return figures_in(record) if users == "all" else record["folds"][users]["figures"]


def _cell(cell: Cell, record: Record) -> Row:
    place = {"dataset": cell.experiment.name, "model": cell.model, "seed": cell.spec.seed}
    figures = {} if record["error"] else figures_in(record)
    figures.pop("rolling", None)
    blank = dict.fromkeys(["f1@5", *map(str, reported(cell.experiment))])
    return (
        place | blank | figures | {k: record.get(k) for k in ("error", "chosen", "earlier", "spec")}
    )


def _spread(values: Sequence[float | None]) -> Row:
    """The mean, and the sample standard deviation."""
    known = [value for value in values if value is not None]
    if not known or len(known) < len(values):
        return {"mean": None, "deviation": None}
    return {"mean": plain.mean(known), "deviation": plain.stdev(known) if len(known) > 1 else None}


def _comparisons(experiment: Experiment, runs: Runs, users: str, measure: Measure) -> list[Row]:
    """Paired jackknife tests on the mean over seeds, corrected together by Holm's method."""
    shown = shown_names(experiment)
    pairs = [(shown[one], shown[other]) for one, other in experiment.tested_pairs]
    tests: list[Row] = []
    for one, other in pairs or combinations(runs, 2):
        ours, theirs = ([record["folds"][users] for record in runs[m]] for m in (one, other))
        test = _test(ours, theirs, measure.name, experiment.confidence) if ours and theirs else {}
        tests.append({"model": one, "against": other, "difference": None, "p": None} | test)
    corrected = statistics.holm([1 if test["p"] is None else test["p"] for test in tests])
    for test, p in zip(tests, corrected, strict=True):
        test |= {
            "p_holm": None if test["p"] is None else p,
            "verdict": test.get("verdict", "failed"),
        }
        if test["verdict"] == "unclear" and p < 1 - experiment.confidence:
            is_ahead = (test["difference"] < 0) == measure.lower_is_better
            test["verdict"] = "better" if is_ahead else "worse"
    return tests


def _test(ours: Sequence[Row], theirs: Sequence[Row], metric: str, confidence: float) -> Row:
    """Seeds may score different posts. One that has none in a fold is unchanged without it."""
    folds = sorted({fold for run in ours for fold in run["folds"]})

    def mean(runs: Iterable[Row]) -> Any:
        rows = []
        for run in runs:
            whole = run["figures"][metric]
            without = dict(zip(run["folds"], run["without"][metric], strict=True))
            rows.append([whole, *(without.get(fold, whole) for fold in folds)])
        return np.array(rows, float).mean(axis=0)

    weights = np.zeros(len(folds))
    for run in ours:
        weights[np.searchsorted(folds, run["folds"])] += run["weights"]
    gains = statistics.gains_of(mean(ours), mean(theirs))
    found = statistics.jackknife(float(gains[0]), gains[1:], weights, confidence)
    verdict = statistics.verdict(gains[1:], False, False)
    if found["p"] is None and verdict != "same":
        verdict = "too few users"
    return {"difference": figure(gains[0]), **found, "verdict": verdict}


def _mark(model: str, tests: Sequence[Row], are_chosen: bool) -> str:
    """`*` if it beats every model that it was tested against, and `†` if a chosen one beats it."""
    wins = [test["verdict"] == "better" for test in tests if test["model"] == model]
    if not are_chosen:
        wins += [test["verdict"] == "worse" for test in tests if test["against"] == model]
    has_lost = any(test["verdict"] == "worse" for test in tests if test["model"] == model)
    if wins and all(wins):
        return "*"
    return "†" if are_chosen and has_lost else ""


def _curves(experiment: Experiment, runs: Runs) -> Iterator[Row]:
    """Under last-post nothing is learned between predictions, so there is no curve."""
    for model, records in runs.items():
        curves = [record["curve"] for record in records if record["curve"]]
        if curves and experiment.protocol.protocol == "online":
            alike = [curve["values"] for curve in curves if curve["posts"] == curves[0]["posts"]]
            values = list(map(figure, np.array(alike, float).mean(axis=0)))
            yield {"dataset": experiment.name, "model": model} | curves[0] | {"values": values}


def _dataset(experiment: Experiment, cell: Cell, runs: Runs) -> Row:
    posts, shown = cell.posts, shown_names(experiment)
    records = [record for own in runs.values() for record in own]
    caveats = [caveat for record in records for caveat in record["caveats"]]
    if experiment.fingerprint not in (None, posts.fingerprint):
        caveats.append(
            f"{experiment.name} is not the data of fingerprint {experiment.fingerprint}."
        )
    content = [str(experiment.name_of(model)) for model in experiment.content_models]
    measures = measures_of(reported(experiment))
    detected = (record["session_detector"] for record in records if "session_detector" in record)
    return {
        "name": experiment.name,
        "posts": posts.total,
        "scored": {users: f["scored"] for r in records[:1] for users, f in r["folds"].items()},
        "synthetic": posts.synthetic,
        "fingerprint": posts.fingerprint,
        "protocol": _protocol(experiment, cell),
        "marks": _meaning_of_marks(experiment),
        "notes": list(dict.fromkeys([*caveats, *experiment.notes])),
        "lower_is_better": [measure.name for measure in measures if measure.lower_is_better],
        "without_text": [] if posts.has_text else [shown[name] for name in content],
        "later_start": cell.period and format_time(cell.period.later_start),
        "session_detector": next(detected, None),
    }


def _protocol(experiment: Experiment, cell: Cell) -> str:
    protocol, settings, seeds = cell.spec.protocol, experiment.settings, len(experiment.seeds)
    said = ["online, each post predicted from earlier posts only"]
    if protocol.protocol == "last-post":
        said = ["last-post, each user's last post held out"]
    if last := protocol.score_last:
        span = f"{last} of the posts" if isinstance(last, str) else format_duration(last)
        said.append(f"scored on the last {span}")
    if cell.period:
        said.append(f"grids tuned for {metric_title(reported(experiment)[0])} on the posts before")
    others = [*protocol.updated(protocol="online", score_last=None, seed=0).command_line()]
    others += [*settings.updated(settle=None).command_line(), *experiment.reading.command_line()]
    if others:
        said.append(f"with {' '.join(others)}")
    said.append(f"the mean over {experiment.average}s")
    spread = f"mean ± standard deviation over {seeds} seeds"
    return "; ".join([*said, spread if seeds > 1 else f"seed {experiment.seeds[0]}"])


def _meaning_of_marks(experiment: Experiment) -> str:
    shown = shown_names(experiment)
    rivals = {shown[other] for _, other in experiment.tested_pairs}
    meaning = "* beats every other model"
    if len(rivals) == 1:
        meaning = f"* is better and † worse than {rivals.pop()}"
    elif rivals:
        meaning = "* beats each model that it was tested against, and † loses to one"
    level = f"{1 - experiment.confidence:.3g}"
    test = "paired jackknife over users, Holm-corrected for each dataset and measure"
    return f"{meaning} ({test}, p < {level})" if len(shown) > 1 else ""
