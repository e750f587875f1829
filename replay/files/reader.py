"""The one path from a file, or from posts in memory, to a dataset."""

import logging
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from tagstream.posts.errors import InputError
from tagstream.posts.fields.times import format_time
from tagstream.posts.post import MAX_TAGS, Post
from tagstream.posts.source import Source
from tagstream.replay.files import filters, formats, ordering
from tagstream.replay.files.cleaning import Cleaner
from tagstream.replay.files.cleaning.tags import too_many
from tagstream.replay.files.dataset import Dataset
from tagstream.replay.files.formats.objects import objects_table
from tagstream.replay.files.inputs import about, find_file
from tagstream.replay.files.losses import Losses
from tagstream.replay.files.merging import merged
from tagstream.replay.files.output import replacing
from tagstream.replay.files.rows import Rejection, Table
from tagstream.replay.files.spool import Spool
from tagstream.replay.options import ReadOptions

logger = logging.getLogger(__name__)

_YEAR_1990 = 631_152_000
_CORE_CAVEAT = (
    "The {}-core was chosen by looking at all posts, later ones included, and leaves out the "
    "rare users, resources and tags that are hardest to predict."
)


def read(
    path: str | os.PathLike[str] | Iterable[Post | Mapping[str, Any]],
    options: ReadOptions | None = None,
    **changes: Any,
) -> Dataset:
    """Read posts and put them in stream order.

    `path` is a file in any known format, the folder or archive that holds it, or `-` for standard
    input. It can also be `Post`s or dicts of the wire format, in any order. The keywords are
    those of `ReadOptions` and `Fields`. Raises `InputError` with the place and the cause.
    """
    options = (options or ReadOptions()).updated(**changes)
    if not isinstance(path, str | os.PathLike):
        name = path.name if isinstance(path, Source) else "posts"
        return _load(objects_table(path), name, name, [], options)
    with ExitStack() as cleanup:
        file = find_file(path, cleanup)
        name = file.label if os.fspath(path) == "-" else PurePath(os.path.abspath(path)).name  # noqa: PTH100
        with about(file.label):
            dataset = _load(formats.recognise(file, options), file.label, name, file.used, options)
            if not dataset.total:
                raise InputError("it holds no posts")
    _report_unlikely_dates(dataset)
    return dataset


def _load(
    table: Table, label: str, name: str, inputs: list[os.stat_result], options: ReadOptions
) -> Dataset:
    cleaner = Cleaner(table, options)
    if table.description:
        logger.info("Reading %s as %s.", label, cleaner.understood())
    with ExitStack() as stack:
        saved = options.save_bad and stack.enter_context(replacing(options.save_bad, inputs))
        losses = Losses(label, table.row_word, options.skips, saved or None)
        rows = Spool(_usable(cleaner, losses))
        pa.default_memory_pool().release_unused()
        had_rows = rows.rows > 0
        posts = _in_time_order(rows, cleaner.tags.one_a_row, options, losses)
    pa.default_memory_pool().release_unused()

    if losses.causes:
        first = f" The first unreadable one: {losses.first}" if losses.first else ""
        if not had_rows:
            raise InputError(f"it holds no posts, only unusable rows ({losses}).{first}")
        logger.info("Rows left out: %s (%s).%s", f"{losses.causes.total():,}", losses, first)
    if not posts.rows and (had_rows or options.drop_tags):
        raise InputError("the filters leave no post")
    caveats = table.caveats
    if options.core and options.core > 1:
        caveats += (_CORE_CAVEAT.format(options.core),)
    return Dataset(posts, name, losses.causes, caveats, inputs)


def _usable(cleaner: Cleaner, losses: Losses) -> Iterator[pa.RecordBatch]:
    for rows in cleaner.blocks():
        losses.add(rows)
        if len(rows):
            yield pa.record_batch(rows.columns)


def _in_time_order(rows: Spool, one_a_row: bool, options: ReadOptions, losses: Losses) -> Spool:
    if options.sample_users:
        rows = _then(rows, filters.sample_users(rows, options.sample_users, options.seed))
    since, until = options.span
    if one_a_row or not (rows.in_time_order and since <= rows.first_time <= rows.last_time < until):
        chunks = ordering.by_time(rows)
        if one_a_row:
            chunks = _within_limit(merged(rows, options.longest_gap), losses)
        rows = _then(rows, (filters.between(chunk, since, until) for chunk in chunks))
    if options.core and rows.rows:
        rows = _then(rows, filters.core(rows, options.core))
    return rows


def _then(used: Spool, batches: Iterable[pa.RecordBatch]) -> Spool:
    """Spool the next stage, and free the room that the last one took."""
    try:
        return Spool(batches)
    finally:
        used.close()


def _within_limit(chunks: Iterable[pa.RecordBatch], losses: Losses) -> Iterator[pa.RecordBatch]:
    for posts in chunks:
        over = np.diff(posts["tags"].offsets) > MAX_TAGS
        for post in posts.filter(over).to_pylist():
            which = f"the post of user {post['user'][:40]!r} at {format_time(post['time'])}"
            cause = too_many(len(post["tags"]), which)
            losses.reject(Rejection(0, "too many tags", cause, str(post)))
        yield posts.filter(~over) if over.any() else posts


def _report_unlikely_dates(dataset: Dataset) -> None:
    tomorrow = time.time() + 86_400
    if dataset.first_time < _YEAR_1990 or dataset.last_time > tomorrow:
        count = sum(
            ((b.times < _YEAR_1990) | (b.times > tomorrow)).sum() for b in dataset.batches()
        )
        logger.info(
            "Implausible dates, before 1990 or in the future, on %s of %s posts: the times run "
            "from %s to %s. They are kept; see --time-unit, --since and --until.",
            f"{count:,}",
            f"{dataset.total:,}",
            format_time(dataset.first_time),
            format_time(dataset.last_time),
        )
