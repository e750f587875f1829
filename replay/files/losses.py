"""What happens to rows that give no post."""

from collections import Counter
from typing import IO

import orjson

from tagstream.replay.files.inputs import PlacedError
from tagstream.replay.files.rows import Rejection, Rows


class Losses:
    """Stops at the first unreadable row or, if told to skip them, counts and saves them."""

    def __init__(self, label: str, row_word: str, skip: bool, saved: IO[bytes] | None) -> None:
        self.label = label
        self.row_word = row_word
        self.skip = skip
        self.saved = saved
        self.causes: Counter[str] = Counter()
        self.first: str | None = None

    def add(self, rows: Rows) -> None:
        self.causes.update(rows.skipped)
        for rejection in sorted(rows.rejections):
            self.reject(rejection, rows.label)

    def reject(self, rejection: Rejection, file: str | None = None) -> None:
        """A number of 0 stands for a post of many rows. `file` is given if there are several."""
        number, kind, cause, source = rejection
        place = f"{file or self.label}, {self.row_word} {number}" if number else self.label
        if not self.skip:
            raise PlacedError(f"{place}: {cause} (--skip-bad skips such rows)")
        self.first = self.first or f"{place}: {cause}"
        self.causes[kind] += 1
        if self.saved:
            record = {self.row_word: number, "cause": cause, "source": source}
            record |= {"file": file} if file else {}
            self.saved.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))

    def __str__(self) -> str:
        return ", ".join(f"{kind}: {count:,}" for kind, count in self.causes.most_common())
