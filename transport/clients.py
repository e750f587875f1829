"""kafka-python's clients with safe defaults, and its errors as one line."""

import logging
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from kafka import KafkaAdminClient, KafkaConsumer
from kafka.errors import KafkaError, KafkaTimeoutError

from tagstream.posts.errors import TagstreamError
from tagstream.transport import internals, security
from tagstream.transport.settings import Cluster

Client = TypeVar("Client", bound=Any)

_EVERY_CLIENT = {
    "client_id": "tagstream",
    "bootstrap_timeout_ms": 5_000,
    "request_timeout_ms": 15_000,
    "reconnect_backoff_max_ms": 500,
    "retry_backoff_ms": 20,  # also the wait before a new topic's metadata is fetched
    "metrics_enabled": False,
    "kafka_client": internals.NetClient,
}
_PRODUCER = {
    "enable_idempotence": True,
    "batch_size": 1_000_000,  # a broker takes a little more by default
    "linger_ms": 0,  # records gather by themselves while the batch before them is on its way
    "delivery_timeout_ms": 2**31 - 1,  # an expired send would leave a gap; `Outbox` keeps the time
    "metadata_max_age_ms": 1_000,  # to notice soon that a topic was replaced
}
_CONSUMER = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": 100,
    "max_partition_fetch_bytes": 4 << 20,
    "fetch_max_bytes": 16 << 20,
}

_PLAINLY = {
    "ECONNREFUSED": "connection refused",
    "socket disconnected": "the broker hung up; check security.protocol and any authentication",
}

# At DEBUG, these log settings and raw requests, passwords included.
for _logger in ("kafka.admin.client", "kafka.net", "kafka.protocol"):
    logging.getLogger(_logger).setLevel(logging.WARNING)


def admin(cluster: Cluster) -> KafkaAdminClient:
    return _connect(KafkaAdminClient, cluster, {})


def producer(cluster: Cluster) -> internals.Producer:
    return _connect(internals.Producer, cluster, _PRODUCER)


def consumer(cluster: Cluster) -> KafkaConsumer:
    """One that joins no group, commits nothing and never moves to another offset by itself."""
    return _connect(KafkaConsumer, cluster, _CONSUMER)


def column_consumer(cluster: Cluster) -> internals.Consumer:
    """The same, for many records."""
    return _connect(internals.Consumer, cluster, _CONSUMER)


@contextmanager
def explained(cluster: Cluster, doing: str) -> Iterator[None]:
    """Turn the client's errors into one that says what could not be done."""
    try:
        yield
    except KafkaError as error:
        raise failure(cluster, doing, error) from None


def failure(cluster: Cluster, doing: str, cause: object) -> TagstreamError:
    text = " ".join(str(cause).partition(": Request '")[0].split())
    return TagstreamError(f"cannot {doing} Kafka at {cluster.address}: {text}")


def _connect(client: type[Client], cluster: Cluster, defaults: dict[str, Any]) -> Client:
    given = {**_EVERY_CLIENT, **defaults, **cluster.settings}
    given |= security.client_objects(given) | {"socket_options": _socket_options(given)}
    settings = {name: value for name, value in given.items() if name in client.DEFAULT_CONFIG}
    servers = [server.strip() for server in cluster.address.split(",")]
    with _connection_failures() as causes:
        try:
            connected: Client = client(bootstrap_servers=servers, **settings)
            return connected
        except KafkaTimeoutError:
            raise failure(cluster, "reach", causes[0] if causes else "no answer") from None
        except (KafkaError, ValueError, RuntimeError, ssl.SSLError) as error:
            raise failure(cluster, "connect to", error) from None


def _socket_options(settings: dict[str, Any]) -> list[tuple[int, int, int]]:
    """kafka-python accepts the sizes of buffers, but does not apply them."""
    buffers = {socket.SO_SNDBUF: "send_buffer_bytes", socket.SO_RCVBUF: "receive_buffer_bytes"}
    sizes = [(socket.SOL_SOCKET, o, settings[n]) for o, n in buffers.items() if settings.get(n)]
    return [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1), *sizes]


@contextmanager
def _connection_failures() -> Iterator[list[object]]:
    """Collects why connections failed. The client only logs that, and then reports a timeout."""
    causes: list[object] = []

    def note(record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            cause = str(record.args[1]).split("Error: ", 1)[-1]
            causes.append(next((plain for key, plain in _PLAINLY.items() if key in cause), cause))
        return True

    logger = logging.getLogger("kafka.net.manager")
    logger.addFilter(note)
    try:
        yield causes
    finally:
        logger.removeFilter(note)
