"""Posts that are already in memory."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from tagstream.posts.batch import BATCH_SIZE, SCHEMA, Batch
from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.lists import LIST, clean_suggested
from tagstream.posts.fields.mapping import with_suggestions
from tagstream.posts.post import Post
from tagstream.posts.source import Source
from tagstream.replay.files.rows import Rejection, Rows, Table


def objects_table(posts: Iterable[Post | Mapping[str, Any]]) -> Table:
    """It can be gone through once, which is enough since nothing is left to find out."""
    blocks = _of_source(posts) if isinstance(posts, Source) else _of_records(iter(posts))
    caveats = posts.caveats if isinstance(posts, Source) else ()
    fields = Fields(tag_separator=LIST, time_unit="s")
    return Table("", lambda: blocks, fields, row_word="item", caveats=caveats)


def _of_source(source: Source) -> Iterator[Rows]:
    for batch in source.batches():
        yield _rows(batch, [0] * len(batch), [])


def _of_records(records: Iterator[object]) -> Iterator[Rows]:
    numbered = enumerate(records, 1)
    while chunk := list(islice(numbered, BATCH_SIZE)):
        posts, suggestions, numbers, rejections = [], [], [], []
        for number, record in chunk:
            try:
                post, suggested = _checked(record)
            except InputError as error:
                rejections.append(Rejection(number, "not a post", str(error), repr(record)))
            else:
                posts.append(post)
                suggestions.append(suggested)
                numbers.append(number)
        has_any = any(suggested is not None for suggested in suggestions)
        batch = with_suggestions(posts, suggestions) if has_any else Batch.of(posts)
        yield _rows(batch, numbers, rejections)


def _checked(record: object) -> tuple[Post, list[str] | None]:
    if isinstance(record, Post):
        record = record._asdict() | {"topics": dict(record.topics)}
    if not isinstance(record, Mapping):
        raise InputError(f"a post must be a Post or a dict, not {type(record).__name__}")
    suggested = clean_suggested(record["suggested"]) if "suggested" in record else None
    return Post.from_record(record), suggested


def _rows(batch: Batch, numbers: list[int], rejections: list[Rejection]) -> Rows:
    names = [name for name in batch.columns.schema.names if name in (*SCHEMA.names, "suggested")]
    columns = {name: batch.columns[name] for name in names}
    return Rows(columns, np.array(numbers, int), str, rejections)
