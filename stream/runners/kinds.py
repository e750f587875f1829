"""Which runner takes which model."""

from tagstream.stream.runners.base import ModelRunner
from tagstream.stream.runners.batched import BatchRunner
from tagstream.stream.runners.compiled import CompiledRunner
from tagstream.stream.runners.logged import LoggedRunner
from tagstream.stream.runners.python import PythonRunner
from tagstream.stream.runners.remote import RemoteRunner

RUNNERS: list[type[ModelRunner]] = [
    CompiledRunner,
    LoggedRunner,
    RemoteRunner,
    BatchRunner,
    PythonRunner,
]
"""The first that accepts a model runs it."""


def runner_for(model: object) -> type[ModelRunner]:
    if CompiledRunner.accepts(model) and model.needs_supplies:
        from tagstream.stream.runners.supplied import SuppliedRunner  # it imports all of `blend`

        return SuppliedRunner
    return next(runner for runner in RUNNERS if runner.accepts(model))
