"""kafka-python's clients with safe defaults, and its errors as one line."""

import gc
import logging
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaError, KafkaTimeoutError

from tagstream.posts.errors import TagstreamError
from tagstream.transport.settings import Cluster

_EVERY_CLIENT = {
    "client_id": "tagstream",
    "bootstrap_timeout_ms": 5_000,
    "request_timeout_ms": 15_000,
    "reconnect_backoff_max_ms": 500,
    "retry_backoff_ms": 20,  # also the wait before a new topic's metadata is fetched
    "metrics_enabled": False,
    "allow_auto_create_topics": False,
}
_PRODUCER = {
    "enable_idempotence": True,
    "batch_size": 512 << 10,
    "linger_ms": 0,  # records gather by themselves while the batch before them is on its way
    "delivery_timeout_ms": 2**31 - 1,  # an expired send would leave a gap; `Outbox` keeps the time
}
_CONSUMER = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "isolation_level": "read_committed",
    "fetch_max_wait_ms": 100,
    "fetch_max_bytes": 16 << 20,
}

_YOUNG_OBJECTS = 200_000

_PLAINLY = {
    "ECONNREFUSED": "connection refused",
    "socket disconnected": "the broker hung up; check security.protocol and any authentication",
}

# At DEBUG, these log settings and raw requests, passwords included.
for _logger in ("kafka.admin.client", "kafka.net", "kafka.protocol"):
    logging.getLogger(_logger).setLevel(logging.WARNING)


def admin(cluster: Cluster) -> KafkaAdminClient:
    return _connect(KafkaAdminClient, cluster, {})


def producer(cluster: Cluster) -> KafkaProducer:
    return _connect(KafkaProducer, cluster, _PRODUCER | {"max_block_ms": cluster.patience * 1000})


def consumer(cluster: Cluster) -> KafkaConsumer:
    """One that joins no group, commits nothing and never moves to another offset by itself."""
    return _connect(KafkaConsumer, cluster, _CONSUMER)


@contextmanager
def explained(cluster: Cluster, doing: str) -> Iterator[None]:
    """Turn the client's errors into one that says what could not be done."""
    try:
        yield
    except KafkaError as error:
        raise failure(cluster, doing, error) from None


@contextmanager
def rare_collections() -> Iterator[None]:
    """Keep the garbage collector from walking records in flight, which free themselves."""
    before = gc.get_threshold()
    if not 0 < before[0] < _YOUNG_OBJECTS:
        yield
        return
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def failure(cluster: Cluster, doing: str, cause: object) -> TagstreamError:
    text = " ".join(str(cause).partition(": Request '")[0].split())
    return TagstreamError(f"cannot {doing} Kafka at {cluster.address}: {text}")


def _connect(client: Any, cluster: Cluster, defaults: dict[str, Any]) -> Any:
    given = {**_EVERY_CLIENT, **defaults, **cluster.settings}
    settings = {name: value for name, value in given.items() if name in client.DEFAULT_CONFIG}
    servers = [server.strip() for server in cluster.address.split(",")]
    with _connection_failures() as causes:
        try:
            return client(bootstrap_servers=servers, **settings)
        except KafkaTimeoutError:
            raise failure(cluster, "reach", causes[0] if causes else "no answer") from None
        except (KafkaError, ValueError, RuntimeError, ssl.SSLError) as error:
            raise failure(cluster, "connect to", error) from None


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
