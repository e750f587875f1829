"""The wire format: one JSON object a post, in a `.jsonl` file or a Kafka record.

`Post.to_record` and `Post.from_record` define the format. Larger batches are handled a column at
a time, which gives the same result several times faster.
"""

from collections.abc import Sequence

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tagstream.posts.arrays import Floats, content, gather, owners
from tagstream.posts.batch import SCHEMA, Batch
from tagstream.posts.errors import InputError
from tagstream.posts.post import (
    EARLIEST_TIME,
    LATEST_TIME,
    MAX_TAG_LENGTH,
    MAX_TAGS,
    Post,
    normalize_tag,
)

SUGGESTED = ',"suggested":'
"""Precedes what a live system suggested, if the posts come with that."""

_FEW = 128  # below this many posts, setting up column operations costs more than they save

_PLAIN_POSTS = pyarrow.json.ParseOptions(
    explicit_schema=SCHEMA.remove(SCHEMA.get_field_index("topics")),
    unexpected_field_behavior="error",
)


def lines(batch: Batch, *members: str | pa.Array) -> pa.Array:
    """A binary array with a line for each post, without its line break.

    `members` join to JSON text that is added to each object, such as `,"more":` and a column.
    """
    if "suggested" in batch.columns.schema.names:
        members = (SUGGESTED, json_lists(batch.columns.column("suggested")), *members)
    if len(batch) >= _FEW:
        pieces = _pieces(batch)
    else:
        objects = [orjson.dumps(post.to_record()) for post in batch]
        if not members:
            return pa.array(objects, pa.binary())
        pieces = [pa.array([line[:-1] for line in objects], pa.string())]
    return pc.binary_join_element_wise(*pieces, *members, "}", "").view(pa.binary())


def encode(batch: Batch, *members: str | pa.Array) -> list[bytes]:
    """`lines` as a list."""
    encoded: list[bytes] = lines(batch, *members).to_numpy(zero_copy_only=False).tolist()
    return encoded


def json_lists(lists: pa.Array) -> pa.Array:
    """Each list of texts as JSON."""
    offsets = np.asarray(lists.offsets)
    escaped = pa.ListArray.from_arrays(offsets - offsets[0], _escaped(lists.flatten()))
    quote = pc.if_else(np.diff(offsets) > 0, '"', "")
    return pc.binary_join_element_wise("[", quote, pc.binary_join(escaped, '","'), quote, "]", "")


def decode(lines: Sequence[bytes]) -> tuple[Batch, dict[int, str]]:
    """The valid posts in order, and the cause for each position that holds none."""
    if len(lines) >= _FEW and (batch := _decode_plain(lines)) is not None:
        return batch, {}
    posts, causes = [], {}
    for position, line in enumerate(lines):
        try:
            record = orjson.loads(line)
            if not isinstance(record, dict):
                raise InputError("it is not a JSON object")
            posts.append(Post.from_record(record))
        except orjson.JSONDecodeError as error:
            causes[position] = f"it is not JSON: {error.msg}"
        except InputError as error:
            causes[position] = str(error)
    return Batch.of(posts), causes


def _pieces(batch: Batch) -> list[str | pa.Array]:
    """Columns that join to each post's object, but for its closing brace."""
    columns = batch.columns
    pieces = [
        *('{"user":"', _escaped(columns["user"]), '","resource":"', _escaped(columns["resource"])),
        *('","time":', _spelled_times(batch), ',"tags":', json_lists(columns["tags"])),
        *_unless_empty(',"text":"', _escaped(columns["text"]), '"'),
    ]
    if len(columns["topics"].values):
        pieces += _unless_empty(',"topics":{', _weighted(columns["topics"]), "}")
    if "body" in columns.schema.names:
        pieces += _unless_empty(',"body":"', _escaped(columns["body"]), '"')
    return pieces


def _unless_empty(before: str, texts: pa.Array, after: str) -> list[str | pa.Array]:
    filled = pc.not_equal(texts, "")
    if not filled.false_count:
        return [before, texts, after]
    return [pc.if_else(filled, before, ""), texts, pc.if_else(filled, after, "")]


def _escaped(texts: pa.Array) -> pa.Array:
    """Each text as it stands between JSON's quotes."""
    codes = np.frombuffer(content(texts), np.uint8)
    special = codes[(codes < ord(" ")) | (codes == ord('"')) | (codes == ord("\\"))]
    # The backslash has the highest code, and must come first.
    for character in map(chr, np.flatnonzero(np.bincount(special))[::-1]):
        texts = pc.replace_substring(texts, character, orjson.dumps(character)[1:-1])
    return texts


def _weighted(topics: pa.Array) -> pa.Array:
    """Each post's topics as they stand between JSON's braces."""
    own = slice(topics.offsets[0].as_py(), topics.offsets[-1].as_py())
    weights = _spelled(np.asarray(topics.items[own]))
    pairs = pc.binary_join_element_wise('"', _escaped(topics.keys[own]), '":', weights, "")
    return pc.binary_join(gather(pairs, owners(topics), len(topics)), ",")


def _spelled_times(batch: Batch) -> pa.Array:
    times = batch.times
    whole = times.astype(np.int64)
    if (whole == times).all():
        return pa.array(whole).cast(pa.string())
    return _spelled(times + 0.0, point_zero=b"")


def _spelled(numbers: Floats, point_zero: bytes = b".0") -> pa.Array:
    """Each number as orjson writes it, with `point_zero` at the end of a whole one."""
    listed = orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","
    whole = pa.array([listed.replace(b".0,", point_zero + b",")], pa.string())
    return pc.split_pattern(whole, ",").values[: len(numbers)]


def _decode_plain(lines: Sequence[bytes]) -> Batch | None:
    """All the posts, if every line is a valid one with no topics and no field of another type."""
    table = _parse(lines)
    if table is None:
        return None
    user, resource, time, tags, text = (column.combine_chunks() for column in table.columns)
    if any(column.null_count for column in (user, resource, time, tags, tags.values)):
        return None
    if not all(np.asarray(pc.binary_length(names)).all() for names in (user, resource)):
        return None
    times = np.asarray(time)
    if not EARLIEST_TIME <= times.min() <= times.max() <= LATEST_TIME:
        return None
    if (tags := _clean_tags(tags)) is None:
        return None
    nothing = pa.array([], pa.string()), pa.array([], pa.float64())
    topics = pa.MapArray.from_arrays(np.zeros(len(lines) + 1, np.int32), *nothing)
    columns = [user, resource, time, tags, text.fill_null(""), topics]
    return Batch(pa.RecordBatch.from_arrays(columns, schema=SCHEMA))


def _parse(lines: Sequence[bytes]) -> pa.Table | None:
    """A row for each line, if each is one JSON object of the plain fields."""
    if lines[0].endswith((b"\n", b"\r")):
        lines = [line.rstrip(b"\r\n") for line in lines]
    data = b"\n".join([b"", *lines, b""])
    # Arrow takes objects wherever lines break. A break between } and { cannot be inside one.
    breaks = np.cumsum(np.fromiter(map(len, lines), np.int64, len(lines)) + 1)
    characters = np.frombuffer(data, np.uint8)
    if (characters[breaks - 1] != ord("}")).any():
        return None
    if (characters[np.append(0, breaks[:-1]) + 1] != ord("{")).any():
        return None
    try:
        one_block = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data))
        table = pyarrow.json.read_json(pa.BufferReader(data), one_block, _PLAIN_POSTS)
        table.validate(full=True)
    except (pa.ArrowException, OverflowError):
        return None
    return table if len(table) == len(lines) else None


def _clean_tags(tags: pa.Array) -> pa.Array | None:
    """`post.clean_tags` for every row, if each is left with some tags and is within the limits."""
    found = tags.flatten().dictionary_encode()
    normal = list(map(normalize_tag, found.dictionary.to_pylist()))
    if not normal or max(map(len, normal)) > MAX_TAG_LENGTH:
        return None
    names = pa.array(["", *normal], pa.string())
    ranks = np.asarray(pc.rank(names, tiebreaker="min")).astype(np.int64) - 1  # 0 if empty
    rank = ranks[1:][np.asarray(found.indices)]
    pairs = (np.asarray(tags.value_parent_indices(), np.int64) << 32 | rank)[rank > 0]
    if (np.diff(pairs) <= 0).any():
        pairs = np.unique(pairs)
    counts = np.bincount(pairs >> 32, minlength=len(tags))
    if not 0 < counts.min() <= counts.max() <= MAX_TAGS:
        return None
    name_of_rank = np.zeros_like(ranks)
    name_of_rank[ranks] = np.arange(len(ranks))
    offsets = np.append(0, np.cumsum(counts)).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, names.take(name_of_rank[pairs & 0xFFFF_FFFF]))
