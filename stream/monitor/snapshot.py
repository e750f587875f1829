"""A run's figures at one moment. Nothing in a snapshot changes, so any thread may read it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.monitor.measures.timings import Timings
from tagstream.stream.scoring.metrics import Scores

Status = Literal["running", "finished", "interrupted", "failed"]


@dataclass(frozen=True)
class Standing:
    """One model."""

    label: str  # its name, without secrets
    about: str
    total: Scores
    rolling: Scores
    state_bytes: int | None
    alarms: int
    marks: list[list[float]]  # the points of the latest alarms
    points: NDArray[np.float64]  # see `Curve`


@dataclass(frozen=True)
class Counts:
    """Posts. `None` is for what this kind of source cannot tell."""

    consumed: int
    late: int
    rejected: int
    session_starts: int
    total: int | None
    sent: int | None
    acknowledged: int | None
    lag: int | None


@dataclass(frozen=True)
class Snapshot:
    status: Status
    data: str
    synthetic: bool
    caveats: list[str]
    window: str
    elapsed: float
    event_time: float | None
    counts: Counts
    models: dict[str, Standing]
    partitions: dict[int, dict[str, Scores]] | None  # a worker's scores, for those that it owns
    timings: Timings
    pulse: NDArray[np.float64]  # see `Pulse`
    latest: list[dict[str, Any]]  # posts with their recommendations, newest first
