"""Keeping a command's output files off its inputs, and off one another."""

import os
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path

import click

from tagstream.posts.errors import InputError

_OUTPUTS = ("predictions", "report", "save_bad")


def protect(read: Iterable[os.stat_result] = ()) -> list[os.stat_result]:
    """Refuse an output that is a file just `read`, or any other in use. Returns all the inputs."""
    context = click.get_current_context()
    paths = {n: Path(v) for n, v in context.params.items() if n == "file" or isinstance(v, Path)}
    outputs = {f"--{n.replace('_', '-')}": paths.pop(n) for n in _OUTPUTS if n in paths}
    inputs: list[os.stat_result] = context.meta.setdefault(__name__, [])
    inputs += read
    inputs += (path.stat() for path in paths.values() if path.is_file())

    for option, path in outputs.items():
        if path.is_file() and any(os.path.samestat(path.stat(), used) for used in inputs):
            raise InputError(f"{option} would overwrite the input, {path}")
    for (first, path), (second, other) in combinations(outputs.items(), 2):
        if path.resolve() == other.resolve() and (path.is_file() or not path.exists()):
            raise InputError(f"{second} would overwrite {path}, which is for {first}")
    return inputs
