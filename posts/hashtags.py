"""Cutting hashtags from text. They are often the post's own tags, which no model may read."""

from collections.abc import Callable
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

# A word starts after anything but a letter or digit, and anywhere in a script without spaces.
_WORD_START = r"(?<=(?:^|[^\pL\pM\pN_&]|[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]).)"
_SIGNS = "#＃"  # noqa: RUF001 (the full-width sign is meant)
_HASHTAG = rf"[{_SIGNS}]{_WORD_START}\pL[^\t\n\f\r\pZ]*"


def without_hashtags(text: str) -> str:
    """`so true #python` becomes `so true `. `C#` and `#12` stay."""
    return _cutter()(text)


@cache
def _cutter() -> Callable[[str], str]:
    """Arrow would compile the pattern anew for each call, which takes milliseconds."""
    import regex

    return partial(regex.compile(_HASHTAG).sub, "")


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
    return any(sign.encode() in content for sign in _SIGNS)


def _cut(texts: pa.Array) -> pa.Array:
    has_sign = pc.or_(*(pc.match_substring(texts, sign) for sign in _SIGNS))
    cut = list(map(without_hashtags, texts.filter(has_sign).to_pylist()))
    return pc.replace_with_mask(texts, has_sign, pa.array(cut, texts.type))
