"""Messages that are framed for a Confluent-style schema registry.

The frame is a zero byte and the schema's id in four. For Protobuf, the place of the message's type
in that schema follows: a count and so many indexes, as zigzag varints.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Integers, Mask
from tagstream.posts.codecs import Codec, SetupError
from tagstream.posts.codecs.json import Json
from tagstream.posts.errors import InputError
from tagstream.posts.records import Record, Records

NEEDS_REGISTRY = "it is framed for a registry, so give --schema-registry"

_FRAME = 5
_WORTHWHILE = 32  # messages with one frame
_CONVINCING = 100  # framed records at the start of a topic


class Schema(NamedTuple):
    kind: str
    """AVRO, PROTOBUF or JSON."""

    text: str
    references: Mapping[str, str]
    """The text of all that it refers to, by name, each after those that it needs itself."""


def frame(schema_id: int) -> bytes:
    return b"\0" + schema_id.to_bytes(_FRAME - 1)


def is_framed(message: bytes) -> bool:
    return len(message) >= _FRAME and not message[0]


class Framed(Codec):
    """Reads each message by its own schema, and one without a frame as JSON.

    `find` gives the schema of an id, or raises `InputError` if there is none.
    """

    def __init__(self, find: Callable[[int], Schema]) -> None:
        self._find, self._json = find, Json()
        self._compiled = lru_cache(maxsize=1 << 10)(_compiled)
        self._codec = lru_cache(maxsize=1 << 10)(self._codec_for)

    def parse(self, message: bytes) -> Record:
        codec, start = self._opened(message)
        return codec.parse(message[start:])

    def parse_key(self, key: bytes) -> Record | str:
        try:
            codec, start = self._opened(key)
            return codec.parse_key(key[start:])
        except InputError:  # a number in binary begins with zeros too
            return super().parse_key(key)

    def split(self, values: pa.Array) -> tuple[pa.Array, Integers]:
        plain = np.flatnonzero(~(framed := _are_framed(values)))
        if not len(plain):
            return super().split(values)
        lines, origins = self._json.split(values.take(plain))
        origins = np.append(plain[origins], np.flatnonzero(framed))
        order = np.argsort(origins, kind="stable")
        return pa.concat_arrays([lines, values.filter(framed)]).take(order), origins[order]

    def regular(self, messages: pa.Array) -> Iterator[tuple[Integers, Records]]:
        framed = _are_framed(messages)
        groups: list[tuple[Integers, Codec, int]] = [(np.flatnonzero(~framed), self._json, 0)]
        for value in pc.value_counts(pc.binary_slice(messages.filter(framed), 0, _FRAME)):
            if value["counts"].as_py() >= _WORTHWHILE:
                groups += self._by_type(messages, value["values"].as_py())
        for positions, codec, start in groups:
            some = messages if len(positions) == len(messages) else messages.take(positions)
            if len(some) >= _WORTHWHILE:
                for rows, records in codec.regular(pc.binary_replace_slice(some, 0, start, b"")):
                    yield positions[rows], records

    def _by_type(self, messages: pa.Array, head: bytes) -> Iterator[tuple[Integers, Codec, int]]:
        """The messages of one schema by their codec, and where their frames end."""
        left = np.array(pc.starts_with(messages, head))
        for _ in range(16):  # examples; what they do not cover is read alone
            if not left.any():
                return
            example = messages[first := int(left.argmax())].as_py()
            try:
                codec, start = self._opened(example)
            except InputError:
                left[first] = False
                continue
            same = np.asarray(pc.starts_with(messages, example[:start]))
            left &= ~same
            yield np.flatnonzero(same), codec, start

    def _opened(self, message: bytes) -> tuple[Codec, int]:
        """The codec for a message, and where its frame ends."""
        if not is_framed(message):
            return self._json, 0
        schema_id = int.from_bytes(message[1:_FRAME])
        is_protobuf = self._find(schema_id).kind == "PROTOBUF"
        indexes, start = _indexes(message) if is_protobuf else ((), _FRAME)
        if isinstance(codec := self._codec(schema_id, indexes), str):
            raise InputError(codec)
        return codec, start

    def _codec_for(self, schema_id: int, indexes: tuple[int, ...]) -> Codec | str:
        """Or else the cause for which such messages cannot be read."""
        kind, text, references = self._find(schema_id)
        try:
            compiled = self._compiled(kind, text, tuple(references.items()))
        except InputError as error:
            return f"its schema {schema_id} cannot be used: {error}"
        if isinstance(compiled, Codec):
            return compiled
        from tagstream.posts.codecs.proto_files import message_at
        from tagstream.posts.codecs.protobuf import Protobuf

        if descriptor := message_at(compiled, indexes):
            return Protobuf(descriptor)
        return f"its frame names a message that schema {schema_id} does not have"


class Unframed(Json):
    """JSON, for a topic that was given no registry. It says so if the records need one."""

    _framed_so_far: int | None = 0

    def parse(self, message: bytes) -> Record:
        if is_framed(message):
            raise InputError(NEEDS_REGISTRY)
        return super().parse(message)

    def split(self, values: pa.Array) -> tuple[pa.Array, Integers]:
        if self._framed_so_far is not None:
            first = _are_framed(values[: _CONVINCING - self._framed_so_far])
            self._framed_so_far = self._framed_so_far + len(first) if first.all() else None
            if self._framed_so_far == _CONVINCING:
                raise SetupError(NEEDS_REGISTRY.replace("it is", "the topic's records are"))
        return super().split(values)


def _are_framed(messages: pa.Array) -> Mask:
    is_long = np.asarray(pc.binary_length(messages)) >= _FRAME
    return is_long & np.asarray(pc.starts_with(messages, b"\0"))  # type: ignore[no-any-return]


def _compiled(kind: str, text: str, references: tuple[tuple[str, str], ...]) -> Any:
    """A codec, or for Protobuf the descriptor of a file."""
    if kind == "JSON":
        return Json()
    if kind == "AVRO":
        from tagstream.posts.codecs.avro import Avro

        return Avro(text, [schema for _, schema in references])
    if kind != "PROTOBUF":
        raise InputError(f"its type is {kind}")
    from tagstream.posts.codecs.proto_files import ProtoFiles

    return ProtoFiles(dict(references).get).add("registered schema", text)


def _indexes(message: bytes) -> tuple[tuple[int, ...], int]:
    """A Protobuf message's indexes, and where they end. None at all stands for the first type."""
    numbers, number, shift = list[int](), 0, 0
    for at, byte in enumerate(message[_FRAME : _FRAME + 100], _FRAME + 1):
        number, shift = number | (byte & 0x7F) << shift, shift + 7
        if byte < 0x80:
            if number & 1:
                break
            numbers.append(number >> 1)
            if len(numbers) > numbers[0]:
                return tuple(numbers[1:]) or (0,), at
            number = shift = 0
    raise InputError("its frame has no valid message indexes")
