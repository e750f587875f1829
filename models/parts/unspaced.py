"""Scripts that are written without spaces, as overlapping pieces that stand in for words.

Search engines index such text alike. It needs no dictionary, and any word of a title has its pieces
among the title's.
"""

import re

from tagstream.models.native import Byte, Vec, compiled

JOINT = 0x1F  # comes between two pieces. Like a space, it is part of no word
PIECES_A_WORD = 3  # about
LONGEST_WORD = 9  # in letters, of which a Chinese character counts as two

_HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
_KANA = "\u3041-\u30ff\u31f0-\u31ff\uff66-\uff9f"
_ALPHABETS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
_CHARACTER = re.compile(f"[{_HAN}]")
_RUN = re.compile(f"(?P<syllables>[{_HAN}{_KANA}]+)|[{_ALPHABETS}]+")


def segment(text: str, has_spaces: bool) -> str:
    """Set each run of such a script apart, and cut it up unless it may be one word.

    In a text that came with no spaces at all, a short run is kept both whole and in pieces.
    """

    def cut(match: re.Match[str]) -> str:
        run, size = match[0], 2 if match["syllables"] else 4
        is_short = len(run) + len(_CHARACTER.findall(run)) <= LONGEST_WORD
        if len(run) <= size or (is_short and has_spaces):
            return f" {run} "
        pieces = (run[start : start + size] for start in range(len(run) - size + 1))
        return f" {run if is_short else ''} {chr(JOINT).join(pieces)} "

    return _RUN.sub(cut, text)


@compiled
def words_allowed(text: Vec[Byte], words: int) -> int:
    """A limit on the words that are read, raised for a text that has been cut into pieces."""
    return PIECES_A_WORD * words if text.holds(JOINT) else words
