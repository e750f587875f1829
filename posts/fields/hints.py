"""What to tell a user whose options do not fit the data."""

import difflib
import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from tagstream.posts.errors import InputError
from tagstream.posts.fields.layout import Layout
from tagstream.posts.fields.lists import BRACKETED, LIST, MARKS
from tagstream.posts.fields.names import NONE, REQUIRED, flag_of, plain
from tagstream.posts.fields.options import Fields
from tagstream.posts.fields.times import DAY_AND_MONTH, Clock, is_likely, read_number

_LISTED = 30
_UNKNOWN = ""
_TELLING = {
    "user": "user|author|owner|channel|account|member|sender|poster|person|who|by$|login|nick|id#2",
    "time": "creat|add|post|publish|time|date|when|at$",
    "tags": "tag|label|keyword|categor|topic|subject|genre|flair",
}

Sample = Mapping[str, Sequence[object]]
"""Some values of each column, by its name."""


class MissingFields(InputError):
    """Names all that is missing at once. `guesses` are the options that would probably mend it."""

    def __init__(
        self, layout: Layout, sample: Sample, missing: Sequence[str] = (), advice: str = ""
    ) -> None:
        missing, chosen = missing or layout.missing, layout.fields.chosen
        wanted = (f"field {chosen[f]!r}" if chosen[f] else f"{f} field" for f in missing)
        listed = ", ".join(repr(name[:40]) for name in [*sample][:_LISTED])
        listed += ", …" * (len(sample) > _LISTED)
        flags = ", ".join(flag_of(field) for field in missing)
        self.cause = (
            f"there is no {' and no '.join(wanted)} among [{listed}]"
            f": name {'them' if missing[1:] else 'it'} with {flags}"
            + "; --user-field none makes all the posts one user's" * ("user" in missing)
            + advice
        )
        free = {
            name: values for name, values in sample.items() if name not in layout.names.values()
        }
        self.guesses: dict[str, str] = {}
        for field in sorted(missing, key=lambda field: field == "user"):
            self.guesses[f"{field}_field"] = name = _guess(field, chosen[field], free)
            free.pop(name, None)
        if _UNKNOWN in self.guesses.values() or self.guesses.keys() - Fields.definitions().keys():
            self.guesses = {}
        options = (f"--{key.replace('_', '-')} {shlex.quote(v)}" for key, v in self.guesses.items())
        super().__init__(self.cause + f". Perhaps: {' '.join(options)}" * bool(self.guesses))


def _guess(field: str, misspelled: str | None, sample: Sample) -> str:
    if near := difflib.get_close_matches(misspelled or "", [*filter(None, sample)], 1):
        return near[0]
    if field not in REQUIRED:
        return NONE

    def fit(name: str) -> tuple[float, ...]:
        values = [value for value in sample[name] if value not in (None, "")] or [None]
        is_named = bool(re.search(_TELLING[field], name.casefold()))
        times, lists = (sum(map(test, values)) / len(values) for test in (_is_time, _is_list))
        if field == "time":
            return times, is_named
        if field == "tags":
            return times < 1 and is_named + lists + 0.1, isinstance(values[0], list)
        return times < 1 and is_named and values != [None], plain(name).endswith("id")

    best = max(sample, key=fit, default=None)
    return best if best and fit(best)[0] else NONE if field == "user" else _UNKNOWN


def _is_time(value: object) -> bool:
    with suppress(InputError):
        return bool(is_likely(Clock().read(value), "s"))
    return _has_day_and_month(value)


def _is_list(value: object) -> bool:
    return isinstance(value, list) or bool(re.search(f"[{MARKS}]|{BRACKETED}", str(value)))


def _is_number(value: object) -> bool:
    with suppress(InputError):
        return read_number(str(value)) is not None
    return True


def _has_day_and_month(value: object) -> bool:
    return isinstance(value, str) and bool(re.match(DAY_AND_MONTH, value.strip()))


def _is_text(value: object) -> bool:
    return isinstance(value, str | int | float)


_ACTS_ON: dict[str, tuple[tuple[str, ...], Callable[[object], bool], str]] = {
    "tag_separator": (("tags", "suggested"), _is_text, "the tags are lists already"),
    "time_unit": (("time",), _is_number, "no time is a number"),
    "time_format": (("time",), _is_text, "the times are dates already"),
    "day_first": (("time", "date"), _has_day_and_month, "no time is written like 03/04/2020"),
}


def idle_options(
    fields: Fields, blocks: Iterable[Mapping[str, Iterable[object]]]
) -> dict[str, str]:
    """A sentence for each spelling option that acts on no value in `blocks`, which are by field."""
    idle = {name for name, value in fields.given().items() if name in _ACTS_ON and value != LIST}
    for block in blocks if idle else ():
        for name in sorted(idle):
            acts_on, test, _ = _ACTS_ON[name]
            if any(test(value) for field in acts_on for value in block.get(field, ())):
                idle.remove(name)
        if not idle:
            break
    known = fields.definitions()
    return {name: f"{known[name].flag} has no effect: {_ACTS_ON[name][2]}" for name in sorted(idle)}
