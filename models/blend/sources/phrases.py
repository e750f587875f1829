"""Phrases of the title and the body as tags, whether or not anyone has used them.

A logistic regression learns how likely a phrase is to be one of its post's tags, from where it
stands, how rare its words are, the words around it, and who wrote it.
"""

import math

from tagstream.models.blend.cues import CueTable, key_of
from tagstream.models.blend.new_tags import NewTags
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate, Context
from tagstream.models.blend.spelling import LONGEST_TAG, Phrase, Phrases, Style, phrase_key
from tagstream.models.blend.weights import HashedWeights
from tagstream.models.native import Byte, Int32, Scratch, Struct, Vec, compiled
from tagstream.models.parts.events import Query, TaggedPost, Weighted
from tagstream.models.parts.names import scramble
from tagstream.models.parts.tables import Keyed, Map
from tagstream.models.parts.tally import keep_best

LEAST_CHANCE = 0.02  # of a new tag that is proposed
BASE_LOGIT = -3.0
LATELY = 0.002  # the weight of the latest post in `novelty`
CLOSED = 0.01  # the `novelty` below which a site's tags count as a fixed list


class Spelled(Keyed):
    """A phrase that has been a tag."""

    tag: Int32  # its usual spelling, by a running majority vote
    lead: Int32
    uses: Int32
    mentions: Int32
    taken: Int32  # when it was mentioned


class PhraseSource(Struct):
    most_new: int  # tags that it proposes
    novelty: float  # the share of recent posts that brought a new tag
    coined: int  # how many tags were phrases of the post that brought them
    spelled: Map[Spelled]
    style: Style
    word_posts: CueTable[Byte]  # only its counts are used
    weights: HashedWeights

    phrases: Scratch[Phrases]
    author: Scratch[int]
    rarities: Scratch[Vec[Int32]]  # of each word, as the size class of its number of posts
    features: Scratch[Vec[int]]
    likeliest: Scratch[Vec[Weighted]]
    given: Scratch[Vec[Int32]]

    def propose(
        self,
        query: Query,
        person: int,
        sheet: Sheet[Candidate],
        new_tags: NewTags,
        context: Context,
    ) -> None:
        context.body, context.novelty = len(query.body), self.novelty
        if len(self.weights.table) == 0 or self._adds_nothing(query):
            return
        self._read(query, person)
        found = self.phrases.found.rows
        self.likeliest.clear()
        for slot in range(len(found)):
            phrase = found[slot]
            known = self.spelled.rows.get(self._find(phrase))
            if known.uses:
                signals = sheet.at(known.tag).phrases
                signals.chance = max(signals.chance, self._chance(phrase, known))
                signals.in_body += phrase.in_body
            elif self.coined and self._may_be_new(phrase):
                chance = self._chance(phrase, known)
                if chance > LEAST_CHANCE:
                    keep_best(self.likeliest, self.most_new, slot, chance)
        for best in self.likeliest:
            slot = new_tags.slot_for(self.style.spell(self.phrases, found[best.key]))
            new_tags.rows[slot].new_tags.chance = best.weight

    def learn(self, post: TaggedPost, person: int) -> None:
        if not self.weights.rate:
            return
        self.weights.make_room()
        if self._adds_nothing(post):
            self.phrases.found.clear()
        else:
            self._read(post, person)
        self.given.clear()
        for tag in post.tags:
            self.given.append(phrase_key(post.names.terms.get(tag)))
        for phrase in self.phrases.found.rows:
            slot = self._find(phrase)
            if slot >= 0:
                known = self.spelled.rows[slot]
                is_given = self.given.holds(known.key)
                self._step(is_given - self._chance(phrase, known))
                known.mentions += 1
                known.taken += is_given
            elif self._may_be_new(phrase):
                self._step(
                    self.given.holds(phrase.key) - self._chance(phrase, self.spelled.rows.get(-1))
                )
            if phrase.first == phrase.last:
                self.word_posts.at(phrase.key).posts += 1
        self._learn_tags(post)

    def _learn_tags(self, post: TaggedPost) -> None:
        has_new = False
        for slot in range(len(post.tags)):
            tag, known = post.tags[slot], self.spelled.at(self.given[slot])
            if known.uses == 0:
                phrase, has_new = self.phrases.found.get(known.key), True
                words = phrase.last - phrase.first + 1 if phrase.key else 0
                self.coined += words > 0
                self.style.note(post.names.terms.get(tag), words)
            known.uses += 1
            if known.lead == 0:
                known.tag = tag
            known.lead += 1 if known.tag == tag else -1
        self.novelty += (has_new - self.novelty) * (LATELY if self.novelty else 1.0)

    def _adds_nothing(self, query: Query) -> bool:
        """With a fixed list of tags, a title's are found well enough as a `mention`."""
        return 0 < self.novelty <= CLOSED and len(query.body) == 0

    def _read(self, query: Query, person: int) -> None:
        self.phrases.read(query)
        self.author = person
        self.rarities.clear()
        for word in self.phrases.words:
            self.rarities.append(_size_class(self.word_posts.get(key_of(word.letters)).posts))

    def _find(self, phrase: Phrase) -> int:
        """The slot of the tag that the phrase spells, in either number, or -1."""
        slot = self.spelled.find(phrase.key)
        if slot < 0 and self.phrases.length(phrase) > 3:
            return self.spelled.find(phrase.other_number)
        return slot

    def _may_be_new(self, phrase: Phrase) -> bool:
        return self.novelty > CLOSED and self.phrases.length(phrase) <= LONGEST_TAG

    def _chance(self, phrase: Phrase, known: Spelled) -> float:
        """Fill `features`, and weigh them. `known` is empty for a phrase that was never a tag."""
        phrases, words = self.phrases, self.phrases.words
        is_known, size = int(known.uses > 0), min(phrase.last - phrase.first, 2)
        place = 2 * is_known + phrase.in_title
        kind = 3 * place + size
        end = words[phrase.last].end
        is_whole = phrase.first == 0 and phrase.last == phrases.title_words - 1
        before = words[phrase.first - 1].letters if words[phrase.first].is_joined else 0
        after = words.get(phrase.last + 1)
        extent = phrases.title_words if phrase.in_title else len(words) - phrases.title_words

        self.features.clear()
        self._add(0, 0)
        self._add(kind, min(phrase.in_body, 3))
        self._add(kind, -1 if is_whole else _size_class(extent))
        self._add(kind, min(phrases.length(phrase), 16))
        self._add(kind, self.rarities[phrase.first])
        self._add(kind, self.rarities[phrase.last])
        self._add(
            place, _size_class(phrase.first - (0 if phrase.in_title else phrases.title_words))
        )
        self._add(place, self.author)
        self._add(0, before)
        self._add(0, after.letters if after.is_joined else 0)
        self._add(is_known, phrases.text.get(end - 2) << 8 | phrases.text[end - 1])
        self._add(min(size, 1), words[phrase.first].letters)
        self._add(min(size, 1), words[phrase.last].letters)
        if is_known:
            self._add(place, known.key == phrase.key)
            self._add(
                _size_class(known.mentions) // 2,
                _size_class(40 * known.taken // (known.mentions + 1)),
            )
            self._add(0, _size_class(known.uses) - self.rarities[phrase.last] if size == 0 else 99)
            self._add(self.author, known.key)
        logit = BASE_LOGIT
        for feature in self.features:
            logit += self.weights.get(feature)
        return 1 / (1 + math.exp(-logit))

    def _add(self, kind: int, value: int) -> None:
        """The next feature. Its place in the list is part of what it is."""
        hashed = scramble(value + (kind * 32 + len(self.features)) * 0x1E3779B97F4A7C15)
        self.features.append(hashed)

    def _step(self, error: float) -> None:
        """Train the latest `features`."""
        for feature in self.features:
            self.weights.step(feature, error)


@compiled
def _size_class(count: int) -> int:
    """The number of its binary digits."""
    digits = 0
    while count >> digits > 0:
        digits += 1
    return digits
