"""Protocol Buffers, for messages of one type."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import pyarrow as pa

from tagstream.posts.arrays import Integers
from tagstream.posts.codecs import Codec
from tagstream.posts.codecs.protobuf_values import Descriptor, as_record
from tagstream.posts.errors import InputError
from tagstream.posts.records import Record, Records

# The imports above have named the extra if it is missing.
from google.protobuf.message import DecodeError  # isort: skip
from google.protobuf.message_factory import GetMessageClass  # isort: skip

if TYPE_CHECKING:
    from tagstream.posts.codecs.protobuf_columns import ColumnReader


class Protobuf(Codec):
    def __init__(self, descriptor: Descriptor) -> None:
        self._descriptor = descriptor
        self._from_bytes = GetMessageClass(descriptor).FromString

    def parse(self, message: bytes) -> Record:
        try:
            return as_record(self._from_bytes(message))
        except (DecodeError, UnicodeError):
            raise InputError(f"it is no Protobuf message: {self._descriptor.full_name}") from None

    def parse_key(self, key: bytes) -> Record | str:
        return self.parse(key)

    def regular(self, messages: pa.Array) -> Iterator[tuple[Integers, Records]]:
        return self._columns.groups(messages)

    @cached_property
    def _columns(self) -> "ColumnReader":
        from tagstream.posts.codecs.protobuf_columns import ColumnReader

        return ColumnReader(self._descriptor)
