"""A post's phrases, and how they are spelled as tags.

A phrase is known by a hash of its letters alone, so "ray marching" in a title is the same phrase
as the tags `raymarching` and `ray-marching`.
"""

from tagstream.models.blend.cues import key_of
from tagstream.models.blend.stems import BODY_WORDS, SIGNS, TITLE_WORDS
from tagstream.models.native import Byte, Int32, Scratch, Struct, Vec, View, compiled, view
from tagstream.models.parts.events import Query
from tagstream.models.parts.tables import Keyed, Map
from tagstream.models.parts.words import is_letter

LONGEST_PHRASE = 3  # words; in a body, one fewer
LONGEST_TITLE = 5  # a title of up to this many words is a phrase too
LONGEST_TAG = 40  # bytes

_JOINERS = tuple(b" -_")
_NO_JOINER = len(_JOINERS)
_S = ord("s")
_PRIME = 0x100000001B3
_INVERSE = (pow(_PRIME, -1, 2**64) + 2**63) % 2**64 - 2**63  # takes a letter back out of a hash


class Word(Struct):
    start: Int32
    end: Int32
    letters: int  # their hash
    is_joined: bool  # to the word before it, with no punctuation between


class Phrase(Keyed):
    first: Int32  # of its words, where it first occurs
    last: Int32
    other_number: Int32  # the key that it has with a plural s added or taken away
    in_title: bool
    in_body: Int32  # how often


class Phrases(Struct):
    """Those of the post that was last `read`."""

    text: Vec[Byte]  # the title and then the body
    words: Vec[Word]
    title_words: int
    found: Map[Phrase]

    def read(self, query: Query) -> None:
        self.text.clear()
        self.words.clear()
        self.found.clear()
        self._read_words(query.text, TITLE_WORDS)
        self.title_words = len(self.words)
        self._read_words(query.body, BODY_WORDS)
        for first in range(len(self.words)):
            longest, letters = LONGEST_PHRASE - (first >= self.title_words), 0
            for last in range(first, min(first + longest, len(self.words))):
                if last > first and not self.words[last].is_joined:
                    break
                letters = self._extended(letters, last)
                self._note(letters, first, last)
        if 1 < self.title_words <= LONGEST_TITLE:
            letters = 0
            for word in range(self.title_words):
                letters = self._extended(letters, word)
            self._note(letters, 0, self.title_words - 1)

    def length(self, phrase: Phrase) -> int:
        return self.words[phrase.last].end - self.words[phrase.first].start

    def _read_words(self, source: Vec[Byte], most: int) -> None:
        text, position, gap = self.text, 0, -2
        most += len(self.words)
        while position < len(source) and len(self.words) < most:
            if not is_letter(source[position]):
                position += 1
                continue
            word = self.words.push()
            word.start = len(text)
            word.is_joined = gap == position - 1 and source[gap] in _JOINERS
            while position < len(source) and _is_spelled(source[position]):
                text.append(source[position])
                word.letters = _with(word.letters, source[position])
                position += 1
            word.end, gap = len(text), position

    def _extended(self, letters: int, word: int) -> int:
        if letters == 0:
            return self.words[word].letters
        for position in range(self.words[word].start, self.words[word].end):
            letters = _with(letters, self.text[position])
        return letters

    def _note(self, letters: int, first: int, last: int) -> None:
        phrase = self.found.at(key_of(letters))
        if not (phrase.in_title or phrase.in_body):
            is_plural = self.text[self.words[last].end - 1] == _S
            other = letters * _INVERSE - _S if is_plural else _with(letters, _S)
            phrase.first, phrase.last, phrase.other_number = first, last, key_of(other)
        phrase.in_title |= first < self.title_words
        phrase.in_body += first >= self.title_words


class Style(Struct):
    """How the site joins the words of a tag: with a space, a hyphen, an underscore or nothing."""

    votes: Vec[float]
    spelled: Scratch[Vec[Byte]]

    def note(self, tag: View, words: int) -> None:
        """Count a new tag. `words` is how many it was in its post's text, or 0 if it was not there.

        Only then can it be told that words were run together, so the other tags count for less.
        """
        self.votes.pad(_NO_JOINER + 1)
        for joiner in range(_NO_JOINER):
            for offset in range(len(tag)):
                if tag[offset] == _JOINERS[joiner]:
                    self.votes[joiner] += 1.0 if words else 0.1
                    return
        self.votes[_NO_JOINER] += words > 1

    def spell(self, phrases: Phrases, phrase: Phrase) -> View:
        """The phrase as a tag. It is valid until the next call."""
        spelled, usual = self.spelled, 0
        for joiner in range(len(self.votes)):
            if self.votes[joiner] > self.votes[usual]:
                usual = joiner
        spelled.clear()
        for word in range(phrase.first, phrase.last + 1):
            if word > phrase.first and usual != _NO_JOINER:
                spelled.append(_JOINERS[usual])
            for position in range(phrases.words[word].start, phrases.words[word].end):
                spelled.append(phrases.text[position])
        return view(spelled, 0, len(spelled))  # type: ignore[no-any-return]


@compiled
def phrase_key(tag: View) -> int:
    """The key of the phrase that spells a tag."""
    letters = 0
    for offset in range(len(tag)):
        if _is_spelled(tag[offset]):
            letters = _with(letters, tag[offset])
    return key_of(letters)


@compiled
def _is_spelled(byte: int) -> bool:
    return is_letter(byte) or byte in SIGNS


@compiled
def _with(letters: int, byte: int) -> int:
    return (letters + byte) * _PRIME
