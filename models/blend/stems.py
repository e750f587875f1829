"""Text as hashes of crude stems, so that "compilers" and "compiling" are one cue."""

from tagstream.models.native import Byte, Vec, View, compiled, view
from tagstream.models.parts.names import digest
from tagstream.models.parts.unspaced import JOINT, PIECES_A_WORD
from tagstream.models.parts.words import is_letter

LETTERS = 6
TITLE_WORDS, BODY_WORDS = 24, 96  # no more are read
MOST_SIGNS = 5

_S, _ZERO, _NINE, _SLASH, _SPACE = b"s09/ "
SIGNS = tuple(b"+#")  # as in c++ and c#


@compiled
def read_stems(stems: Vec[int], text: View, words: int, numbers: bool) -> None:
    """Make `stems` the first few letters of a text's first `words`, less any plural s.

    `numbers` says whether to keep words that start with a digit.
    """
    stems.clear()
    most, start, stop = words, 0, len(text)
    while start < stop and len(stems) < most:
        end, cut, count = start, start, 0
        while end < stop and (is_letter(text[end]) or (count > 0 and text[end] in SIGNS)):
            count += text[end] >> 6 != 2  # the other bytes continue a character
            end += 1
            if count <= LETTERS:
                cut = end
        if count > 0 and (numbers or text[start] > _NINE):
            is_plural = cut == end and count > 3 and text[end - 1] == _S
            stems.append(digest(view(text, start, cut - is_plural)))
        if end < stop and text[end] == JOINT:
            most = PIECES_A_WORD * words
        start = end + 1


@compiled
def read_signs(signs: Vec[int], text: Vec[Byte]) -> None:
    """Make `signs` a text's first few kinds of punctuation, as of a question or a version number.

    A sign that follows a digit is a kind of its own.
    """
    signs.clear()
    for index in range(len(text)):
        if text[index] > _SPACE and not is_letter(text[index]) and len(signs) < MOST_SIGNS:
            sign = 2 * text[index] + (_ZERO <= text.get(index - 1) <= _NINE)
            if not signs.holds(sign):
                signs.append(sign)


@compiled
def find_host(link: Vec[Byte]) -> tuple[int, int]:
    """Where the host of a URL, or the first folder of a path, starts and ends. Else (0, 0)."""
    start = 0
    for index in range(len(link)):
        if link[index] == _SLASH and index >= start:
            if start or link.get(index + 1) != _SLASH:
                return start, index
            start = index + 2
    return start, len(link) if start else 0
