"""What `--suite` takes from a paper's study file. Its protocol is the replayer's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from tagstream.replay.suite_files import SUITE_STUDIES


@dataclass(frozen=True)
class Suite:
    """The fields are keys of a study file, with models named by their descriptions."""

    models: Mapping[str, str]
    """Each model's description, and what the paper calls it."""

    metrics: Sequence[str]
    pairs: Sequence[tuple[str, str]]
    content_models: Sequence[str]
    notes: Sequence[str]
    regulars: bool
    session_detector: bool

    @classmethod
    def of(cls, study: Mapping[str, Any]) -> Self:
        named = study["models"]
        return cls(
            {description: label for label, description in named.items()},
            study["metrics"],
            [(named.get(one, one), named.get(other, other)) for one, other in study["pairs"]],
            [named[label] for label in study.get("content_models", ())],
            study["notes"],
            study.get("regulars", False),
            study.get("session_detector", False),
        )


SUITES = {name: Suite.of(study) for name, study in SUITE_STUDIES.items()}
