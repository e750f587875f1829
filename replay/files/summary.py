"""What a dataset is like."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from tagstream.posts.arrays import changes, intern, owners
from tagstream.posts.durations import DAY
from tagstream.replay.files.database import database
from tagstream.replay.files.dataset import Dataset
from tagstream.replay.files.ordering import whole_ties

HEAVIEST = 5

_STEPS = {"day": DAY, "hour": 3600, "minute": 60, "second": 1, "millisecond": 1e-3}

# A use is new if its name has no use at an earlier time, which is all that a model could know.
_TALLY = pa.schema(
    {"name": pa.string(), "first": pa.float64()} | dict.fromkeys(["new", "uses", "recent"], "int64")
)
_TOTALS = """
    WITH names AS (
        SELECT name, min(first) AS first, arg_min(new, first) AS new,
            sum(uses)::BIGINT AS uses, sum(recent) AS recent
        FROM posts GROUP BY name
    )
    SELECT count(*), sum(uses), sum(new) / sum(uses),
        coalesce(sum(new) FILTER (first > $recent), 0) / sum(recent),
        min((-uses, name), $heaviest)
    FROM names
"""


def summarize(dataset: Dataset) -> dict[str, Any]:
    """Counts as in Kowald's Table 1, novelty as in Yin's Table 1, and how times are spread."""
    counts, new, recently_new, heaviest = {}, {}, {}, []
    recent = dataset.last_time - 30 * DAY
    for title, column in {"users": "user", "resources": "resource", "tags": "tags"}.items():
        with database(_TALLY, _tallies(dataset, column, recent)) as connection:
            (row,) = connection.execute(
                _TOTALS, {"recent": recent, "heaviest": HEAVIEST}
            ).fetchall()
        counts[title], uses, new[title], recently_new[title], most = row
        if title == "users":
            heaviest = [{"user": user, "posts": -posts} for posts, user in most]
    return {
        "name": dataset.name,
        "posts": dataset.total,
        **counts,
        "assignments": uses,
        "rejected": dataset.rejected,
        "rejected_by_cause": dataset.causes,
        "first_time": dataset.first_time,
        "last_time": dataset.last_time,
        **_timing(dataset),
        "new": new,
        "new_in_last_30_days": recently_new,
        "heaviest_users": heaviest,
        "fingerprint": dataset.fingerprint,
        "caveats": list(dataset.caveats),
    }


def _tallies(dataset: Dataset, column: str, recent: float) -> Iterator[pa.RecordBatch]:
    """For each name in each stretch of the stream, the columns of `_TALLY`."""
    for chunk in whole_ties(batch.columns.select([column, "time"]) for batch in dataset.batches()):
        values, times = chunk[column], np.asarray(chunk["time"])
        if column == "tags":
            values, times = values.flatten(), times[owners(values)]
        ids, names = intern(values)
        first = np.full(len(names), np.inf)
        np.minimum.at(first, ids, times)
        counted = ids[times == first[ids]], ids, ids[times > recent]
        counts = [np.bincount(some, minlength=len(names)) for some in counted]
        yield pa.record_batch([names, first, *counts], schema=_TALLY)


def _timing(dataset: Dataset) -> dict[str, Any]:
    tied = largest = 0
    on_step = dict.fromkeys(["month", *_STEPS], 0)
    for chunk in whole_ties(batch.columns.select(["time"]) for batch in dataset.batches()):
        times = np.asarray(chunk["time"])
        sizes = np.diff(np.append(np.flatnonzero(changes(times)), len(times)))
        tied += int(sizes[sizes > 1].sum())
        largest = max(largest, int(sizes.max(initial=0)))
        for step, length in _STEPS.items():
            on_step[step] += int((abs(times - np.round(times / length) * length) < 5e-7).sum())
        # The start of a month in any zone is a whole hour near midnight on the first, in UTC.
        days = ((times + DAY / 2 + 7200) // DAY).astype("datetime64[D]")
        on_step["month"] += int(
            ((days.astype("datetime64[M]") == days) & (times % 3600 == 0)).sum()
        )
    fitting = (step for step, count in on_step.items() if count >= 0.9 * dataset.total)
    return {
        "resolution": next(fitting, "microsecond"),
        "tied_share": tied / dataset.total,
        "largest_tie": largest,
    }
