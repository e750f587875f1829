"""A run's figures at one moment. Nothing in a snapshot changes, so any thread may read it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tagstream.stream.monitor.measures.curve import Points
from tagstream.stream.monitor.measures.timings import Timings
from tagstream.stream.scoring.metrics import Scores

Status = Literal["running", "finished", "interrupted", "failed"]


@dataclass(frozen=True)
class ModelFigures:
    label: str  # its name, without secrets
    about: str
    means: dict[str, float | None]  # as the result will have them
    total: Scores
    rolling: Scores
    state_bytes: int | None
    alarms: int
    marks: Points  # of the latest alarms
    points: Points
    gaps: list[list[int]]  # see `Curve`
    joined_after: int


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
class Progress:
    """The figures that do not wait for a round's end. Models go by their labels."""

    counts: Counts
    rejected_by_cause: dict[str, int]
    other_records: dict[str, int]  # duplicates, edits and so on
    failed_calls: dict[str, dict[str, int]]  # by model and cause
    stall: tuple[str, float] | None  # a model, and how long its call has lasted
    heartbeat_age: float  # seconds since the loop last came round or finished a post
    elapsed: float  # without compiling
    timed_posts: int  # those of `elapsed`, which leaves out any that no monitor saw
    rate: float | None  # posts a second, lately
    recent_latency: dict[str, float]
    timeline: NDArray[np.float64]  # see `Timeline`


@dataclass(frozen=True)
class Snapshot:
    run: str  # tells one run from the next
    status: Status
    error: str | None  # it may quote a post
    data: str
    synthetic: bool
    caveats: list[str]
    window: str
    event_time: float | None
    progress: Progress
    measures: list[str]  # the columns of the models' points
    uncharted: list[str]  # the measures that have a figure and no curve
    by_user: bool  # whether the models' `means` are over users; curves are over posts
    models: dict[str, ModelFigures]
    partitions: dict[int, dict[str, Scores]] | None  # a worker's scores, for those that it owns
    timings: Timings
    latest: list[dict[str, Any]]  # posts with their recommendations, newest first
