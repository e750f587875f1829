"""The replayer's own figures for Prometheus."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, Metric, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from tagstream.posts.errors import TagstreamError
from tagstream.replay.replayer.sender import Progress


class ProgressCollector(Collector):
    """Reads a replay's progress at each scrape, which costs the replayer nothing."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def collect(self) -> Iterator[Metric]:
        progress = self._progress
        yield CounterMetricFamily("tagstream_sent_posts", "Posts sent to Kafka.", progress.sent)
        yield CounterMetricFamily(
            "tagstream_acknowledged_posts", "Posts that Kafka has stored.", progress.acknowledged
        )
        if progress.lateness is not None:
            yield GaugeMetricFamily(
                "tagstream_replayer_behind_seconds",
                "How long after its planned time the latest post was sent.",
                progress.lateness,
            )
            yield GaugeMetricFamily(
                "tagstream_replayer_event_time_seconds",
                "The Unix time that the latest post sent is dated.",
                progress.event_time,
            )


@contextmanager
def exported(progress: Progress, host: str = "127.0.0.1", port: int = 0) -> Iterator[int]:
    """Serve `/metrics` for the duration, and yield the port."""
    registry = CollectorRegistry()
    registry.register(ProgressCollector(progress))
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise TagstreamError(f"cannot listen on {host}:{port}: {error.strerror}") from None
    with server:
        try:
            yield server.server_port
        finally:
            server.shutdown()
