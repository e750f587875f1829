"""Columns of HTML and of XML's attributes, as plain text."""

import re
from html.entities import html5

import pyarrow as pa
import pyarrow.compute as pc

from tagstream.posts.arrays import content

_USUAL = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&#xA;": "\n", "&#xD;": "\r", "&#39;": "'"}
_REFERENCE = re.compile(r"&(\w{1,32};|#[0-9]{1,7};|#x[0-9a-fA-F]{1,6};)")
_BREAK = r"(?i)</(?:p|div|li|h\d|pre|blockquote|t[dh])>\n*|<br ?/?>\n*"
_TAG = r"<[a-zA-Z/!][^<>]*>"


def plain_text(html: pa.Array) -> pa.Array:
    """Without tags, and with a line break after each paragraph."""
    broken = pc.replace_substring_regex(html, _BREAK, "\n")
    return pc.utf8_trim_whitespace(unescaped(pc.replace_substring_regex(broken, _TAG, "")))


def unescaped(texts: pa.Array) -> pa.Array:
    """With a character for each reference such as `&lt;` or `&#233;`."""
    if b"&" not in bytes(content(texts)):
        return texts
    for reference, character in _USUAL.items():
        texts = pc.replace_substring(texts, reference, character)
    rare = pc.match_substring_regex(texts, "&(?:[^a]|a[^m])")
    others = [_REFERENCE.sub(_character, text) for text in texts.filter(rare).to_pylist()]
    texts = pc.replace_substring(texts, "&amp;", "&")
    return pc.replace_with_mask(texts, rare, pa.array(others, pa.string())) if others else texts


def _character(reference: re.Match[str]) -> str:
    name = reference[1]
    if name[0] != "#":
        return html5.get(name, reference[0])
    code = int(name[2:-1], 16) if name[1] == "x" else int(name[1:-1])
    return "\ufffd" if code > 0x10FFFF or 0xD800 <= code < 0xE000 else chr(code)
