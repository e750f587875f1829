"""Commands whose flags, variables, config keys and help all come from definitions of options."""

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import click

from tagstream.cli.logs import Logging, show_logs
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import InputError
from tagstream.posts.options import FLAG, Option, Options, one_of, option, path, resolved

MAIN = "Main options"

_CONFIG = Option(
    "config", None, "Take options from a TOML file, or repeat a --json result.", path(), MAIN
)


@dataclass(frozen=True)
class Printing(Options):
    as_json: bool = option(False, FLAG, "Print one JSON object.", "--json", heading=MAIN)


@dataclass(frozen=True)
class TablePrinting(Printing):
    heading = "Output"

    table: str = option(
        "text", one_of("text", "csv", "markdown", "latex"), "How tables are printed."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.as_json and self.table != "text":
            raise InputError(f"--json and --table {self.table} both want standard output")


def takes(
    *groups: type[Options],
    arguments: Sequence[str] = (),
    main: Sequence[str] = (),
    without: Collection[str] = (),
    defaults: dict[str, Any] | None = None,
) -> Callable[[Callable[..., None]], click.Command]:
    """Make a command of a function that takes one of each of `groups`.

    The options named in `arguments` are given by position. Help lists those of `main` first.
    Those in `without` have no flag. `defaults` replace the options' own.
    """
    known = {name: one for group in groups for name, one in group.definitions().items()}
    known |= Logging.definitions()
    shown = {name: replace(known[name], heading=MAIN) for name in main} | {"config": _CONFIG}
    shown |= {
        name: one for name, one in known.items() if name not in (*shown, *arguments, *without)
    }

    def decorate(function: Callable[..., None]) -> click.Command:
        def call(**typed: Any) -> None:
            show_logs(Logging(_value(known["log_format"], typed["log_format"]) or "text"))
            given = {name: _value(one, typed[name]) for name, one in shown.items()}
            given |= {name: typed[name] for name in arguments}
            values = resolved({name: v for name, v in given.items() if v is not None}, known)
            show_logs(Logging.among(values))  # which a config file may have set
            function(*(group.among((defaults or {}) | values) for group in groups))

        return _Command(
            function.__module__.rpartition(".")[2],
            callback=call,
            help=function.__doc__,
            params=[
                *(click.Argument([name], required=False) for name in arguments),
                *(
                    _Flag(one, (defaults or {}).get(name, one.default))
                    for name, one in shown.items()
                ),
            ],
        )

    return decorate


class _Flag(click.Option):
    """It only collects text. A flag that is repeated is collected too, so that none is dropped."""

    def __init__(self, definition: Option, default: Any) -> None:
        kind, help = definition.kind, definition.help
        if kind is not FLAG and default not in (None, ()):
            values = default if definition.many else [default]
            spell = format_duration if kind.metavar == "DURATION" else str
            help += f"  [default: {', '.join(map(spell, values))}]"
        how: dict[str, Any] = {"is_flag": True, "default": None}
        if kind is not FLAG:
            how = {"multiple": True, "metavar": kind.metavar}
        super().__init__([definition.name, *definition.flags], help=help, **how)
        self.heading = definition.heading


class _Command(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {MAIN: []}
        for parameter in self.get_params(ctx):
            if record := isinstance(parameter, click.Option) and parameter.get_help_record(ctx):
                sections.setdefault(getattr(parameter, "heading", MAIN), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records, col_max=26)


def _value(definition: Option, typed: Any) -> Any:
    """What was typed or else set in the environment, or `None`."""
    if typed in (None, ()):
        name = definition.flag.partition("/")[0][2:].upper().replace("-", "_")
        if not (text := os.environ.get(f"TAGSTREAM_{name}")):
            return None
        if definition.kind is FLAG:
            return click.BOOL(text)
        return text.split() if definition.many else text
    if definition.many or definition.kind is FLAG:
        return typed
    if len(set(typed)) > 1:
        raise InputError(f"{definition.flag} takes one value, but is given {len(typed)}")
    return typed[0]
