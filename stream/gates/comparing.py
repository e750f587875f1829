"""Judging a saved result against an old one and against thresholds."""

import shlex
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.stream.gates.latency import latency_checks, soundness_checks
from tagstream.stream.gates.results import Outcome, SavedResult, require_comparable
from tagstream.stream.gates.thresholds import threshold_checks
from tagstream.stream.gates.verdict import Check, Verdict
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.specs.compare import CompareSpec

Compared = Outcome | str | PathLike[str]


def compare(old: Compared, new: Compared | None = None, **options: Any) -> Verdict:
    """As `tagstream compare`, with its options as keywords. Look at the verdict's `passed`.

    Each is a `Result`, a `LoadTest` or a saved one's path. If they cannot be compared, it raises
    `InputError`.
    """
    given: dict[str, Any] = {"old": old, "new": new}
    in_memory = []
    for key, one in given.items():
        if hasattr(one, "to_dict"):
            given[key] = f"the {key} result"
            in_memory.append(SavedResult.of(one, given[key]))
    return run_compare(CompareSpec.of(**given, **options), in_memory)


def run_compare(spec: CompareSpec, in_memory: Sequence[SavedResult] = ()) -> Verdict:
    """Those `in_memory` stand in for the files of their names."""
    files = [file for file in (spec.old, spec.new) if file]
    known = {result.path: result for result in in_memory}
    results = [known.get(file) or SavedResult.read(file) for file in files]
    _protect(files, spec)
    try:
        verdict = _judge(results[0], results[-1], spec)
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        names = " or ".join(map(str, files))
        raise InputError(f"{names} is not as --save-result wrote it: {error!r}") from None
    if spec.thresholds.junit:
        verdict.write_junit(spec.thresholds.junit)
    if spec.report:
        _write_report(spec.report, verdict, results, spec)
    return verdict


def _judge(old: SavedResult, new: SavedResult, spec: CompareSpec) -> Verdict:
    judged = _chosen(new, spec.new_model)
    checks: list[Check] = []
    subject = new.path.name if old is new else f"{new.path.name} against {old.path.name}"
    subject += f", on {new.content['data']}" if "data" in new.content else ""
    notes = [*new.content.get("caveats", []), *old.content.get("caveats", [])]
    if new.content.get("synthetic"):
        notes.append("The data is synthetic.")
    if old is not new:
        require_comparable(old, new)
        earlier = _chosen(old, spec.old_model)
        pairs = _pairs(earlier, judged)
        paired = {name for pair in pairs.values() for name in pair}
        for result, names in ((old, earlier), (new, judged)):
            _refuse_latecomers(result, paired)
            if alone := [name for name in names if name not in paired]:
                notes.append(f"Not compared, being only in {result.path}: {', '.join(alone)}.")
        if new.is_latency:
            checks += latency_checks(old, new, pairs, spec)
        else:
            from tagstream.stream.gates.accuracy import accuracy_checks  # brings in Numba

            checks += accuracy_checks(old, new, pairs, spec)
            users = len(new.content["by_user"]["posts"])
            level = f"{spec.confidence * 100:g}%"
            notes.insert(
                0, f"Low and High are a {level} interval, from a bootstrap over {users:,} users."
            )
    if new.is_latency:
        checks += soundness_checks(new)
    content = new.content | {"models": {name: new.models[name] for name in judged}}
    checks += threshold_checks(content, spec.thresholds)
    return Verdict(subject, checks, list(dict.fromkeys(notes)))


def _chosen(result: SavedResult, model: str | None) -> list[str]:
    if not model:
        return list(result.models)
    if (name := redacted(model)) not in result.models:
        raise InputError(f"{result.path} has no model {name}, only {', '.join(result.models)}")
    return [name]


def _pairs(old: list[str], new: list[str]) -> dict[str, tuple[str, str]]:
    """The old and the new model of each pair, by the pair's label."""
    if len(old) == len(new) == 1 and old != new:
        return {f"{new[0]} (was {old[0]})": (old[0], new[0])}
    pairs = {name: (name, name) for name in new if name in old}
    if new and not pairs:  # a search that found no rate has no models
        raise InputError("the results share no model; pair two with --old-model and --new-model")
    return pairs


def _refuse_latecomers(result: SavedResult, paired: set[str]) -> None:
    for name, figures in result.models.items():
        if name in paired and (posts := figures.get("joined_after")) is not None:
            raise InputError(
                f"in {result.path}, {name} joined after {posts:,} posts, so it cannot be compared"
            )


def _protect(inputs: list[Path], spec: CompareSpec) -> None:
    taken = [file.resolve() for file in inputs]
    for flag, file in (("--junit", spec.thresholds.junit), ("--report", spec.report)):
        if file and file.resolve() in taken:
            raise InputError(f"{flag} would overwrite {file}")
        taken += [file.resolve()] if file else []


def _write_report(
    path: Path, verdict: Verdict, results: list[SavedResult], spec: CompareSpec
) -> None:
    from tagstream.stream.monitor.document import write_report

    words = [word for word in spec.command_line() if word not in ("--old", "--new")]
    record = {"Command": shlex.join(map(redacted, ["tagstream", "compare", *words]))}
    record |= {what: str(value) for what, value in results[-1].conditions().items() if value}
    record |= {str(result.path): "  ".join(result.models) for result in results}
    outcome = f"Failed: {verdict.failure}." if verdict.failure else "Every check passed."
    write_report(path, "tagstream compare", [verdict.table()], outcome, record)
