"""Messages without a frame, whose Avro or Protobuf schema is in a file."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from tagstream.posts.arrays import Integers
from tagstream.posts.codecs import Codec
from tagstream.posts.codecs.framed import is_framed
from tagstream.posts.errors import InputError
from tagstream.posts.records import Record, Records


class SchemaFile(Codec):
    """`file` is an `.avsc`, a `.proto` or a descriptor set. `message` picks a Protobuf type."""

    def __init__(self, file: Path, message: str | None = None) -> None:
        try:
            self._codec = _codec(file, message)
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}") from None
        except (InputError, UnicodeError) as error:
            raise InputError(f"{file}: {error}") from None

    def parse(self, message: bytes) -> Record:
        try:
            return self._codec.parse(message)
        except InputError:
            if is_framed(message):
                cause = "it does not fit --schema, and may be framed; if so, give --schema-registry"
                raise InputError(cause) from None
            raise

    def regular(self, messages: pa.Array) -> Iterator[tuple[Integers, Records]]:
        return self._codec.regular(messages)


def _codec(file: Path, message: str | None) -> Codec:
    content = file.read_bytes()
    if file.suffix.lower() in (".avsc", ".json") or content.startswith((b"{", b"[")):
        from tagstream.posts.codecs.avro import Avro

        if message:
            raise InputError("--schema-message is for Protobuf, and this is Avro")
        return Avro(content.decode("utf-8-sig"))

    from tagstream.posts.codecs.proto_files import ProtoFiles
    from tagstream.posts.codecs.protobuf import Protobuf

    def imported(name: str) -> str | None:
        """An import's path starts at the file's folder, or at one above it."""
        paths = (folder / name for folder in file.absolute().parents)
        found = (path for path in paths if path.suffix == ".proto" and path.is_file())
        return next((path.read_text("utf-8-sig") for path in found), None)

    files = ProtoFiles(imported)
    if file.suffix.lower() == ".proto":
        own = [files.add(file.name, content.decode("utf-8-sig"))]
    else:
        own = files.add_set(content)
    return Protobuf(files.message(own, message))
