"""Protobuf's schemas, as `.proto` text or compiled, to the descriptors of their messages."""

import base64
import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tagstream.posts.codecs import SetupError
from tagstream.posts.codecs.protobuf_values import Descriptor
from tagstream.posts.errors import InputError

# The import above has named the extra if it is missing.
from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet  # isort: skip
from google.protobuf.descriptor_pool import DescriptorPool  # isort: skip
from google.protobuf.message import DecodeError  # isort: skip

_IMPORT = re.compile(r"""(?:^|;)\s*import\s+(?:public\s+|weak\s+)?["']([^"']+)["']""", re.MULTILINE)
_COMMENT = re.compile(r"^\s*/\*.*?\*/", re.MULTILINE | re.DOTALL)
_GOOGLES = re.compile(r"(google/(?:protobuf|type|api|rpc)/\w+)\.proto")
_ANNOTATED = ("File", "Message", "Field", "Enum", "EnumValue")
_CONFLUENTS = {  # which a registry knows by itself, and so does not list as references
    "confluent/type/decimal.proto": """syntax = "proto3"; package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
    "confluent/meta.proto": """syntax = "proto3"; package confluent;
        import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        """
    + "".join(
        f"extend google.protobuf.{what}Options "
        f"{{ Meta {what.replace('Value', '_value').lower()}_meta = 1088; }}"
        for what in _ANNOTATED
    ),
}


class ProtoFiles:
    """Files that import one another. `find` gives the text of an imported one, if it has it."""

    def __init__(self, find: Callable[[str], str | None] = lambda name: None) -> None:
        self._find, self._pool = find, DescriptorPool()
        self._files: dict[str, FileDescriptorProto] = {}
        self._begun: set[str] = set()

    def add(self, name: str, text: str) -> Any:
        """The descriptor of a file, from its source or from its compiled form in Base64."""
        try:
            file = FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
        except (ValueError, DecodeError):
            self._import(_IMPORT.findall(_COMMENT.sub("", text)))
            file = self._compile(name, text)
        file.name = name
        return self._add(file)

    def add_set(self, content: bytes) -> list[Any]:
        """The descriptors of those files in a descriptor set that no other imports."""
        try:
            files = FileDescriptorSet.FromString(content).file
        except DecodeError:
            raise InputError("it is no .avsc, no .proto and no descriptor set") from None
        imported = {name for file in files for name in file.dependency}
        return [added for added in map(self._add, files) if added.name not in imported]

    def message(self, files: Sequence[Any], name: str | None) -> Descriptor:
        """The message of that name, or else the only one in `files` that is part of no other."""
        found = [message for file in files for message in file.message_types_by_name.values()]
        if name is None:
            inner = {f.message_type for m in found for f in m.fields if f.message_type is not m}
            chosen = [message for message in found if message not in inner]
        elif not (chosen := [message for message in found if message.name == name]):
            try:
                chosen = [self._pool.FindMessageTypeByName(name)]
            except KeyError:
                chosen = []
        if len(chosen) != 1:
            names = ", ".join(message.full_name for message in found) or "none"
            raise InputError(f"name the records' type with --schema-message; it has {names}")
        return chosen[0]

    def _add(self, file: FileDescriptorProto) -> Any:
        self._begun.add(file.name)
        self._import(file.dependency)
        try:
            self._pool.Add(file)
            self._files[file.name] = file
            return self._pool.FindFileByName(file.name)
        except (TypeError, KeyError) as error:
            raise InputError(f"it is no Protobuf schema: {error}") from None

    def _import(self, names: Sequence[str]) -> None:
        for name in names:
            if name in self._begun:
                continue
            self._begun.add(name)
            if compiled := _of_google(name):
                self._add(FileDescriptorProto.FromString(compiled))
            elif text := self._find(name) or _CONFLUENTS.get(name):
                self.add(name, text)
            else:
                raise InputError(f"it imports a file that cannot be found: {name}")

    def _compile(self, name: str, text: str) -> FileDescriptorProto:
        with TemporaryDirectory() as folder:
            known = FileDescriptorSet(file=self._files.values())
            Path(folder, "known").write_bytes(known.SerializeToString())
            Path(folder, "_.proto").write_text(text, "utf-8")
            options = ["-I.", "--descriptor_set_in=known", "--descriptor_set_out=out", "_.proto"]
            command = [sys.executable, "-m", "grpc_tools.protoc", *options]
            done = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, start_new_session=True
            )
            if "No module named" in done.stderr:
                raise SetupError("a .proto file needs an extra: pip install 'tagstream[protobuf]'")
            if done.returncode:
                first = re.search(r"^_\.proto(.*)", done.stderr, re.MULTILINE)
                cause = name + first[1] if first else done.stderr.strip()
                raise InputError(f"it is no Protobuf schema: {cause}")
            return FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file[0]


def message_at(file: Any, indexes: Sequence[int]) -> Descriptor | None:
    """The message at these positions, each within the last, in the order of the file's source."""
    found, protos = file, FileDescriptorProto.FromString(file.serialized_pb).message_type
    for index in indexes:
        if index >= len(protos):
            return None
        inner = found.message_types_by_name if found is file else found.nested_types_by_name
        found, protos = inner[protos[index].name], protos[index].nested_type
    return found


def _of_google(name: str) -> bytes | None:
    """A well-known file, compiled."""
    if not (match := _GOOGLES.fullmatch(name)):
        return None
    try:
        return import_module(f"{match[1].replace('/', '.')}_pb2").DESCRIPTOR.serialized_pb  # type: ignore[no-any-return]
    except ImportError:
        return None
