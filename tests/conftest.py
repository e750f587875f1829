"""Fixtures for every test."""

import os

os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

pytest_plugins = ["tests.support.fixtures", "tests.support.kafka"]
