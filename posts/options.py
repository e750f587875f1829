"""One definition of each option, from which flags, config keys and Python keywords all follow.

Modules that define options import no heavy library, so that `--help` is quick.
"""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import date
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from tagstream.posts.config import read_config
from tagstream.posts.durations import parse_duration
from tagstream.posts.errors import InputError


class Kind(NamedTuple):
    """A type of value. `parse` takes text or a Python value, and leaves its own results alone."""

    metavar: str
    parse: Callable[[Any], Any]


@dataclass(frozen=True)
class Option:
    """Made by `option`, and named by the field that holds it."""

    name: str
    default: Any
    help: str
    kind: Kind
    heading: str
    spellings: Sequence[str] = ()
    """Its flags, if they are not just its name. A pair such as `--a/--b` gives true or false."""

    many: bool = False
    """Whether it is a list, for which the flag is repeated."""

    needs: str | None = None
    """Another option, without which this one would do nothing."""

    @property
    def flags(self) -> Sequence[str]:
        return self.spellings or ["--" + self.name.replace("_", "-")]

    @property
    def flag(self) -> str:
        return next(flag for flag in self.flags if flag.startswith("--"))

    @property
    def is_output(self) -> bool:
        return self.kind.metavar.startswith("OUT") or self.name == "save_bad"

    def parse(self, value: Any) -> Any:
        if value is None and not self.default:
            return self.default
        try:
            if not self.many:
                return self.kind.parse(value)
            is_one = isinstance(value, str | PathLike) or not isinstance(value, Iterable)
            return tuple(map(self.kind.parse, [value] if is_one else value))
        except InputError as error:
            raise InputError(f"{self.flag}: {error}") from None


def option(default: Any, kind: Kind, help: str, *spellings: str, **more: Any) -> Any:
    """A field of `Options`. The keywords are those of `Option`."""
    described = {"kind": kind, "help": help, "spellings": spellings, **more}
    return field(default=default, metadata={"option": described})


@dataclass(frozen=True)
class Options:
    """A frozen dataclass whose fields are each an `option`, or a group of other `Options`.

    Users see one flat list of names. Groups that define the same name get the same value.
    """

    heading: ClassVar[str] = "Options"
    """Where `--help` lists these."""

    def __post_init__(self) -> None:
        known = self.definitions()
        for name in [f.name for f in fields(self) if "option" in f.metadata]:
            object.__setattr__(self, name, known[name].parse(getattr(self, name)))
        values = self.values()
        for name in self.given():
            if (needed := known[name].needs) in known and not values[needed]:
                raise InputError(f"{known[name].flag} needs {known[needed].flag}")

    @classmethod
    def definitions(cls) -> dict[str, Option]:
        return _definitions(cls)  # type: ignore[arg-type]

    @classmethod
    def of(cls, **values: Any) -> Self:
        """From options by their names or flags, over those of a `config` file if one is named."""
        return cls.among(resolved(values, cls.definitions()))

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """From those of `values` that are its own."""
        own = {f.name: values[f.name] for f in fields(cls) if f.name in values}
        return cls(**own | {name: group.among(values) for name, group in _groups(cls).items()})

    def updated(self, **changes: Any) -> Self:
        return self.among(self.values() | by_name(changes, self.definitions()))

    def values(self) -> dict[str, Any]:
        """Every option's value, by name."""
        found = {f.name: getattr(self, f.name) for f in fields(self) if "option" in f.metadata}
        for name in _groups(type(self)):
            found |= getattr(self, name).values()
        return found

    def given(self) -> dict[str, Any]:
        """The values that are not the defaults."""
        known = self.definitions()
        return {name: v for name, v in self.values().items() if v != known[name].default}

    def refuse(self, reason: str, *names: str) -> None:
        """Raise if one of the named options was given, or any if none is named."""
        for name in self.given():
            if name in names or not (names or name == "seed"):
                raise InputError(f"{self.definitions()[name].flag} {reason}")

    def command_line(self) -> list[str]:
        """The words that give the values which are not the defaults."""
        known, words = self.definitions(), []
        for name, value in self.given().items():
            flag, _, opposite = known[name].flag.partition("/")
            if isinstance(value, bool):
                words.append(flag if value else opposite)
                continue
            plain = _plain(value)
            if not known[name].many:
                plain = [",".join(plain) if isinstance(plain, list) else plain]
            for one in plain:
                spelled = str(one).removesuffix(".0" if isinstance(one, float) else "")
                words += [spelled] if name == "file" else [flag, spelled]
        return words

    def to_dict(self) -> dict[str, Any]:
        """`values` as JSON holds them."""
        return {name: _plain(value) for name, value in self.values().items()}


def resolved(values: Mapping[str, Any], known: Mapping[str, Option]) -> dict[str, Any]:
    """`values` by name, with the file that `config` names beneath them."""
    given = by_name({key: value for key, value in values.items() if key != "config"}, known)
    if (file := values.get("config")) is None:
        return given
    try:
        stored = by_name(read_config(path().parse(file)), known)
        for name, value in (stored | given).items():
            output = known[name].parse(value) if known[name].is_output else None
            if output and Path(output).exists() and Path(output).samefile(file):
                raise InputError(f"{known[name].flag} would overwrite it")
        for name in stored.keys() - given.keys():
            if "***" in str(known[name].parse(stored[name])):
                raise InputError(f"a secret was masked in {known[name].flag}, so give that again")
    except InputError as error:
        raise InputError(f"{file}: {error}") from None
    return stored | given


def by_name(values: Mapping[str, Any], known: Mapping[str, Option]) -> dict[str, Any]:
    """`values` under the options' names. A key may also be a flag, as `drop-tag` is."""
    flags = {flag: name for name, one in known.items() for flag in one.flags if "/" not in flag}
    names = {flag[2:].replace("-", "_"): name for flag, name in flags.items() if flag[:2] == "--"}
    names |= {name: name for name in known}
    found = {}
    for key, value in values.items():
        name = names.get(key.replace("-", "_"))
        if name is None:
            nearest = difflib.get_close_matches(key.replace("-", "_"), names, 1, 0)
            raise InputError(f"there is no option {key!r} here; the nearest is {nearest[0]!r}")
        if name in found:
            raise InputError(f"{known[name].flag} is given twice, once as {key!r}")
        found[name] = value
    return found


def _groups(cls: type[Options]) -> dict[str, type[Options]]:
    makers: dict[str, Any] = {f.name: f.default_factory for f in fields(cls)}
    return {name: m for name, m in makers.items() if isinstance(m, type) and issubclass(m, Options)}


@cache
def _definitions(cls: Any) -> dict[str, Option]:
    found: dict[str, Option] = {}
    for f in fields(cls):
        if group := _groups(cls).get(f.name):
            found |= {name: one for name, one in group.definitions().items() if name not in found}
        elif described := f.metadata.get("option"):
            found[f.name] = Option(f.name, f.default, **{"heading": cls.heading} | described)
    return found


def _plain(value: Any) -> Any:
    if hasattr(value, "as_option"):  # which may be a named tuple
        return value.as_option()
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if isinstance(value, date):
        return value.isoformat()
    return value if isinstance(value, str | int | float | None) else str(value)


def _checked(metavar: str, what: str, types: Any, convert: Callable[[Any], Any]) -> Kind:
    def parse(value: Any) -> Any:
        if not isinstance(value, types):
            raise InputError(f"{value!r} is not {what}")
        return convert(value)

    return Kind(metavar, parse)


def text(metavar: str, convert: Callable[[str], Any] = str) -> Kind:
    return _checked(metavar, "text", str, convert)


def path(metavar: str = "FILE") -> Kind:
    """A `metavar` that begins with OUT says that the file is written, so may not be an input."""
    return _checked(metavar, "a path", str | PathLike, Path)


def one_of(*choices: str, metavar: str | None = None) -> Kind:
    def parse(value: Any) -> Any:
        if value not in choices:
            raise InputError(f"{value!r} is not one of {', '.join(choices)}")
        return value

    return Kind(metavar or "|".join(choices), parse)


def number(low: float = 0, high: float = math.inf, metavar: str = "N", whole: bool = False) -> Kind:
    """A finite number from `low` to `high`."""

    def parse(value: Any) -> float:
        try:
            found = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            found = math.nan
        if not (low <= found <= high and math.isfinite(found)) or (whole and found % 1):
            span = f"from {low:,} to {high:,}" if high < math.inf else f"of at least {low:,}"
            span = "above 0" + f" and at most {high:,}" * (high < math.inf) if low == TINY else span
            raise InputError(f"{value!r} is not a {'whole ' * whole}number {span}")
        return int(found) if whole else found

    return Kind(metavar, parse)


def count(low: int = 1, high: float = math.inf) -> Kind:
    return number(low, high, whole=True)


def _span(value: Any) -> float:
    if not (seconds := parse_duration(value)):
        raise InputError("it must be longer than 0")
    return seconds


def parse_address(text: str) -> tuple[str, int]:
    """The host and port of `[HOST:]PORT`. Without a host it is loopback."""
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or len(port) > 5 or int(port) > 65_535:
        raise InputError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:9464")
    return host.strip("[]") or LOOPBACK, int(port)


def _checked_address(value: object) -> str:
    parse_address(str(value))
    return str(value)


LOOPBACK = "127.0.0.1"

TINY = math.ulp(0)
"""As the `low` of a `number`: anything above 0."""

FLAG = _checked("", "true or false", bool, bool)
NAME = text("NAME")
DURATION = Kind("DURATION", parse_duration)
SPAN = Kind("DURATION", _span)
"""A duration above 0."""

ADDRESS = Kind("HOST:PORT", _checked_address)
"""Text that `parse_address` takes, kept as it was typed. A number is a port."""


def seed_option() -> Any:
    return option(0, count(0, 2**31 - 1), "Seed of every random choice.", heading="Main options")
