"""Lists that were written as one text: tags, suggestions and topics."""

import csv
import re
from ast import literal_eval
from contextlib import suppress

import orjson

from tagstream.posts.errors import InputError
from tagstream.posts.fields.names import NONE
from tagstream.posts.post import Topics, clean_name, clean_tags, clean_topics, normalize_tag

MARKS = "|,;"
SPACE = " "
LIST = "list"
"""In place of a separator: `["a", "b"]`, `['a', 'b']`, `{a,b}` or `<a><b>`."""

BRACKETED = r"^\s*(\[.*\]|\{.*\}|(<[^<>]*>)+)\s*$"

_WEIGHTED = re.compile(r"(.+)_(\d*\.\d+(?:[eE][-+]?\d+)?|\d+[eE][-+]\d+)")


def split_list(text: str, separator: str | None) -> list[object]:
    """The items of `text`. With no separator given, it must be plain from the text itself."""
    separator = separator or _evident_separator(text)
    if separator == LIST:
        return _unbracket(text.strip()) if text.strip() else []
    if separator == NONE:
        return [text]
    return [*text.split(None if separator == SPACE else separator)]


def clean_suggested(value: object, separator: str | None = None) -> list[str]:
    """Suggestions normalised like tags, but in their own order."""
    if isinstance(value, str):
        value = split_list(value, None if separator == NONE else separator)
    if not isinstance(value, list | tuple | None):
        raise InputError("suggested must be a list of tags")
    kept = clean_tags(value or ())
    ranked = dict.fromkeys(normalize_tag(clean_name(t, "a tag")) for t in value or () if t != "")
    return [tag for tag in ranked if tag] if kept else []


def read_topics(value: object) -> Topics:
    """Topics from an object or a list, or from text such as `networks_0.68,music_0.32`."""
    if isinstance(value, str):
        if value.startswith(("{", "[")):
            with suppress(orjson.JSONDecodeError):
                return clean_topics(orjson.loads(value))
        pairs = ((topic, _WEIGHTED.fullmatch(topic)) for topic in map(str.strip, value.split(",")))
        value = dict((m[1], float(m[2])) if m else (topic, 1.0) for topic, m in pairs if topic)
    return clean_topics(value)


def _evident_separator(text: str) -> str:
    if re.match(BRACKETED, text):
        return LIST
    marks = [mark for mark in MARKS if mark in text]
    if len(marks) > 1 or (not marks and len(text.split()) > 1):
        raise InputError(f"it is unclear how to split {text[:40]!r}: give --tag-separator")
    return marks[0] if marks else NONE


def _python_literal(text: str) -> object:
    """Only what JSON could hold too, which rules out bytes and broken Unicode."""
    return orjson.loads(orjson.dumps(literal_eval(text)))


def _unbracket(text: str) -> list[object]:
    ends, inside = text[0] + text[-1], text[1:-1]
    if ends == "<>":
        return [*inside.split("><")]
    if ends == "[]":
        for parse in (orjson.loads, _python_literal):
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                items = parse(text)
                if isinstance(items, list) and "' '" not in text:  # NumPy prints no commas
                    return items
    if ends == "{}" or (ends == "[]" and not re.search("['\"]", inside)):
        with suppress(csv.Error):
            return [*next(csv.reader([inside], escapechar="\\", skipinitialspace=True), [])]
    raise InputError(f"{text[:40]!r} is not a list of tags")
