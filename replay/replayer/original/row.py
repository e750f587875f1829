"""One row as Python's objects, in which every number keeps its spelling."""

import json
from typing import Any

import orjson

from tagstream.posts.records import Record


class Number(str):
    """A JSON number as it was written, such as 1.10."""

    __slots__ = ()

    @property
    def is_whole(self) -> bool:
        return self.lstrip("-").isdecimal()


_DECODER = json.JSONDecoder(parse_int=Number, parse_float=Number)


def loads(text: str) -> Record:
    return _DECODER.raw_decode(text.lstrip())[0]  # type: ignore[no-any-return]


def dumps(value: Any) -> bytes:
    return orjson.dumps(value, _as_written, orjson.OPT_PASSTHROUGH_SUBCLASS)


def _as_written(number: Number) -> orjson.Fragment:
    return orjson.Fragment(str(number))
