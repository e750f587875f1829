"""Load tests: how long a post takes to be scored, and a model to predict and learn, at a rate."""

from tagstream.stream.latency.load import Load
from tagstream.stream.latency.search import Search, highest_rate
from tagstream.stream.latency.trial import Trial, hold

__all__ = ["Load", "Search", "Trial", "highest_rate", "hold"]
