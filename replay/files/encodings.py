"""Which encoding a text file has."""

import codecs
import re
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.replay.files.inputs import File

_WESTERN = "cp1252"

_SAMPLE_BYTES = 1 << 21
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d]")
_LINE_BEYOND_ASCII = re.compile(rb"(?m)^[\x00-\x09\x0b-\x7f]*+[\x80-\xff].*\n?")

# Among all code pages, a short text is often taken for another script's. So the choice is narrowed.
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_LATIN = [_WESTERN, "cp1250", "cp1254"]
_OTHER_SCRIPTS = [
    "cp1251",
    "koi8_r",
    "cp1253",
    "cp1255",
    "cp1256",
    "cp932",
    "gb18030",
    "big5",
    "cp949",
]


def known(encoding: str) -> str:
    """Python's own name for it."""
    try:
        b"    ".decode(encoding, "ignore")
    except (LookupError, ValueError):
        raise InputError(f"{encoding!r} is not a text encoding: check --encoding") from None
    return codecs.lookup(encoding).name


def detect(file: File, is_western: bool = False) -> str:
    """`is_western` says that a file is, unless it is UTF-8, as some publishers' files are."""
    with file.open() as stream:  # plain ASCII tells nothing, so the sample starts where that ends
        pieces = iter(lambda: stream.read(_SAMPLE_BYTES), b"")
        sample = next((piece for piece in pieces if b"\0" in piece or not piece.isascii()), b"")
    if 20 * sample.count(0) > len(sample):
        return _likeliest(sample, _WIDE)
    is_cut = len(sample) == _SAMPLE_BYTES
    sample = sample[: sample.rfind(b"\n") + 1 or None] if is_cut else sample
    text = sample.decode(errors="ignore")
    stray_bytes = len(sample) - len(text.encode())
    if stray_bytes and is_western:
        return "latin_1" if _NOT_WESTERN.search(sample) else _WESTERN
    if len(text) - len(text.encode("ascii", "ignore")) >= stray_bytes:
        return "utf-8"  # a line with a stray byte is then refused by its number
    sample = b"".join(_LINE_BEYOND_ASCII.findall(sample))
    runs = [*map(len, re.findall(rb"[\x80-\xff]+", sample))]
    has_only_accents = 2 * sum(run for run in runs if run < 3) > sum(runs)
    return _likeliest(sample, _LATIN if has_only_accents else _OTHER_SCRIPTS + _LATIN[1:])


def _likeliest(sample: bytes, encodings: list[str]) -> str:
    from charset_normalizer import from_bytes

    found = [*from_bytes(sample, cp_isolation=encodings, threshold=1.0)]
    if encodings is _LATIN and any(_WESTERN in match.could_be_from_charset for match in found):
        return _WESTERN  # the library cannot tell these apart well, and this is the commonest
    rivals = [match for match in found if _is_rival(match, found[0])]
    if found and encodings is _WIDE:
        return str(found[0].encoding)
    if len(rivals) == 1 and found[0].coherence and found[0].encoding not in _LATIN:
        return str(found[0].encoding)
    likely = f", perhaps --encoding {found[0].encoding}" if found else ""
    raise InputError(f"it is no text, or its encoding is unclear: give --encoding{likely}")


def _is_rival(match: Any, best: Any) -> bool:
    """Whether a reading is about as orderly as the best one, and about as like a language."""
    return bool(match.chaos <= best.chaos + 0.02 and match.coherence >= best.coherence - 0.1)
