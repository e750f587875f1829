"""Cutting hashtags from text. They are often the post's own tags, which no model may read."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

# A word starts after anything but a letter or digit, and anywhere in a script without spaces.
_WORD_START = r"^|[^\pL\pM\pN_&]|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]"
_HASHTAG = rf"({_WORD_START})[#＃]\pL[^\s\pZ]*"  # noqa: RUF001 (the full-width sign is meant)


def without_hashtags(text: str) -> str:
    """`so true #python` becomes `so true `. `C#` and `#12` stay."""
    return _cut(pa.scalar(text)).as_py() if "#" in text or "＃" in text else text  # noqa: RUF001


def columns_without_hashtags(columns: pa.RecordBatch) -> pa.RecordBatch:
    """The same for the text and body of a batch's posts."""
    for place, name in enumerate(columns.schema.names):
        if name in ("text", "body") and _may_have_one(columns[place]):
            columns = columns.set_column(place, name, _cut(columns[place]))
    return columns


def _may_have_one(texts: pa.Array) -> bool:
    data = texts.buffers()[2]
    if data is None or not len(texts):
        return False
    offsets = memoryview(texts.buffers()[1]).cast("i")[texts.offset :]
    content = bytes(memoryview(data)[offsets[0] : offsets[len(texts)]])
    return b"#" in content or "＃".encode() in content  # noqa: RUF001


def _cut(texts: Any) -> Any:
    return pc.replace_substring_regex(texts, _HASHTAG, r"\1")
