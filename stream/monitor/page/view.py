"""What the page shows of a snapshot, as JSON values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagstream.posts.source import SYNTHETIC_USER
from tagstream.stream.findings.titles import metric_title
from tagstream.stream.monitor.measures.curve import Points
from tagstream.stream.monitor.measures.timeline import COLUMNS
from tagstream.stream.monitor.measures.timings import STAGES
from tagstream.stream.monitor.redaction import redacted, without_posts
from tagstream.stream.monitor.snapshot import ModelFigures, Snapshot

LINE_POINTS = 512
"""The most points that are sent of one line, and again of the period that is zoomed into."""

PAGE_POINTS = 6_400
"""The most that are sent of all lines together, or in a report for each measure."""


@dataclass(frozen=True)
class View:
    """What a viewer may see, and has chosen. `period` is in posts scored."""

    with_posts: bool = False
    measure: str = ""
    period: tuple[int, int] | None = None

    def of_live(self, snapshot: Snapshot | None, error: str | None = None) -> dict[str, Any]:
        """With the curves of one measure, so that a message stays small."""
        if snapshot is None:
            reason = error and shown_error(error, self.with_posts)
            return {"status": "failed" if error else "preparing", "error": reason}
        most = min(PAGE_POINTS // len(snapshot.models), LINE_POINTS)
        return self._of(snapshot, [self._chosen(snapshot)], most)

    def of_report(self, snapshot: Snapshot) -> dict[str, Any]:
        """With every measure, and with detail to zoom into."""
        return self._of(snapshot, snapshot.measures, PAGE_POINTS // len(snapshot.models))

    def _chosen(self, snapshot: Snapshot) -> str:
        return self.measure if self.measure in snapshot.measures else snapshot.measures[0]

    def _of(self, snapshot: Snapshot, charted: Sequence[str], most: int) -> dict[str, Any]:
        timings, progress = snapshot.timings.to_dict(), snapshot.progress
        times = timings.pop("models")
        columns = {name: snapshot.measures.index(name) for name in charted}

        def model_view(model: ModelFigures) -> dict[str, Any]:
            return vars(model) | {
                "total": {"scored": model.total.scored},
                "rolling": model.rolling.means(charted),
                "points": _columns(self._thinned(model.points, max(most, 128)), columns),
                "marks": _columns(model.marks, columns),
            }

        timeline = dict(zip(COLUMNS, progress.timeline.T.round(6).tolist(), strict=True))
        return vars(snapshot) | {
            "error": snapshot.error and shown_error(snapshot.error, self.with_posts),
            "progress": vars(progress) | {"timeline": timeline},
            "measure": self._chosen(snapshot),
            "measures": {name: metric_title(name) for name in snapshot.measures},
            "uncharted": {name: metric_title(name) for name in snapshot.uncharted},
            "models": [model_view(model) | times[name] for name, model in snapshot.models.items()],
            "partitions": None if snapshot.partitions is None else sorted(snapshot.partitions),
            "timings": timings | {"stage_names": STAGES},
            "latest": snapshot.latest if self.with_posts else None,
        }

    def _thinned(self, points: Points, most: int) -> Points:
        """Points at multiples of a power of two, so that models' points fall on the same posts."""
        kept = points.posts == points.posts[-1:]
        for low, high in filter(None, [(0, np.inf), self.period]):
            inside, step = (low <= points.posts) & (points.posts <= high), 1
            while np.count_nonzero(inside) > most:
                step *= 2
                inside &= points.posts % step == 0
            kept |= inside
        return points[kept]


def has_only_synthetic_posts(snapshot: Snapshot) -> bool:
    users = (post["user"] for post in snapshot.latest)
    return snapshot.synthetic and all(user.startswith(SYNTHETIC_USER) for user in users)


def shown_error(error: str, with_posts: bool) -> str:
    if not with_posts:
        error = without_posts(error)
    return re.sub(r"\S+", lambda word: redacted(word[0]), error)


def _columns(points: Points, measures: dict[str, int]) -> dict[str, Any]:
    return {
        "posts": points.posts,
        "times": points.times,
        "rolling": {name: points.rolling[:, at].round(5) for name, at in measures.items()},
        "sums": {name: points.sums[:, at].round(4) for name, at in measures.items()},
    }
