"""Load tests: how long a post takes to be scored, and a model to predict and learn, at a rate."""

from tagstream.stream.latency.load_test import LoadTest, load_test
from tagstream.stream.latency.search import Search, highest_rate
from tagstream.stream.latency.trial import Trial, hold
from tagstream.stream.specs.latency import Load

__all__ = ["Load", "LoadTest", "Search", "Trial", "highest_rate", "hold", "load_test"]
