"""Avro's binary encoding, for messages that were all written with one schema."""

import io
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import orjson
import pyarrow as pa

from tagstream.posts.arrays import Integers
from tagstream.posts.codecs import Codec, SetupError
from tagstream.posts.codecs.by_column import Irregular
from tagstream.posts.errors import InputError
from tagstream.posts.records import Record, Records

try:
    import fastavro as fastavro
except ImportError:
    raise SetupError("Avro needs an extra: pip install 'tagstream[avro]'") from None

if TYPE_CHECKING:
    from tagstream.posts.codecs.avro_columns import ColumnReader


class Avro(Codec):
    """`references` are the schemas of the named types that `schema` uses, each after its own."""

    def __init__(self, schema: str, references: Sequence[str] = ()) -> None:
        self._named: dict[str, Any] = {}
        for text in (*references, schema):
            self._schema = parsed_schema(text, self._named)

    def parse(self, message: bytes) -> Record:
        if not isinstance(record := self.parse_key(message), dict):
            raise InputError("its Avro schema is not that of a record")
        return record

    def parse_key(self, key: bytes) -> Record | str:
        stream = io.BytesIO(key)
        try:
            value = fastavro.schemaless_reader(stream, self._schema)
        except Exception as error:
            reason = "it is cut short" if isinstance(error, EOFError) else error
            raise InputError(f"it does not fit its Avro schema: {reason}") from None
        if stream.tell() < len(key):
            raise InputError("it does not fit its Avro schema: bytes are left over")
        return value if isinstance(value, dict) else str(value)

    def regular(self, messages: pa.Array) -> Iterator[tuple[Integers, Records]]:
        return self._columns.groups(messages, self.parse) if self._columns else iter(())

    @cached_property
    def _columns(self) -> "ColumnReader | None":
        from tagstream.posts.codecs.avro_columns import ColumnReader

        try:
            return ColumnReader(self._schema, self._named)
        except Irregular:
            return None


def parsed_schema(text: str, named: dict[str, Any]) -> Any:
    """It may use the types in `named`, to which its own are added."""
    try:
        schema = _keeping_uuids_as_text(orjson.loads(text))
        return fastavro.parse_schema(schema, named, _ignore_default_error=True)
    except Exception as error:  # fastavro raises many kinds
        raise InputError(f"it is no Avro schema: {type(error).__name__}, {error}") from None


def _keeping_uuids_as_text(schema: Any) -> Any:
    """fastavro would respell them, and refuse a whole record for an odd one."""
    if isinstance(schema, list):
        return [*map(_keeping_uuids_as_text, schema)]
    if not isinstance(schema, dict):
        return schema
    kept = (item for item in schema.items() if item != ("logicalType", "uuid"))
    return {key: _keeping_uuids_as_text(value) for key, value in kept}
