"""The syntax of a model's description, `NAME[:key=value,...]`."""

import re
from contextlib import suppress

from tagstream.posts.errors import InputError

DOTTED = "name a class by its dotted path, such as folder.file.Class for folder/file.py"

_WORDS = {"true": True, "false": False, "none": None, "null": None}
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|.', re.DOTALL)
_KEY = re.compile(r"\s*\w+\s*=")


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """The name in a description, and its settings as text."""
    name, _, rest = spec.partition(":")
    if rest.startswith("//"):
        raise InputError("name a service as http:url=URL")
    settings: dict[str, str] = {}
    key = ""
    for setting in filter(None, split_outside_brackets(rest, ",")):
        if "://" in settings.get(key, "") and not _KEY.match(setting):  # a comma in a URL
            settings[key] += f",{setting}"
            continue
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals and value) or key in settings:
            hint = f"write each parameter once, as {name}:key=value,..."
            if rest.isidentifier() and rest[0].isupper():
                hint = DOTTED
            elif not equals and parse_value(key) != key:
                hint += "; `tune` takes several values as key=1|2"
            raise InputError(f"model {name}: {hint}")
        settings[key] = value
    return name.strip(), settings


def split_outside_brackets(text: str, separator: str) -> list[str]:
    """Brackets of any kind keep their contents together, and so do double quotes."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    if depth:
        raise InputError("in a model's description, a parenthesis or bracket is not closed")
    return parts


def unwrapped(text: str) -> str:
    """Without a pair of parentheses around all of it. `(a)+(b)` has none."""
    text = text.strip()
    is_wrapped = text[:1] + text[-1:] == "()" and len(split_outside_brackets(text, ")")) == 2
    return text[1:-1] if is_wrapped else text


def parse_value(text: str) -> object:
    """A number, a truth value, `None` or text. What is in parentheses is always text."""
    if (inner := unwrapped(text)) != text:
        return inner
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)
