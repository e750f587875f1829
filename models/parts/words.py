"""Titles as words."""

import re
import unicodedata

from tagstream.models.native import Byte, Int32, Vec, View, compiled, view
from tagstream.models.parts.names import Names
from tagstream.models.parts.unspaced import segment

MAX_TEXT_BYTES = 1_024
"""Models read only this much of a title, a body or a resource's name, to bound their cost."""

_NOT_ASCII_NOR_WORD = re.compile(r"[^\x00-\x7f\w]")


def fold(text: str) -> str:
    """Do for other scripts what the compiled code does for ASCII: lower case, drop punctuation."""
    if text.isascii():
        return text
    lowered = unicodedata.normalize("NFC", text[:MAX_TEXT_BYTES].lower())
    return segment(_NOT_ASCII_NOR_WORD.sub(_keep_marks, lowered), len(lowered.split()) > 1)


def fold_body(body: str) -> str:
    """`fold` for the part of a body that is read. The rest costs nothing and changes nothing."""
    return fold(body[:MAX_TEXT_BYTES])


def _keep_marks(match: re.Match[str]) -> str:
    return match[0] if unicodedata.category(match[0]).startswith("M") else " "


@compiled
def append_lowered(text: Vec[Byte], source: View) -> None:
    for offset in range(min(len(source), MAX_TEXT_BYTES)):
        byte = source[offset]
        text.append(byte + 32 if 65 <= byte <= 90 else byte)


@compiled
def is_letter(byte: int) -> bool:
    """Whether a byte of lower-cased text belongs to a word. Digits do."""
    return 97 <= byte <= 122 or 48 <= byte <= 57 or byte >= 128


@compiled
def append_words(words: Vec[Int32], text: Vec[Byte], start: int, terms: Names) -> None:
    """Add the id of each word in `text` from `start` on. `c++` and `c#` keep their signs."""
    while start < len(text):
        stop = start
        while stop < len(text) and is_letter(text[stop]):
            stop += 1
        if stop == start:
            start += 1
            continue
        while stop < len(text) and (text[stop] == 43 or text[stop] == 35):
            stop += 1
        words.append(terms.intern(view(text, start, stop)))
        start = stop
