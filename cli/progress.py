"""A progress bar on standard error, when that is a terminal."""

import sys

from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer


class ProgressBar(Observer):
    """Shows how far the stream is, and the model that leads over the rolling window."""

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

    def tick(self, evaluation: Evaluation) -> None:
        scores = {
            name: board.rolling.mean("f1@5") or 0 for name, board in evaluation.boards.items()
        }
        best = max(scores, key=scores.__getitem__)
        label = "synthetic  " if evaluation.source.synthetic else ""
        self._progress.update(
            self._task,
            completed=evaluation.posts,
            total=evaluation.source.total,
            description=f"{label}rolling F1@5 {scores[best]:.3f} {best}" if scores[best] else label,
            refresh=True,
        )

    def close(self) -> None:
        self._progress.stop()


def progress_bar() -> list[Observer]:
    return [ProgressBar()] if sys.stderr.isatty() else []
