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
    """Spread the files that only compute among those that wait for servers, to keep cores busy."""
    files = dict.fromkeys(item.path for item in items)
    computing = [file for file in files if {"models", "posts", "replay"} & set(file.parts[-3:])]
    waiting = [file for file in files if file not in computing]
    place = {file: n / len(group) for group in (computing, waiting) for n, file in enumerate(group)}
    items.sort(key=lambda item: place[item.path])
