"""What must be the same for one run to go on from another, or for two to share their work."""

from collections.abc import Mapping, Sequence
from typing import Any

from tagstream.models.base import Recommender
from tagstream.models.registry import Model, spec_of
from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.replay.options import Protocol
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.observer import Observer
from tagstream.stream.predictions import PredictionsFile
from tagstream.stream.settings import Settings
from tagstream.stream.specs.run import Spec
from tagstream.transport.consuming.settings import Consuming

Identity = dict[str, Any]
"""JSON values by what a user calls them. A missing one counts as `None`."""

OF_OBSERVERS = ("--predictions", "--suite", "--splits", "--intervals or --against", "--metric")

_UNMERGED = " (if it was made without merging whole posts, add --merge-within default to go on)"


def of_evaluation(models: Mapping[str, Model], settings: Settings) -> Identity:
    identity: Identity = {"the models": [redacted(name) for name in models]}
    for name, model in models.items():
        identity[f"{redacted(name)} as"] = redacted(spec_of(model))
        if isinstance(model, Recommender) and model.has_state:
            identity[f"{redacted(name)} trained until"] = str(model.state["clock"])
    return identity | as_options(settings.summary())


def of_observers(spec: Spec, observers: Sequence[Observer]) -> Identity:
    """What is written or counted beside the scores, and so cannot begin in mid-stream."""
    study = spec.study
    has_tests = bool(study.intervals or study.against or spec.suite)
    writes = any(isinstance(observer, PredictionsFile) for observer in observers)
    values = writes, spec.suite, study.splits, has_tests, list(study.metrics) if has_tests else None
    return dict(zip(OF_OBSERVERS, values, strict=True))


def of_data(source: Source, protocol: Protocol) -> Identity:
    """For a source that can be read again, before the protocol is applied to it."""
    fingerprint = source.fingerprint
    if fingerprint is None or source.position() is not None:
        raise InputError(
            f"checkpoints need posts from a file, a table or Synthetic, not {source.name}"
        )
    data = f"{source.total:,} posts, fingerprint {fingerprint}"
    return as_options(protocol.values()) | {"the data": data}


def of_topic(topic: str, consuming: Consuming) -> Identity:
    """A saved position knows its topic and replay by their ids. A time may have been `2h` ago."""
    start = consuming.start if isinstance(consuming.start, str) else "a time"
    return {"--topic": topic, "--from": start, "--lateness": consuming.lateness}


def as_options(values: Mapping[str, Any]) -> Identity:
    return {"--" + name.replace("_", "-"): value for name, value in values.items()}


def difference(then: Identity, now: Identity) -> str | None:
    """The first difference, as in `--top 10, not 5`."""
    then = _from_version_1(then, now)
    for what in now | then:
        if _spelled_alike(then.get(what)) != _spelled_alike(now.get(what)):
            found = f"{what} {_spelled(then.get(what))}, not {_spelled(now.get(what))}"
            is_unmerged = what == "the data" and now.get("--suite") == "kowald"
            return found + _UNMERGED if is_unmerged else found
    return None


def _from_version_1(then: Identity, now: Identity) -> Identity:
    """Made from Python, it listed no observers and kept a span as text. None covered bodies."""
    if "--predictions" not in then:
        then = {what: now[what] for what in OF_OBSERVERS if what in now} | then
    if isinstance(span := then.get("--score-last"), str) and not span.endswith("%"):
        then = then | {"--score-last": parse_duration(span)}
    if then.get("the data") == now.get("the data", "").partition("+")[0]:
        then = then | {"the data": now["the data"]}
    return then


def _spelled_alike(value: object) -> object:
    """An option that is off is as good as one that an earlier version did not have."""
    return None if value is False or value == [] else value


def _spelled(value: object) -> str:
    if isinstance(value, list):
        return f"({' '.join(map(str, value))})"
    if isinstance(value, bool):
        return "on" if value else "off"
    return "unset" if value is None else str(value)
