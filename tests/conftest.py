"""Fixtures for every test."""

import gc
import os

if "TAGSTREAM_TEST_UNCHECKED" not in os.environ:  # which asks for the build that users get
    os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle ones spin, on cores that others need

pytest_plugins = ["tests.support.fixtures", "tests.support.kafka", "tests.support.registry"]


def pytest_collection_finish():
    gc.freeze()  # or every collection would visit all the libraries and tests
    gc.set_threshold(20_000)


def pytest_collection_modifyitems(items):
    """Files that wait for servers go first, so that no worker is left alone with one at the end."""
    items.sort(
        key=lambda item: item.nodeid.startswith(("tests/models", "tests/posts", "tests/replay"))
    )
