"""Bundling of options, so that a command takes a few settings objects and not thirty values."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import click

from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def option_group(name: str, build: Callable[..., Any], *options: Decorator) -> Decorator:
    """Add `options` to a command, which receives `build(...)` of their values as `name`."""
    taken = list(inspect.signature(build).parameters)

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def bundled(**values: Any) -> Any:
            group = build(**{key: values.pop(key) for key in taken})
            return command(**values, **{name: group})

        decorated: Callable[..., Any] = bundled
        for option in reversed(options):
            decorated = option(decorated)
        return decorated

    return decorate


class Parsed(click.ParamType[Any]):
    """An option's type, from a function that raises `InputError` on text it cannot take."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name = name
        self.parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self.parse(value) if isinstance(value, str) else value
        except InputError as error:
            self.fail(str(error), param, ctx)


DURATION = Parsed("duration", parse_duration)

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**31 - 1), default=0, help="Seed of every random choice."
)
