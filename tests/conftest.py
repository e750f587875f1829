"""Fixtures for every test."""

import os

if "TAGSTREAM_TEST_UNCHECKED" not in os.environ:  # which asks for the build that users get
    os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

pytest_plugins = ["tests.support.fixtures", "tests.support.kafka", "tests.support.registry"]
