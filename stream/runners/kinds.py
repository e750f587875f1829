"""Which runner takes which model."""

from tagstream.stream.runners.base import ModelRunner
from tagstream.stream.runners.batched import BatchRunner
from tagstream.stream.runners.compiled import CompiledRunner
from tagstream.stream.runners.logged import LoggedRunner
from tagstream.stream.runners.python import PythonRunner
from tagstream.stream.runners.remote import RemoteRunner
from tagstream.stream.runners.supplied import SuppliedRunner

RUNNERS: list[type[ModelRunner]] = [
    SuppliedRunner,
    CompiledRunner,
    LoggedRunner,
    RemoteRunner,
    BatchRunner,
    PythonRunner,
]
"""The first that accepts a model runs it."""


def runner_for(model: object) -> type[ModelRunner]:
    return next(runner for runner in RUNNERS if runner.accepts(model))
