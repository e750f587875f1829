"""Which cluster and topic to use, how to reach them, and how to send to them."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.posts.options import DURATION, FLAG, Options, count, option, path, text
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

    registry_settings: Mapping[str, str] = field(default_factory=dict, repr=False)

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
        return cls(address, properties.translate(given), patience, properties.of_registry(given))

    @property
    def is_local(self) -> bool:
        return self.address == LOCAL


def topic_name(name: str) -> str:
    """`name`, if Kafka allows it and it leaves room for the side topic's ending."""
    if not _TOPIC.fullmatch(name):
        raise InputError(f"{name!r} is no topic name: use up to 230 letters, digits, . _ and -")
    return name


TOPIC = text("NAME", topic_name)


@dataclass(frozen=True)
class Endpoint(Options):
    """A cluster and a topic on it, if they were named."""

    heading = "Kafka"

    kafka: str | None = option(
        None,
        text("HOST:PORT"),
        "The Kafka cluster. Where one command sends and reads, `local` starts a broker.",
    )
    topic: str | None = option(None, TOPIC, "The topic of the posts.", needs="kafka")
    kafka_config: Path | None = option(
        None, path(), "A properties file of client settings, such as TLS and SASL.", needs="kafka"
    )
    kafka_timeout: float = option(
        60.0, DURATION, "How long to wait for a cluster that stops answering.", needs="kafka"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kafka == LOCAL and self.kafka_config:
            raise InputError("--kafka-config is for a cluster of your own, not for --kafka local")

    @cached_property
    def cluster(self) -> Cluster:
        if self.kafka is None:
            raise InputError("name the cluster with --kafka HOST:PORT")
        if self.kafka == LOCAL:  # the environment's settings are for another
            return Cluster(LOCAL, patience=self.kafka_timeout)
        return Cluster.configured(self.kafka, self.kafka_config, self.kafka_timeout)

    def existing(self) -> tuple[Cluster, str]:
        """For a command that shares its topic with another: both must be named."""
        if self.kafka == LOCAL:
            raise InputError(
                "--kafka local lasts for one run: start `tagstream broker` and give its address"
            )
        if self.topic is None:
            raise InputError("name the cluster and topic with --kafka HOST:PORT --topic NAME")
        return self.cluster, self.topic


@dataclass(frozen=True)
class Sending(Options):
    """How a replay is written to its topic. An existing topic keeps its own partitions."""

    heading = "Sending to Kafka"

    pack: int = option(1, count(1, MAX_PACK), "Put up to N posts in a record.", needs="kafka")
    partitions: int | None = option(
        None, count(1, MAX_PARTITIONS), "Partitions of a new topic, if not 1.", needs="kafka"
    )
    append: bool = option(
        False, FLAG, "Replay into a topic that already holds records.", needs="topic"
    )
    resume: bool = option(False, FLAG, "Go on with the replay that the topic holds.", needs="topic")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.append and self.resume:
            raise InputError("give --append or --resume, not both")
