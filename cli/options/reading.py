"""How a file is read."""

from pathlib import Path
from typing import TYPE_CHECKING

from tagstream.cli.options.group import option_group

if TYPE_CHECKING:
    from tagstream.replay.files import Dataset


class Reading:
    def open(self, path: str | Path, seed: int = 0, merge_within: object = None) -> "Dataset":
        from tagstream.replay.files import read

        return read(path)


reading_options = option_group("reading", lambda: Reading())
