"""The latest scored posts, with what each model recommended."""

from collections import deque
from typing import Any

import numpy as np

from tagstream.stream.observer import Step

SHOWN = 6
MOST_TAGS = 12
TOP = 5
LONGEST_TEXT = 160


class Latest:
    def __init__(self) -> None:
        self._steps: deque[Step] = deque(maxlen=SHOWN)
        self._posts: deque[dict[str, Any]] = deque(maxlen=SHOWN)

    def note(self, step: Step) -> None:
        if np.count_nonzero(step.scored):
            self._steps.append(step)

    def posts(self) -> list[dict[str, Any]]:
        """Newest first."""
        rows: list[tuple[Step, int]] = []
        while self._steps and len(rows) < SHOWN:
            step = self._steps.pop()
            rows += [(step, row) for row in step.scored.nonzero()[0][::-1][:SHOWN].tolist()]
        self._steps.clear()
        self._posts.extendleft(_describe(*row) for row in reversed(rows[:SHOWN]))
        return list(self._posts)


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
