"""Which cluster and topic to use, how to reach them, and how to send to them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.transport import properties

LOCAL = "local"
"""The address that stands for a broker started for the occasion."""

MAX_PACK = 100_000
MAX_PARTITIONS = 1_000

_SERVER = re.compile(r"(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?")
_TOPIC = re.compile(r"(?!\.\.?$)[A-Za-z0-9._-]{1,230}")


@dataclass(frozen=True)
class Cluster:
    """A Kafka cluster. `settings` are kafka-python's, may hold secrets, and are never shown."""

    address: str
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    patience: float = 60.0
    """Seconds for which a cluster that has answered before may be away."""

    def __post_init__(self) -> None:
        for server in self.address.split(","):
            match = _SERVER.fullmatch(server.strip())
            if not match or int(match[1] or 0) > 65_535:
                # The address is not repeated: a URL may hold a password.
                raise InputError("a Kafka address is HOST:PORT, or several with commas between")

    @classmethod
    def configured(
        cls, address: str, file: Path | None = None, patience: float = 60.0
    ) -> "Cluster":
        """With the settings of a properties file, and over them `TAGSTREAM_CLIENT_*` variables."""
        given = (properties.read(file) if file else {}) | properties.from_environment(os.environ)
        return cls(address, properties.translate(given), patience)

    @property
    def is_local(self) -> bool:
        return self.address == LOCAL


@dataclass(frozen=True)
class Endpoint:
    """A cluster, and a topic on it if one was named."""

    cluster: Cluster
    topic: str | None = None

    def existing(self) -> tuple[Cluster, str]:
        """For a command that shares its topic with another: both must be named."""
        if self.cluster.is_local:
            raise InputError(
                "--kafka local lasts for one run: start `tagstream broker` and give its address"
            )
        if self.topic is None:
            raise InputError("name the topic with --topic")
        return self.cluster, self.topic


@dataclass(frozen=True)
class Sending:
    """How a replay is written to its topic."""

    pack: int = 1
    """The most posts in one record."""

    partitions: int | None = None
    """How many a new topic gets: 1 unless given. An existing topic keeps its own."""

    append: bool = False
    """Write to a topic that already holds records."""

    resume: bool = False
    """Go on with the replay that the topic holds, if it holds one."""

    def __post_init__(self) -> None:
        if not 1 <= self.pack <= MAX_PACK:
            raise InputError(f"--pack must be from 1 to {MAX_PACK:,}")
        if self.partitions is not None and not 1 <= self.partitions <= MAX_PARTITIONS:
            raise InputError(f"--partitions must be from 1 to {MAX_PARTITIONS:,}")
        if self.append and self.resume:
            raise InputError("give --append or --resume, not both")


def topic_name(name: str) -> str:
    """`name`, if Kafka allows it and it leaves room for the side topic's ending."""
    if not _TOPIC.fullmatch(name):
        raise InputError(f"{name!r} is no topic name: use up to 230 letters, digits, . _ and -")
    return name
