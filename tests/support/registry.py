"""One real schema registry for the whole session, and Confluent's own serialisers."""

import json
import secrets
import socket
import subprocess
import sys
import tarfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from tests.support.programs import need

VERSION = "2.6.13.Final"

POST_SCHEMAS = {
    "avro": {
        "type": "record",
        "name": "Post",
        "fields": [
            {"name": "user", "type": "string"},
            {"name": "resource", "type": "string"},
            {"name": "time", "type": {"type": "long", "logicalType": "timestamp-millis"}},
            {"name": "tags", "type": {"type": "array", "items": "string"}},
            {"name": "text", "type": ["null", "string"], "default": None},
        ],
    },
    "protobuf": """syntax = "proto3";
import "google/protobuf/timestamp.proto";
message Post {
  string user = 1;
  string resource = 2;
  google.protobuf.Timestamp time = 3;
  repeated string tags = 4;
  string text = 5;
}""",
    "json": {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Post",
        "type": "object",
    },
}

_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"


def as_record(kind, post):
    """A post as `framed` takes it for one of `POST_SCHEMAS`."""
    when = datetime.fromtimestamp(post.time, UTC)
    names = {"user": post.user, "resource": post.resource, "text": post.text}
    return names | {"time": when.isoformat() if kind == "json" else when, "tags": list(post.tags)}


def apicurio_jar():
    """Maven fetches it once into the user's cache."""
    folder = user_cache_path("tagstream", ensure_exists=True) / f"apicurio-{VERSION}"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            with TemporaryDirectory(dir=folder.parent) as partial:
                artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
                command = [
                    need("mvn"),
                    "-B",
                    "-q",
                    "-C",
                    _COPY,
                    artifact,
                    f"-DoutputDirectory={partial}",
                ]
                subprocess.run(command, cwd=partial, check=True)
                with tarfile.open(next(Path(partial).glob("*.tar.gz"))) as archive:
                    archive.extractall(Path(partial, "all"), filter="data")
                Path(partial, "all").rename(folder)
    return next(folder.rglob("*runner.jar"))


@contextmanager
def apicurio():
    """Runs a registry on loopback, and gives the URL of its Confluent API."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}"]
    light = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx512m"]
    command = [need("java"), *light, *options, "-jar", apicurio_jar()]
    url, deadline = f"http://127.0.0.1:{port}/apis/ccompat/v7", time.monotonic() + 120
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as java:
        try:
            while True:
                assert java.poll() is None and time.monotonic() < deadline, "no registry started"
                with suppress(OSError), urllib.request.urlopen(f"{url}/subjects", timeout=30):
                    break
                time.sleep(0.1)
            yield url
        finally:
            java.kill()


@pytest.fixture(scope="session")
def registry():
    with apicurio() as url:
        yield url


def message_classes(files):
    """Protobuf's classes by full name, for `.proto` texts by file name."""
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    with TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        options = ["-I.", "--include_imports", "--descriptor_set_out=set", *files]
        subprocess.run(
            [sys.executable, "-m", "grpc_tools.protoc", *options], cwd=folder, check=True
        )
        compiled = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "set").read_bytes())
    return message_factory.GetMessages(compiled.file, descriptor_pool.DescriptorPool())


def _as_message(kind, record):
    from google.protobuf.json_format import ParseDict

    is_native = isinstance(record.get("time"), datetime)  # which is several times quicker
    return kind(**record) if is_native else ParseDict(record, kind())


def framed(registry, kind, schema, records, subject=None):
    """Each record as Confluent's serialiser writes it, after registering its schema.

    `kind` is avro, json or protobuf. For Protobuf, `schema` is a message's class, or `.proto` text
    whose last message is meant, and a record is a message or its JSON form.
    """
    from confluent_kafka.schema_registry import SchemaRegistryClient, topic_subject_name_strategy
    from confluent_kafka.serialization import SerializationContext

    client = SchemaRegistryClient({"url": registry})
    by_topic = {"subject.name.strategy": topic_subject_name_strategy}
    schema = json.dumps(schema) if isinstance(schema, dict) else schema
    if kind == "avro":
        from confluent_kafka.schema_registry.avro import AvroSerializer

        serialise = AvroSerializer(client, schema, conf=by_topic)
    elif kind == "json":
        from confluent_kafka.schema_registry.json_schema import JSONSerializer

        serialise = JSONSerializer(schema, client, conf=by_topic)
    else:
        from confluent_kafka.schema_registry.protobuf import ProtobufSerializer

        if isinstance(schema, str):
            classes = message_classes({f"{secrets.token_hex(4)}.proto": schema})
            last = schema.rpartition("\nmessage ")[2].split()[0]
            schema = next(c for name, c in classes.items() if name.rpartition(".")[2] == last)
        serialise = ProtobufSerializer(schema, client, by_topic)
        records = [_as_message(schema, r) if isinstance(r, dict) else r for r in records]
    context = SerializationContext(subject or f"test-{secrets.token_hex(6)}", "value")
    return [serialise(record, context) for record in records]
