"""JSON: an object a message, or JSON Lines.

Arrow's parser is quick, but gives up on all the messages if one is odd, and is lenient where
orjson is not. So it gets only those that match a pattern made from one of them: the same keys in
the same order, with values of the same types.
"""

import random
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tagstream.posts.arrays import Integers, content, matches, owners
from tagstream.posts.codecs import Codec
from tagstream.posts.errors import InputError
from tagstream.posts.fields.columns import Column
from tagstream.posts.fields.layout import KeyPath
from tagstream.posts.post import MAX_LINE_BYTES
from tagstream.posts.records import Columns, Record, Records, paths_of, pick, shape_of

_WORTHWHILE = 256  # messages that match a pattern
_MISSES = 4  # patterns that are tried in vain
_LONGEST_PATTERN = 40_000

_SPACE = r"[ \t\r\n]*"
_NEXT = r"[\x80-\xbf]"
_HEX = "[0-9a-fA-F]"
_CHARACTERS = (
    r"[ !#-\[\]-\x7f]",
    r'\\["\\/bfnrt]',
    rf"\\u(?:[0-9a-ce-fA-CE-F]{_HEX}|[dD][0-7]|[dD][89abAB]{_HEX}{{2}}\\u[dD][c-fC-F]){_HEX}{{2}}",
    rf"(?:[\xc2-\xdf]|\xe0[\xa0-\xbf]|[\xe1-\xec\xee\xef]{_NEXT}|\xed[\x80-\x9f]){_NEXT}",  # UTF-8
    rf"(?:\xf0[\x90-\xbf]|[\xf1-\xf3]{_NEXT}|\xf4[\x80-\x8f]){_NEXT}{{2}}",
)
_TEXT = f'"(?:{"|".join(_CHARACTERS)})*"', pa.string()
_SCALARS = {  # numbers only as far as their Arrow type holds them exactly
    int: (r"-?(?:0|[1-9]\d{0,17}|[1-8]\d{18})", pa.int64()),
    float: (r"-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][-+]?\d\d?)?", pa.float64()),
    bool: ("true|false", pa.bool_()),
}
_SURELY_LINES = r"^[^\n]*\}\r?\n(?:\{|$)"


class Json(Codec):
    def parse(self, message: bytes) -> Record:
        if len(message) > MAX_LINE_BYTES:
            raise InputError(f"it is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        try:
            record = orjson.loads(message)
        except orjson.JSONDecodeError as error:
            raise InputError(f"it is not JSON: {error.msg}") from None
        if not isinstance(record, dict):
            raise InputError("it is not a JSON object")
        return record

    def split(self, values: pa.Array) -> tuple[pa.Array, Integers]:
        if b"\n" not in bytes(content(values)):
            return super().split(values)
        is_lines = matches(values, _SURELY_LINES).copy()
        unclear = np.flatnonzero(~is_lines & np.asarray(pc.match_substring(values, "\n")))
        is_lines[unclear] = [*map(_is_lines, values.take(unclear).to_pylist())]
        split, whole = np.flatnonzero(is_lines), np.flatnonzero(~is_lines)
        lines = pc.split_pattern(values.take(split) if len(whole) else values, "\n")
        messages, origins = lines.flatten(), split[owners(lines)]
        if (is_blank := matches(messages, r"^\s*$")).any():
            messages, origins = messages.filter(~is_blank), origins[~is_blank]
        if not len(whole):
            return messages, origins
        origins = np.append(origins, whole)
        order = np.argsort(origins, kind="stable")
        return pa.concat_arrays([messages, values.take(whole)]).take(order), origins[order]

    def regular(self, messages: pa.Array) -> Iterator[tuple[Integers, Records]]:
        left = np.flatnonzero(np.asarray(pc.binary_length(messages)) <= MAX_LINE_BYTES)
        misses, chance = 0, random.Random(0)  # evenly spaced examples could all be odd ones
        while len(left) >= _WORTHWHILE and misses < _MISSES:
            some = messages if len(left) == len(messages) else messages.take(left)
            try:
                example = self.parse(some[chance.randrange(len(some))].as_py())
                pattern, kind = _pattern(example, _constant_keys(example))
                fits = matches(some, f"^{_SPACE}{pattern}{_SPACE}$")
            except (InputError, RecursionError):
                fits = np.full(len(left), False)
            if fits.sum() >= max(_WORTHWHILE, len(left) / 20):
                yield left[fits], _Alike(some if fits.all() else some.filter(fits), example, kind)
                left = left[~fits]
            else:
                misses += 1


class _Alike(Records):
    """Messages that match the pattern of `example`. Only the fields that are selected are built."""

    def __init__(self, messages: pa.Array, example: Record, kind: pa.StructType) -> None:
        self._messages, self._example, self._kind = messages, example, kind

    def __len__(self) -> int:
        return len(self._messages)

    @cached_property
    def paths(self) -> tuple[KeyPath, ...]:
        return paths_of(shape_of(self._example))

    def select(self, paths: Mapping[str, KeyPath]) -> dict[str, Column]:
        constant = {
            field: [pick(self._example, path)] * len(self)
            for field, path in paths.items()
            if path[0] in _constant_keys(self._example)
        }
        return constant | self._parsed({f: p for f, p in paths.items() if f not in constant})

    def _parsed(self, paths: Mapping[str, KeyPath]) -> dict[str, Column]:
        keys = {path[0] for path in paths.values()}
        schema = pa.schema([member for member in self._kind if member.name in keys])
        if not schema:
            return dict.fromkeys(paths, pa.nulls(len(self)))
        data = content(pc.binary_join_element_wise(self._messages, b"", b"\n"))
        table = pyarrow.json.read_json(
            pa.BufferReader(data),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
        )
        return Columns.of(table.combine_chunks().to_batches()[0]).select(paths)


def _constant_keys(record: Record) -> tuple[str, ...]:
    """Kafka Connect repeats its schema in each record, and that is too varied for a pattern."""
    return ("schema",) if record.keys() == {"schema", "payload"} else ()


def _pattern(value: object, constant_keys: tuple[str, ...] = ()) -> tuple[str, pa.DataType]:
    """A regular expression for the JSON of values like this one, and their Arrow type."""
    comma = f"{_SPACE},{_SPACE}"
    if isinstance(value, dict):
        members = {
            key: (_literal(member), pa.null()) if key in constant_keys else _pattern(member)
            for key, member in value.items()
        }
        pairs = (f"{_literal(key)}{_SPACE}:{_SPACE}{found[0]}" for key, found in members.items())
        if len(pattern := rf"\{{{_SPACE}{comma.join(pairs)}{_SPACE}\}}") > _LONGEST_PATTERN:
            raise InputError("it has too many fields for a pattern")
        return pattern, pa.struct({key: found[1] for key, found in members.items()})
    if isinstance(value, list):
        first = value[0] if value else ""
        item, kind = _pattern(first)
        if len(item) > _LONGEST_PATTERN / 2:
            raise InputError("it is nested too deep for a pattern")
        items = f"{item}(?:{comma}{item})*{_SPACE}"
        if isinstance(first, dict):  # without an item, the record would have other paths
            return rf"\[{_SPACE}{items}\]", pa.list_(kind)
        return rf"(?:\[{_SPACE}(?:{items})?\]|null)", pa.list_(kind)
    pattern, kind = _SCALARS.get(type(value), _TEXT)
    return f"(?:{pattern}|null)", kind


def _literal(value: object) -> str:
    return "".join(rf"\x{byte:02x}" for byte in orjson.dumps(value))


def _is_lines(value: bytes) -> bool:
    """Whether a value with line breaks is JSON Lines, and not one object on several lines."""
    if not re.search(rb"(?m)^\{.*\}\s*$", value):
        return False
    try:
        orjson.loads(value)
    except orjson.JSONDecodeError:
        return True
    return False
