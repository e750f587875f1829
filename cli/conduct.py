"""What `run`, `evaluate` and `demo` share: seeing an evaluation through to its printed result."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import click

from tagstream.cli import lifetime
from tagstream.cli.options.durability import Durability
from tagstream.cli.options.evaluating import Evaluating
from tagstream.cli.options.experiment import Examining, Selecting, Tabling
from tagstream.cli.options.watching import Watching
from tagstream.cli.outputs import protect
from tagstream.cli.printing import aside
from tagstream.cli.progress import progress_bar
from tagstream.models.registry import Model
from tagstream.posts.errors import InputError
from tagstream.posts.source import Source
from tagstream.stream.evaluation import Evaluation
from tagstream.stream.observer import Observer
from tagstream.stream.predictions import PredictionsFile
from tagstream.stream.result import Interrupted, Result
from tagstream.stream.silence import Silence

if TYPE_CHECKING:
    from tagstream.stream.checkpoint import Checkpoints, Identity

Show = Callable[[Result], None]


def conduct(evaluation: Evaluation, source: Source, show: Show) -> None:
    lifetime.keep(evaluation)
    see_through(lambda: evaluation.run(source), show, lambda: source.total is None)


def see_through(run: Callable[[], Result], show: Show, is_endless: Callable[[], bool]) -> None:
    """Run and show the result, also after Ctrl-C, which is how an endless stream ends."""
    lifetime.started()
    try:
        with aside():
            result = run()
        show(result)
    except Interrupted as stop:
        show(stop.result)
        raise click.exceptions.Exit(0 if is_endless() else lifetime.INTERRUPTED) from None
    if result.rejected and not result.posts:
        raise InputError(f"all {result.rejected:,} records were rejected")


def show_combined(result: Result, metrics: Sequence[str], tabling: Tabling) -> None:
    """Show a group's result, which no observer has had the chance to add measures to."""
    for name, scores in result.scores.items():
        result.models[name] |= scores.means(metrics)
    result.settings |= {"metrics": list(metrics)} if metrics else {}
    Examining(tabling, (), False, False, (), 0).show(result)


class Setup(ExitStack):
    """The models, observers and checkpoints that options ask for. Entering takes the port."""

    def __init__(
        self,
        evaluating: Evaluating,
        examining: Examining,
        watching: Watching,
        durability: Durability,
        predictions: Path | None,
        seed: int,
        selecting: Selecting | None = None,
    ) -> None:
        super().__init__()
        protect()
        self.evaluating, self.examining, self.watching = evaluating, examining, watching
        self.durability, self.predictions, self.seed = durability, predictions, seed
        self._selecting = selecting
        self._checkpoints: Checkpoints | None = None
        self._models = self.new_models()
        self.settings = replace(evaluating.settings, forget=durability.forget)
        self.observers: list[Observer] = [*examining.observers(seed, selecting), Silence()]

    def __enter__(self) -> Self:
        self.observers += self.enter_context(self.watching.open())
        return self

    def new_models(self) -> dict[str, Model]:
        default = self._selecting.default_models if self._selecting else ()
        return self.evaluating.models(self.seed, default)

    def position(self, identity: "Callable[[], Identity]") -> dict[str, Any] | None:
        """Where the checkpoint left the source, if there is one. `identity` is the source's."""
        if not self.durability.checkpoint:
            return None
        from tagstream.stream.checkpoint import Checkpoints

        checkpoints = Checkpoints(self.durability.checkpoint, self.durability.checkpoint_every)
        self._checkpoints = self.enter_context(checkpoints)
        checkpoints.expect(self._models, self.settings, self._own_identity() | identity())
        return checkpoints.position

    def conduct(self, source: Source, show: Show, history: Source | None = None) -> None:
        observers = [*self.observers, *progress_bar()]
        observers += [PredictionsFile(self.predictions)] if self.predictions else []
        evaluation = Evaluation(self._models, self.settings, observers)
        if self._checkpoints:
            self._checkpoints.attach(evaluation)
        if history is not None:
            evaluation.warm_start(history)
        conduct(evaluation, source, show)

    def _own_identity(self) -> "Identity":
        examining, suite = self.examining, self._selecting and self._selecting.suite
        has_tests = bool(examining.intervals or examining.against or suite)
        return {
            "--seed": self.seed,
            "--predictions": self.predictions is not None,
            "--suite": suite,
            "--splits": examining.splits,
            "--intervals or --against": has_tests,
            "--metric": list(examining.metrics) if has_tests else None,
        }
