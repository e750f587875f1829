"""Saved results: writing them, reading them, and telling whether two may be compared."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import orjson

from tagstream.posts.errors import InputError
from tagstream.posts.fields.options import Fields
from tagstream.stream.settings import Settings
from tagstream.stream.specs.latency import Load

_MAY_DIFFER = (
    "window",
    "metrics",
    "lower_is_better",
    "intervals",
    "suite",
    "suggested_field",
    "max_errors",
)
_OF_ANY_RUN = ("warm_start", "loop", "lateness")
_OF_A_LOAD = (*Load.definitions(), *Settings.definitions(), "max_p99", "pack")


class Outcome(Protocol):
    """The `Result` of an evaluation, or a `LoadTest`."""

    def to_dict(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class SavedResult:
    """The JSON of `--save-result` or `--json`, from an evaluation or a load test."""

    path: Path
    content: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> "SavedResult":
        try:
            content = orjson.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"{path} is not JSON: {error}") from None
        return cls(path, content)

    @classmethod
    def of(cls, outcome: Outcome, name: str) -> "SavedResult":
        """As if it had been saved under that name."""
        return cls(Path(name), orjson.loads(_as_json(content_of(outcome))))

    def __post_init__(self) -> None:
        """Refuses a result that was cut short, whose figures are of only some of the posts."""
        path, content = self.path, self.content
        if not (isinstance(content, dict) and isinstance(content.get("spec"), dict)):
            raise InputError(f"{path} is not a result; make one with --save-result")
        if content.get("error") or content.get("interrupted"):
            raise InputError(f"{path} was cut short: {content.get('error') or 'interrupted'}")

    @property
    def is_latency(self) -> bool:
        return self.content.get("kind") == "latency"

    @property
    def models(self) -> dict[str, dict[str, Any]]:
        return dict(self.content.get("models", {}))

    def conditions(self) -> dict[str, Any]:
        """All but the models that decides its figures, by what a user calls it."""
        found, spec = self.content, self.content["spec"]
        options = {name: spec.get(name) for name in _OF_ANY_RUN}
        if spec.get("file") is None:  # a topic's fingerprint is that of its records, not its posts
            options |= {name: spec.get(name) for name in Fields.definitions()}
        if self.is_latency:
            options |= {name: spec.get(name) for name in _OF_A_LOAD}
            options |= {"kafka": bool(spec.get("kafka"))}
            if "highest_rate" not in found:  # where no rate is searched for, the bound only judges
                del options["max_p99"]
        else:
            options |= found["settings"]
        flags = {f"--{k.replace('_', '-')}": v for k, v in options.items() if k not in _MAY_DIFFER}
        kind = "a load test" if self.is_latency else "an evaluation"
        return {"the kind": kind, "the data's fingerprint": found.get("fingerprint"), **flags}


def require_comparable(old: SavedResult, new: SavedResult) -> None:
    for result in (old, new):
        if not result.content.get("fingerprint"):
            raise InputError(f"{result.path} has no fingerprint, so its data may be any")
    then, now = old.conditions(), new.conditions()
    for what in then | now:
        before, after = then.get(what) or "unset", now.get(what) or "unset"
        if before != after:
            raise InputError(
                f"the results cannot be compared: {what} is {before} in {old.path}, "
                f"and {after} in {new.path}"
            )


def content_of(outcome: Outcome) -> dict[str, Any]:
    """What `--save-result` writes."""
    by_user = getattr(outcome, "by_user", None)
    return outcome.to_dict() | ({"by_user": by_user} if by_user else {})


def write_result(
    content: Mapping[str, Any], path: Path, inputs: Iterable[os.stat_result] = ()
) -> None:
    """The file does not name itself, so that repeating its run never writes over it."""
    from tagstream.replay.files.output import replacing  # brings in DuckDB

    content = {**content, "spec": content["spec"] | {"save_result": None}}
    with replacing(path, inputs) as file:
        file.write(_as_json(content))


def _as_json(content: Mapping[str, Any]) -> bytes:
    return orjson.dumps(content, repr, orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE)
