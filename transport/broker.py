"""A real Apache Kafka of one node on loopback, which never outlives the process that started it."""

import base64
import json
import re
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.transport.local import install, watchdog

HOST = "127.0.0.1"

_START_SECONDS = 120
_STOP_SECONDS = 30

# The quick compiler and the serial collector start sooner and leave the cores to the evaluator.
_JVM = ("-Xms256m", "-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
_LOCK = ".tagstream.lock"  # it stays, and marks the folder as a broker's

_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.retention.check.interval.ms": 2_000,  # a replay can fill a disk in the usual 5 minutes
    "log.initial.task.delay.ms": 0,
    "log.segment.delete.delay.ms": 1_000,
    "socket.send.buffer.bytes": -1,
    "socket.receive.buffer.bytes": -1,
    # A killed broker may register again only once its session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 3_000,
}

# An ApiVersions request, version 0: the broker answers it as soon as it serves clients.
_GREETING = struct.pack(">ihhih", 10, 18, 0, 0, -1)


class LocalBroker:
    """Entering starts the broker and leaving ends it. In between, `stop` and `start` restart it.

    Data is thrown away at the end, unless `data` names a folder for it. `properties` override the
    server's. `listeners` adds listeners by name and security protocol, each on a free port, to be
    found in `addresses`.
    """

    def __init__(
        self,
        port: int = 0,
        data: Path | None = None,
        properties: Mapping[str, object] | None = None,
        listeners: Mapping[str, str] | None = None,
    ) -> None:
        self._port, self._kept, self._properties = port, data, properties or {}
        self._protocols = {"PLAINTEXT": "PLAINTEXT", **(listeners or {}), "CONTROLLER": "PLAINTEXT"}
        self._process: subprocess.Popen[bytes] | None = None
        self._ports: dict[str, int] = {}

    @property
    def addresses(self) -> dict[str, str]:
        return {name: f"{HOST}:{port}" for name, port in self._ports.items()}

    @property
    def address(self) -> str:
        return self.addresses["PLAINTEXT"]

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    def __enter__(self) -> Self:
        if self._kept and any(self._kept.glob("*")) and not (self._kept / _LOCK).exists():
            raise InputError(f"{self._kept} holds other files: give the broker a folder of its own")
        self._java = install.java_command(*_JVM)
        self._ports = _reserve({**dict.fromkeys(self._protocols, 0), "PLAINTEXT": self._port})
        with ExitStack() as stack:
            self._folder = Path(tempfile.mkdtemp(prefix="tagstream-kafka-"))
            self._watchdog = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-I", "-S", watchdog.__file__, self._folder],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    bufsize=0,
                    start_new_session=True,
                )
            )
            self.data = self._kept.resolve() if self._kept else self._folder / "data"
            self.data.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(self.data / _LOCK, blocking=False))
            except Timeout:
                raise TagstreamError(f"{self.data} is in use by another broker") from None
            stack.callback(lambda: self.stop(kill=self._kept is None))
            self._configure()
            self.start()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def start(self) -> None:
        """Run the broker on its data and ports, and return when it serves."""
        process = self._run("kafka.Kafka", self._folder / "server.properties")
        deadline = time.monotonic() + _START_SECONDS
        while not self._answers():
            if process.poll() is not None:
                raise self._failure("did not start")
            if time.monotonic() > deadline:
                raise self._failure(f"did not start within {_START_SECONDS} s")

    def stop(self, kill: bool = False) -> None:
        """Shut the broker down in good order, or kill it. Its data stays."""
        if self._process is None:
            return
        try:
            if not kill:
                self._process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    self._process.wait(_STOP_SECONDS)
        finally:
            self._process.kill()
            self._watch(None)
            self._process.wait()
            self._process = None

    def wipe(self) -> None:
        """Restart the broker without its data, as after the loss of a disk."""
        self.stop(kill=True)
        for entry in self.data.iterdir():
            if entry.is_dir():
                shutil.rmtree(entry)
            elif entry.name != _LOCK:
                entry.unlink()
        self._configure()
        self.start()

    def wait(self) -> None:
        """Block while the broker runs. Its ending by itself is an error."""
        if self._process:
            self._process.wait()
        raise self._failure("stopped")

    def _configure(self) -> None:
        listeners = [f"{name}://{address}" for name, address in self.addresses.items()]
        properties = _ONE_NODE | {
            "log.dirs": self.data,
            "listeners": ",".join(listeners),
            "advertised.listeners": ",".join(listeners),
            "listener.security.protocol.map": ",".join(map(":".join, self._protocols.items())),
            "controller.quorum.voters": f"1@{self.addresses['CONTROLLER']}",
            **self._properties,
        }
        file = self._folder / "server.properties"
        file.write_text("".join(f"{key}={_escaped(value)}\n" for key, value in properties.items()))
        if not (self.data / "meta.properties").exists():
            cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
            tool = self._run(
                "kafka.tools.StorageTool", "format", f"--cluster-id={cluster}", "-c", file
            )
            if tool.wait():
                raise self._failure("could not format its storage")

    def _run(self, *arguments: str | Path) -> subprocess.Popen[bytes]:
        self.stop(kill=True)
        with (self._folder / "broker.log").open("wb") as output:
            # In a session of its own, Ctrl-C does not stop it before its clients have finished.
            self._process = subprocess.Popen(
                [*self._java, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self._watch(self._process.pid)
        return self._process

    def _watch(self, pid: int | None) -> None:
        assert self._watchdog.stdin
        with suppress(BrokenPipeError):
            self._watchdog.stdin.write(f"{pid or ''}\n".encode())

    def _answers(self) -> bool:
        try:
            with socket.create_connection((HOST, self._ports["PLAINTEXT"]), 1) as connection:
                connection.sendall(_GREETING)
                return bool(connection.recv(4))
        except OSError:
            time.sleep(0.05)
            return False

    def _failure(self, what: str) -> TagstreamError:
        output = (self._folder / "broker.log").read_text(errors="replace").strip()
        if "UnsupportedClassVersionError" in output:
            return TagstreamError(f"a local Kafka broker needs Java 17; {self._java[0]} is older")
        causes = re.findall(r"^\S.*(?:Exception|Error)\b.*", output, re.MULTILINE)
        cause = causes[-1] if causes else output.rpartition("\n")[2] or "it gave no reason"
        return TagstreamError(f"the local Kafka broker {what}: {cause}")


def _reserve(wanted: Mapping[str, int]) -> dict[str, int]:
    """The wanted ports, checked to be free, with a free one for each 0."""
    ports = {}
    with ExitStack() as held:
        for name, port in wanted.items():
            try:
                ports[name] = held.enter_context(socket.create_server((HOST, port))).getsockname()[
                    1
                ]
            except OSError as error:
                cause = str(error.strerror).partition(" (")[0]
                raise TagstreamError(f"a broker cannot listen on {HOST}:{port}: {cause}") from None
    return ports


def _escaped(value: object) -> str:
    """A value as Java reads it from a properties file: ASCII, with JSON's escapes."""
    return json.dumps(str(value))[1:-1]
