"""The latest scored posts, with what each model recommended, and why."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from tagstream.stream.observer import Step
from tagstream.stream.runners.base import ModelRunner

SHOWN = 6
MOST_TAGS = 12
TOP = 5
LONGEST_TEXT = 1_000


class LatestPosts:
    """`posts` is newest first.

    After a round, a model stands as it did for the round's last post, and for no other. So where a
    model can give its reasons, only such posts are taken.
    """

    def __init__(self, runners: Mapping[str, ModelRunner]) -> None:
        self.posts: deque[dict[str, Any]] = deque(maxlen=SHOWN)
        self._explainers = {
            name: runner.model
            for name, runner in runners.items()
            if runner.is_compiled and hasattr(runner.model, "latest_reasons")
        }
        self._steps: deque[Step] = deque(maxlen=SHOWN)
        self._explained: list[dict[str, Any]] = []
        self._unexplained: Step | None = None  # the latest round, if its last post can still be

    def note(self, step: Step) -> None:
        if np.count_nonzero(step.scored):
            self._steps.append(step)
        if self._explainers:
            self._unexplained = step if step.scored[-1] else None
            if len(self.posts) + len(self._explained) < SHOWN:
                self._explain()

    def refresh(self) -> None:
        """Bring `posts` up to date. The models must stand as the latest round left them."""
        self._explain()
        rows: list[tuple[Step, int]] = []
        while self._steps and len(rows) < SHOWN and not self._explained:
            step = self._steps.pop()
            rows += [(step, row) for row in step.scored.nonzero()[0][::-1][:SHOWN].tolist()]
        self.posts.extendleft(self._explained or [_describe(*row) for row in rows[:SHOWN][::-1]])
        self._steps.clear()
        self._explained = []

    def break_off(self) -> None:
        """The latest round was cut short, so a model may have gone past its last post."""
        self._unexplained = None
        del self._explained[-1:]

    def _explain(self) -> None:
        if step := self._unexplained:
            post = _describe(step, len(step.scored) - 1)
            for name, suggestions in zip(step.outputs, post["recommended"], strict=True):
                if name in self._explainers:
                    reasons = _reasons(self._explainers[name], post["time"])
                    if list(map(_short, reasons)) == [one["tag"] for one in suggestions]:
                        for suggestion, why in zip(suggestions, reasons.values(), strict=True):
                            suggestion["reasons"] = why
            self._explained.append(post)
            self._unexplained = None


def _reasons(model: Any, time: float) -> dict[str, dict[str, float]]:
    """Nothing if another thread has asked the model a question since the post of this time."""
    with model.lock:
        return model.latest_reasons(TOP) if model.state["query.time"] == time else {}


def _describe(step: Step, row: int) -> dict[str, Any]:
    only = slice(row, row + 1)
    (post,) = step.batch[only]
    return {
        "user": _short(post.user),
        "title": _short(post.text or post.resource),
        "time": post.time,
        "began_session": bool(step.context.began_session[row]),
        "tags": list(map(_short, post.tags[:MOST_TAGS])),
        "more_tags": max(len(post.tags) - MOST_TAGS, 0),
        "recommended": [
            [
                {"tag": _short(tag), "hit": tag in post.tags}
                for tag in output.recommended(only)[0].as_py()[:TOP]
            ]
            for output in step.outputs.values()
        ],
    }


def _short(text: str) -> str:
    return text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…"
