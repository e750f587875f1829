"""One list of tags, suggestions or topics, however it is spelled."""

import csv
import re
from ast import literal_eval
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from tagstream.posts.errors import InputError
from tagstream.posts.fields.names import NONE
from tagstream.posts.fields.values import present, read_text
from tagstream.posts.post import Topics, clean_tags, clean_topics, normalize_tag

MARKS = "|,;"
SPACE = " "
LIST = "list"
"""In place of a separator: `["a", "b"]`, `['a', 'b']`, `{a,b}` or `<a><b>`."""

BRACKETED = r"^\s*(\[.*\]|\{.*\}|(<[^<>]*>)+)\s*$"
NO_TAGS = "[none]"
"""What YouTube writes in place of an empty list."""

TAG_KEYS = ("name", "text", "tag", "term", "title", "label", "value", "slug")
"""Where a tag that is an object keeps its text."""


class Form(NamedTuple):
    """Texts that fit `pattern` are lists: cut `ends` characters off each end, and split."""

    pattern: str
    ends: int
    separator: str
    noise: str = ""
    """A character to remove first."""


def _quoted(quote: str, comma: str) -> Form:
    item = rf"{quote}[^{quote}\\\x00-\x1f]*{quote}"
    return Form(rf"\[{item}(?:{comma}{item})*\]", 2, quote + comma + quote)


_ELEMENT = r'(?:[^{}",\\\x00-\x1f]*|"[^",\\\x00-\x1f]*")'
LIST_FORMS = (
    *(_quoted(quote, comma) for comma in (", ", ",") for quote in "'\""),
    Form(r"(?:<[^<>]*>)+", 1, "><"),
    Form(rf"\{{{_ELEMENT}(?:,{_ELEMENT})*\}}", 1, ",", noise='"'),  # PostgreSQL's
    Form(r"""\[[^\[\]{}'"\\\x00-\x1f]*\]""", 1, ","),
    _quoted("'", " "),  # NumPy's
)
"""The spellings that need no parser. Python and Arrow read these patterns alike."""

_LIST_FORMS = [(re.compile(form.pattern), form) for form in LIST_FORMS]
_WEIGHTED = re.compile(r"(.+)_(\d*\.\d+(?:[eE][-+]?\d+)?|\d+[eE][-+]\d+)")


def read_tags(value: object, separator: str | None) -> tuple[str, ...]:
    """Distinct normalised tags in order. With no separator, it must be plain from the value."""
    return clean_tags(_items(value, separator, "tags"))


def read_suggested(value: object, separator: str | None) -> list[str]:
    """Suggestions normalised like tags, but in their own order."""
    if not isinstance(value, Iterable | None):
        raise InputError("suggested must be a list of tags")
    items = _items(value, separator, "suggested")
    clean_tags(items)  # for its limits
    return [tag for tag in dict.fromkeys(map(normalize_tag, items)) if tag]


def read_topics(value: Any) -> Topics:
    """Topics from an object, a list or pairs, or from text such as `networks_0.68,music_0.32`."""
    if isinstance(value, str):
        if value.startswith(("{", "[")):
            with suppress(orjson.JSONDecodeError):
                return clean_topics(orjson.loads(value))
        pairs = ((topic, _WEIGHTED.fullmatch(topic)) for topic in map(str.strip, value.split(",")))
        value = dict((m[1], float(m[2])) if m else (topic, 1.0) for topic, m in pairs if topic)
    elif isinstance(value, list | tuple) and all(type(v) is tuple and len(v) == 2 for v in value):
        value = dict(value)
    if isinstance(value, dict):  # a row of an Arrow struct has the other rows' topics, as nulls
        value = {topic: weight for topic, weight in value.items() if weight is not None}
    return clean_topics(value)


def _items(value: object, separator: str | None, field: str) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        value = _split(read_text(value, field), separator)
    return [read_text(item, "a tag") if type(item) is str else _tag(item) for item in value]


def _tag(item: object) -> str:
    if isinstance(item, Mapping) and (key := next((k for k in TAG_KEYS if k in item), None)):
        kind = item.get("type")  # ActivityPub lists mentions and emoji among the tags
        if kind in ("Mention", "Emoji"):
            return ""
        return _tag(item[key]).removeprefix("#" if kind == "Hashtag" else "")
    if (item := present(item)) is None:
        raise InputError("a tag is null")
    return read_text(item, "a tag")


def _split(text: str, separator: str | None) -> list[Any]:
    if separator == NONE:
        return [text]
    if text == NO_TAGS:
        return []
    separator = separator or _evident_separator(text)
    if separator == LIST:
        return _unbracket(text.strip()) if text.strip() else []
    return text.split(None if separator == SPACE else separator)


def _evident_separator(text: str) -> str:
    if re.match(BRACKETED, text):
        return LIST
    marks = [mark for mark in MARKS if mark in text]
    if len(marks) > 1 or (not marks and len(text.split()) > 1):
        raise InputError(f"it is unclear how to split {text[:40]!r}: give --tag-separator")
    return marks[0] if marks else SPACE


def _python_literal(text: str) -> object:
    """Only what JSON could hold too, which rules out bytes and broken Unicode."""
    return orjson.loads(orjson.dumps(literal_eval(text)))


def _unbracket(text: str) -> list[Any]:
    for pattern, form in _LIST_FORMS:
        if pattern.fullmatch(text):
            return text[form.ends : -form.ends].replace(form.noise, "").split(form.separator)
    ends, inside = text[0] + text[-1], text[1:-1]
    if ends == "[]":
        for parse in (orjson.loads, _python_literal):
            with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                items = parse(text)
                # Python would join texts that have no comma between them.
                if isinstance(items, list) and not re.search(r"""[^ ,\[]['"]\s+['"]""", text):
                    return items
    if ends == "{}":
        with suppress(csv.Error):
            return next(csv.reader([inside], escapechar="\\", skipinitialspace=True), [])
    raise InputError(f"tags must be a list, not {text[:40]!r}")
