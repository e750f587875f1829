"""Files to posts in stream order, and back."""

import gzip
import hashlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tagstream.posts import wire
from tagstream.posts.batch import Batch, batched
from tagstream.posts.post import Post
from tagstream.posts.source import Source


class Dataset(Source):
    def __init__(self, posts: list[Post], name: str) -> None:
        self._posts, self.name, self.total = sorted(posts), name, len(posts)
        self.first_time, self.last_time = self._posts[0].time, self._posts[-1].time

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(repr(self._posts).encode()).hexdigest()

    def batches(self) -> Iterator[Batch]:
        return batched(self._posts)


def read(path: Any, **options: Any) -> Dataset:
    if not isinstance(path, str | Path):
        return Dataset([p if isinstance(p, Post) else Post.from_record(p) for p in path], "posts")
    with (gzip.open if str(path).endswith(".gz") else open)(path, "rb") as file:
        return Dataset(list(wire.decode(file.read().splitlines())[0]), Path(path).name)


def write(source: Source, path: str | Path, format: str | None = None) -> None:
    data = b"".join(line + b"\n" for batch in source.batches() for line in wire.encode(batch))
    if str(path) == "-":
        sys.stdout.buffer.write(data)
    else:
        Path(path).write_bytes(gzip.compress(data) if str(path).endswith(".gz") else data)
