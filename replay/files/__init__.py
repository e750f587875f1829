"""Files to posts in stream order, and back.

Bytes (`inputs`) become lines (`lines`), which a module in `formats` parses into raw rows; `tables`
gives those of data in memory. From there all take one path (`reader`): `cleaning`, `merging`,
`ordering` and `filters`.
"""

from tagstream.replay.files.dataset import Dataset
from tagstream.replay.files.reader import read
from tagstream.replay.files.writer import write
from tagstream.replay.options import ReadOptions

__all__ = ["Dataset", "ReadOptions", "read", "write"]
