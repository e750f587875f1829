"""Encoders' vectors on disk, shared by every run of one user.

The cache only saves time: what cannot be read whole is encoded again, and what cannot be written
is not kept. It holds no text, only a hash of the encoder and the text.
"""

import logging
import os
import sqlite3
import threading
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

import platformdirs

MAX_BYTES = 512 * 2**20
"""Past this size, the vectors that were written first are deleted."""

_KEYS_A_QUERY = 500
_CHECKSUM_BYTES = 4
_SETUP = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS vectors (key BLOB UNIQUE, vector BLOB);
"""
_BYTES_USED = """
    SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
_DELETE_OLDEST = """
    DELETE FROM vectors WHERE rowid <= (SELECT (9 * min(rowid) + max(rowid)) / 10 FROM vectors)
"""

log = logging.getLogger(__name__)


def folder() -> Path:
    return platformdirs.user_cache_path("tagstream") / "vectors"


class VectorCache:
    """Those of one encoder. Any thread may use it, and so may other processes at the same time."""

    def __init__(self, encoder: str) -> None:
        self._salt, self._lock = blake2b(encoder.encode()).digest(), threading.Lock()
        self._connections: dict[int, sqlite3.Connection] = {}  # none may be used after a fork
        self._unchecked_bytes = MAX_BYTES  # written since the size was last looked at
        self._has_warned = False

    def read(self, texts: Collection[str]) -> dict[str, bytes]:
        """The vectors of those texts that it has."""
        by_key, found = {self._key(text): text for text in texts}, {}
        keys = list(by_key)
        with self._lock, self._forgiving():
            for start in range(0, len(keys), _KEYS_A_QUERY):
                some = keys[start : start + _KEYS_A_QUERY]
                query = (
                    f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(some))})"
                )
                for key, stored in self._database().execute(query, some):
                    vector = stored[_CHECKSUM_BYTES:] if type(stored) is bytes else b""
                    if key in by_key and stored == _with_checksum(key, vector):
                        found[by_key[key]] = vector
        return found

    def write(self, vectors: Mapping[str, bytes]) -> None:
        keyed = ((self._key(text), vector) for text, vector in vectors.items())
        rows = [(key, _with_checksum(key, vector)) for key, vector in keyed]
        with self._lock, self._forgiving(), self._database() as database:
            database.executemany("REPLACE INTO vectors VALUES (?, ?)", rows)
            self._unchecked_bytes += sum(map(len, vectors.values()))
            if self._unchecked_bytes > MAX_BYTES // 1_000:
                self._unchecked_bytes = 0
                while database.execute(_BYTES_USED).fetchone()[0] > MAX_BYTES:
                    if not database.execute(_DELETE_OLDEST).rowcount:
                        break

    def _key(self, text: str) -> bytes:
        return blake2b(text.encode(), digest_size=16, key=self._salt).digest()

    def _database(self) -> sqlite3.Connection:
        if os.getpid() not in self._connections:
            folder().mkdir(0o700, parents=True, exist_ok=True)
            database = sqlite3.connect(folder() / "vectors.db", timeout=1, check_same_thread=False)
            database.executescript(_SETUP)
            self._connections[os.getpid()] = database
        return self._connections[os.getpid()]

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """Go on without the cache if it is busy or cannot be written. Begin a damaged one anew."""
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            if not self._has_warned:
                self._has_warned = True
                log.warning(f"The cache of vectors in {folder()} could not be used: {error}")
            if type(error) is sqlite3.DatabaseError:
                self._connections.pop(os.getpid(), None)
                for file in folder().glob("vectors.db*"):
                    with suppress(OSError):
                        file.unlink()


def _with_checksum(key: bytes, vector: bytes) -> bytes:
    return zlib.crc32(key + vector).to_bytes(_CHECKSUM_BYTES) + vector
