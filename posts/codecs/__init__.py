"""From bytes to records. Each encoding is one file here, with one `Codec`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from tagstream.posts.arrays import Integers
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.records import Record, Records


class TryLater(TagstreamError):
    """No message is at fault, but the schema registry is away. Decode the same ones again."""


class SetupError(TagstreamError):
    """The user must change something before any message is decoded. None is rejected for it."""

    exit_code = 2


class Parsed(NamedTuple):
    """What some messages hold. Each is known by its position."""

    regular: list[tuple[Integers, Records]]
    others: dict[int, Record]
    causes: dict[int, str]


class Codec(ABC):
    """Only `parse` is needed. What a message means must not depend on those beside it."""

    option: str | None = None
    """The flag that asked for it, if one did."""

    @abstractmethod
    def parse(self, message: bytes) -> Record:
        """One message as nested dicts and lists. `InputError` rejects that message alone."""

    def parse_key(self, key: bytes) -> Record | str:
        """A Kafka record's key: its fields if it has any, or else its text."""
        with suppress(orjson.JSONDecodeError):
            if isinstance(fields := orjson.loads(key), dict):
                return fields
        return key.decode(errors="backslashreplace")

    def split(self, values: pa.Array) -> tuple[pa.Array, Integers]:
        """The messages in some Kafka records' values, and the position of each one's value."""
        return values, np.arange(len(values))

    def regular(self, messages: pa.Array) -> Iterator[tuple[Integers, Records]]:
        """A shortcut: groups of messages with the same keys, read by column as `parse` would."""
        return iter(())

    def parse_all(self, messages: pa.Array) -> Parsed:
        parsed = Parsed([*self.regular(messages)], {}, {})
        is_left = np.full(len(messages), True)
        for positions, _ in parsed.regular:
            is_left[positions] = False
        left = np.flatnonzero(is_left)
        for position, message in zip(left.tolist(), messages.take(left).to_pylist(), strict=True):
            try:
                parsed.others[position] = self.parse(message)
            except InputError as error:
                parsed.causes[position] = str(error)
        return parsed
