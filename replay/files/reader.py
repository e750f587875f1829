"""The one path from files, or from a table in memory, to a dataset."""

import logging
import math
import os
import shlex
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from tagstream.posts.errors import InputError
from tagstream.posts.fields.hints import MissingFields
from tagstream.posts.fields.times import format_time
from tagstream.posts.post import MAX_TAGS
from tagstream.posts.source import Source
from tagstream.replay.files import filters, formats, ordering, tables
from tagstream.replay.files.cleaning import Cleaner
from tagstream.replay.files.dataset import Dataset
from tagstream.replay.files.inputs import PlacedError, about, find_files
from tagstream.replay.files.losses import Losses
from tagstream.replay.files.merging import merged
from tagstream.replay.files.originals import Originals
from tagstream.replay.files.output import replacing
from tagstream.replay.files.rows import Rejection, Table
from tagstream.replay.files.spool import Spool
from tagstream.replay.files.versions import first_versions
from tagstream.replay.options import ReadOptions

logger = logging.getLogger(__name__)

_YEAR_1990 = 631_152_000
_CORE_CAVEAT = (
    "The {}-core was chosen by looking at all posts, later ones included, and leaves out the "
    "rare users, resources and tags that are hardest to predict."
)


def read(path: Any, options: ReadOptions | None = None, **changes: Any) -> Dataset:
    """Read posts and put them in stream order.

    `path` is a file in any known format, a folder, an archive, a pattern such as `days/*.csv`, or
    `-` for standard input. It can also be a table (pandas, Polars, Arrow, a DuckDB result), a list
    of dicts or `Post`s, or another source. The keywords are those of `ReadOptions` and `Fields`.
    Raises `InputError` with the place and the cause.
    """
    options = options or ReadOptions()
    options = replace(options.updated(**changes), keeps_originals=options.keeps_originals)
    if isinstance(path, str | os.PathLike):
        return _read_files(path, options)
    options.refuse("does not apply to data in memory", "format", *formats.FORMAT_OPTIONS)
    is_source = isinstance(path, Source)
    name, inputs = (path.name, [*path.inputs]) if is_source else ("posts", [])
    dataset = _load(tables.in_memory(path, options), name, name, inputs, options)
    if is_source:
        dataset.counts = dict(Counter(path.counts) + Counter(dataset.counts))
        dataset.settle = dataset.settle or path.settle
    if is_source and path.rejected:
        earlier = getattr(path, "causes", {"unusable in the source": path.rejected})
        dataset.causes = dict(Counter(earlier) + Counter(dataset.causes))
        dataset.rejected += path.rejected
    elif not is_source:
        _report_unlikely_dates(dataset)
    return dataset


def _read_files(path: str | os.PathLike[str], options: ReadOptions) -> Dataset:
    with ExitStack() as cleanup:
        files = find_files(path, cleanup)
        label = files[0].label if len(files) == 1 or path == "-" else os.fspath(path)
        name = label if path == "-" else PurePath(os.path.abspath(path)).name  # noqa: PTH100
        with _suggesting_a_command(path, options), about(label):
            table = formats.recognise(files, options)
            used = {id(file.used): file.used for file in files}  # the files of a folder share one
            inputs = [stat for stats in used.values() for stat in stats]
            dataset = _load(table, label, name, inputs, options)
            if not dataset.total:
                raise InputError("it holds no posts")
    dataset.path = path
    _report_unlikely_dates(dataset)
    return dataset


@contextmanager
def _suggesting_a_command(path: str | os.PathLike[str], options: ReadOptions) -> Iterator[None]:
    try:
        yield
    except PlacedError as error:
        if not isinstance(missing := error.__cause__, MissingFields):
            raise InputError(str(error)) from None
        message = str(error).removesuffix(str(missing)) + missing.cause
        if missing.guesses:
            words = ["tagstream", "inspect", os.fspath(path), *_flags(options, missing.guesses)]
            message += f". This may be what you mean: {shlex.join(words)}"
        raise InputError(message) from None


def _flags(options: ReadOptions, guesses: dict[str, str]) -> Iterator[str]:
    """The options that say how to read the file, with the guesses in place of wrong ones."""
    about_reading = {*options.fields.definitions(), *formats.FORMAT_OPTIONS, "format", "skip_bad"}
    for name, value in (options.given() | guesses).items():
        flag, _, opposite = options.definitions()[name].flag.partition("/")
        if name in about_reading and isinstance(value, bool):
            yield flag if value else opposite
        elif name == "columns":
            yield from (flag, ",".join(value))
        elif name in about_reading:
            for one in value if isinstance(value, tuple) else [value]:
                yield from (flag, one)


def _load(
    table: Table, label: str, name: str, inputs: list[os.stat_result], options: ReadOptions
) -> Dataset:
    cleaner = Cleaner(table, options)
    if not cleaner.one_a_row and options.merge_within != "all":
        options.refuse("can only be `all` where a row is a whole post", "merge_within")
    if "resource" not in table.layout.paths and options.merge_within not in ("all", 0):
        options.refuse("needs a resource: without one, only rows of one time join", "merge_within")
    if table.description:
        logger.info("Reading %s as %s.", label, cleaner.understood())
    originals = None
    if options.keeps_originals:
        originals = Originals(table.layout, cleaner.clock, cleaner.separator)
    with ExitStack() as stack:
        saved = options.save_bad and stack.enter_context(replacing(options.save_bad, inputs))
        losses = Losses(label, table.row_word, options.skips, saved or None)
        rows, counts, caveats = first_versions(
            cleaner, _usable(cleaner, losses, originals), options
        )
        pa.default_memory_pool().release_unused()
        had_rows = rows.rows > 0
        joins_all = options.longest_gap == math.inf and "resource" in rows.schema.names
        posts = _in_time_order(rows, cleaner.one_a_row or joins_all, options, losses)
    pa.default_memory_pool().release_unused()

    if losses.causes:
        first = f" The first unreadable one: {losses.first}" if losses.first else ""
        if not had_rows:
            raise InputError(f"it holds no posts, only unusable rows ({losses}).{first}")
        logger.info("Rows left out: %s (%s).%s", f"{losses.causes.total():,}", losses, first)
    if not posts.rows and (had_rows or options.drop_tags):
        raise InputError("the filters leave no post")
    caveats += table.caveats
    if options.core and options.core > 1:
        caveats += (_CORE_CAVEAT.format(options.core),)
    dataset = Dataset(posts, name, options, losses.causes, caveats, inputs)
    dataset.originals = originals
    dataset.counts, dataset.settle = counts, options.fields.settle
    return dataset


def _usable(
    cleaner: Cleaner, losses: Losses, originals: Originals | None
) -> Iterator[pa.RecordBatch]:
    for rows, posts in cleaner.blocks():
        losses.add(rows)
        if originals:
            originals.add(rows)
        if posts is not None:
            yield posts


def _in_time_order(rows: Spool, joins: bool, options: ReadOptions, losses: Losses) -> Spool:
    if options.sample_users:
        rows = _then(rows, filters.sample_users(rows, options.sample_users, options.seed))
    since, until = options.span
    if joins or not (rows.in_time_order and since <= rows.first_time <= rows.last_time < until):
        chunks = ordering.by_time(rows)
        if joins:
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
            cause = f"{which} has {len(post['tags']):,} tags; the limit is {MAX_TAGS:,}"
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
