"""Progress bars, for a terminal and for a notebook."""

import html
import sys
import time
from abc import ABC, abstractmethod

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer


class _Progress(Observer, ABC):
    """Shows how far the stream is, and the model that leads over the rolling window."""

    @abstractmethod
    def show(self, posts: int, total: int | None, label: str) -> None: ...

    def tick(self, evaluation: Evaluation) -> None:
        scores = {n: board.rolling.mean("f1@5") or 0 for n, board in evaluation.boards.items()}
        best = max(scores, key=scores.__getitem__)
        label = "synthetic  " if evaluation.source.synthetic else ""
        label += f"rolling F1@5 {scores[best]:.3f} {best}" if scores[best] else ""
        self.show(evaluation.posts, evaluation.source.total, label)


class _InTerminal(_Progress):
    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._progress = progress.Progress(
            progress.BarColumn(bar_width=20),
            progress.TextColumn("{task.completed:,.0f} posts"),
            progress.TimeRemainingColumn(compact=True),
            progress.TextColumn("{task.description}", markup=False),
            console=Console(stderr=True),
            transient=True,
            auto_refresh=False,
            redirect_stdout=False,
        )
        self._task = self._progress.add_task("")

    def start(self, evaluation: Evaluation) -> None:
        self._progress.start()

    def show(self, posts: int, total: int | None, label: str) -> None:
        self._progress.update(
            self._task, completed=posts, total=total, description=label, refresh=True
        )

    def close(self) -> None:
        self._progress.stop()


class _InNotebook(_Progress):
    """Plain HTML, so that it needs no widgets. A run that is over at once shows none."""

    def start(self, evaluation: Evaluation) -> None:
        self._due, self._handle = time.monotonic() + 0.2, None

    def show(self, posts: int, total: int | None, label: str) -> None:
        if time.monotonic() >= self._due:
            extent = f' value="{posts}" max="{total}"' if total else ""
            self._draw(f"<progress{extent}></progress> {posts:,} posts  {html.escape(label)}")

    def close(self) -> None:
        if self._handle:
            self._draw("")

    def _draw(self, content: str) -> None:
        display = sys.modules["IPython"].display
        if self._handle:
            self._handle.update(display.HTML(content))
        else:
            self._handle = display.display(display.HTML(content), display_id=True)


def terminal_progress() -> list[Observer]:
    """A bar on standard error, if that is a terminal."""
    return [_InTerminal()] if sys.stderr.isatty() else []


def notebook_progress() -> list[Observer]:
    """A bar below the cell, if this runs in a notebook."""
    ipython = sys.modules.get("IPython")
    return [_InNotebook()] if ipython and hasattr(ipython.get_ipython(), "kernel") else []
