"""The shape of a service's requests and answers."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import orjson

from tagstream.models.answers import CallFailed, Ranked, clean_answer
from tagstream.posts.errors import InputError

_FIELDS = ("user", "resource", "time", "text", "body", "topics")
_HEADER = re.compile(r"([!#-'*+.^-`|~\w-]+):[ \t]*([\t -~]*)", re.ASCII)

_Filler = Callable[[Mapping[str, Any], Any], Any]


class Template:
    """A request's body. Without a shape it is `x` with one more field, `top` or `tags`.

    A shape is JSON, or the path of a file of it, in which a string such as `"$user"` stands for
    that field of `x`, `"$x"` for all of it, `"$x.NAME"` for an extra field, and `"$$"` for `$`.
    """

    def __init__(self, parameter: str, shape: Any, field: str) -> None:
        self._parameter, self._field = parameter, field
        if isinstance(shape, str | os.PathLike):
            try:
                is_inline = str(shape).lstrip().startswith(("{", "["))
                shape = orjson.loads(str(shape) if is_inline else Path(shape).read_bytes())
            except (OSError, ValueError) as error:
                raise InputError(f"{parameter} must be JSON or a file of it: {error}") from None
        self._fill = None if shape is None else self._filler(shape)

    def body(self, x: Mapping[str, Any], value: Any) -> bytes:
        if type(time := x.get("time")) is float and time.is_integer():
            x = {**x, "time": int(time)}  # a typed service may read only integers
        return orjson.dumps(self._fill(x, value) if self._fill else {**x, self._field: value})

    def _filler(self, shape: Any) -> _Filler:
        if isinstance(shape, dict):
            members = {key: self._filler(member) for key, member in shape.items()}
            return lambda x, value: {key: fill(x, value) for key, fill in members.items()}
        if isinstance(shape, list):
            items = list(map(self._filler, shape))
            return lambda x, value: [fill(x, value) for fill in items]
        if not isinstance(shape, str) or not shape.startswith("$"):
            return lambda x, value: shape
        name = shape[1:]
        if name.startswith("$"):
            return lambda x, value: name
        if name == self._field:
            return lambda x, value: value
        if name == "x":
            return lambda x, value: dict(x)
        if name in _FIELDS or name.startswith("x."):
            key, default = name.removeprefix("x."), "" if name in ("text", "body") else None
            return lambda x, value: x.get(key, default)
        known = ", ".join(f"${field}" for field in (*_FIELDS, self._field, "x", "x.NAME"))
        raise InputError(f"{self._parameter} has {shape}, which is not one of {known}")


def read_tags(body: bytes, path: str, top: int) -> Ranked:
    """The tags at a dotted path in an answer. The path `.` is the whole answer."""
    try:
        found = orjson.loads(body)
    except ValueError:
        raise CallFailed("malformed", "the answer is not JSON") from None
    try:
        for key in path.split("."):
            if not key:
                continue
            if type(found) is not list:
                found = found[key]
            else:
                found = found[int(key)] if key.isdecimal() else [item[key] for item in found]
        if found is not None:
            return clean_answer(found, top)
    except (LookupError, TypeError, ValueError):
        pass
    raise CallFailed("malformed", f"the answer has no list of tags at {path!r}; see answer=")


def headers_from_environment(headers: str | None, bearer: str | None) -> dict[str, str]:
    """No message shows a value, nor a parameter: that could be a secret typed by mistake."""

    def read(parameter: str, variable: str) -> str:
        if not (value := os.environ.get(str(variable), "").strip()):
            raise InputError(f"{parameter} must name an environment variable that is set")
        return value

    lines = ["Content-Type: application/json"]
    lines += read("headers", headers).splitlines() if headers else []
    lines += [f"Authorization: Bearer {read('bearer', bearer)}"] if bearer else []
    found = {}
    for line in filter(None, map(str.strip, lines)):
        if not (match := _HEADER.fullmatch(line)):
            raise InputError("each line of the headers must be `Name: value`, in plain ASCII")
        found[match[1].title()] = match[2]
    return found
