"""Workers that share one evaluation through a Kafka consumer group, and their combined result."""

from tagstream.stream.group.combined import combine
from tagstream.stream.group.worker import Job, Worker

__all__ = ["Job", "Worker", "combine"]
