"""The wire format: one JSON object a post, in a `.jsonl` file or a Kafka record.

`Post.to_record` defines the format. Larger batches are written a column at a time,
which gives the same result several times faster.
"""

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import Floats, content, gather, owners
from tagstream.posts.batch import Batch
from tagstream.posts.fields import Fields

FIELDS = Fields(time_unit="s")
"""How a `Decoder` reads this format."""

_FEW = 128  # below this many posts, setting up column operations costs more than they save


def lines(batch: Batch, *members: str | pa.Array) -> pa.Array:
    """A binary array with a line for each post, without its line break.

    `members` join to JSON text that is added to each object, such as `,"more":` and a column.
    """
    if "suggested" in batch.columns.schema.names:
        members = (',"suggested":', json_lists(batch.columns.column("suggested")), *members)
    if len(batch) >= _FEW:
        pieces = _pieces(batch)
    else:
        objects = [orjson.dumps(post.to_record()) for post in batch]
        if not members:
            return pa.array(objects, pa.binary())
        pieces = [pa.array([line[:-1] for line in objects], pa.string())]
    return pc.binary_join_element_wise(*pieces, *members, "}", "").view(pa.binary())


def json_lists(lists: pa.Array) -> pa.Array:
    """Each list of texts as JSON."""
    offsets = np.asarray(lists.offsets)
    escaped = pa.ListArray.from_arrays(offsets - offsets[0], _escaped(lists.flatten()))
    quote = pc.if_else(np.diff(offsets) > 0, '"', "")
    return pc.binary_join_element_wise("[", quote, pc.binary_join(escaped, '","'), quote, "]", "")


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
    if "extra_fields" in columns.schema.names:
        pieces += _unless_empty(',"extra_fields":', columns["extra_fields"], "")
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
