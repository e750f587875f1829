"""The title, the link and the body: tags that go with their words, and tags that they name."""

from tagstream.models.blend.associations import Associations
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate
from tagstream.models.blend.sources.measures import Offers
from tagstream.models.blend.stems import BODY_WORDS, TITLE_WORDS, find_host, read_signs, read_stems
from tagstream.models.native import Byte, Int32, Scratch, Struct, Vec, view
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.names import digest, scramble
from tagstream.models.parts.tables import Map

IN_TITLE, IN_LINK = 1.0, 0.0  # the weights of names: only those in the title add to a total


class TextSource(Struct):
    title_weight: float
    link_weight: float
    host_weight: float
    body_weight: float
    words: Associations
    body: Associations
    names: Associations  # from the stems of a tag's own text, as a phrase, to the tag
    mentions: Map[Offers]
    stems: Scratch[Vec[int]]
    signs: Scratch[Vec[int]]  # of the title; only `Pairs` reads them
    named: Scratch[Vec[Int32]]

    def propose(self, query: Query, sheet: Sheet[Candidate]) -> None:
        words, names = self.words, self.names
        self._read_body(query.body)
        for slot in range(self.body.recall()):
            self.body.report(slot, sheet.at(self.body.found.tag(slot)).body)
        self._read(query.text, query.link)
        for slot in range(words.recall()):
            words.report(slot, sheet.at(words.found.tag(slot)).words)
        for slot in range(names.recall()):
            tag, finding = names.found.tag(slot), names.found.rows[slot]
            mention = sheet.at(tag).mention
            mention.rate, mention.likeness = self.mentions.get(tag).rate, finding.best
            mention.in_title = finding.total > 0

    def learn(self, post: TaggedPost) -> None:
        names, terms = self.names, post.names.terms
        self._read_body(post.body)
        self.body.learn(post.tags)
        self._read(post.text, post.link)
        self.words.learn(post.tags)
        for slot in range(names.recall()):
            self.mentions.at(names.found.tag(slot)).note(post)
        for slot in range(len(post.tags)):
            tag = post.tags[slot]
            read_stems(self.stems, terms.get(tag), TITLE_WORDS, True)
            names.clear()
            self._cue_phrase()
            self.named.assign(post.tags, slot, slot + 1)
            names.learn(self.named)

    def _read(self, title: Vec[Byte], link: Vec[Byte]) -> None:
        words, names, stems = self.words, self.names, self.stems
        words.clear()
        names.clear()
        read_signs(self.signs, title)
        read_stems(stems, view(title, 0, len(title)), TITLE_WORDS, True)
        weight, last = self.title_weight / (len(stems) + 1) ** 0.25, 0
        for stem in stems:
            words.cue(stem, weight)
            names.cue(stem, IN_TITLE)
            names.cue(scramble(last) ^ stem, IN_TITLE)
            last = stem
        self._cue_phrase()

        start, end = find_host(link)
        if end:
            words.cue(digest(view(link, start, end)), self.host_weight)
            read_stems(stems, view(link, start, len(link)), TITLE_WORDS, False)
            for stem in stems:
                words.cue(stem, self.link_weight)
                names.cue(stem, IN_LINK)

    def _read_body(self, body: Vec[Byte]) -> None:
        self.body.clear()
        if self.body_weight:
            read_stems(self.stems, view(body, 0, len(body)), BODY_WORDS, False)
            weight = self.body_weight / (len(self.stems) + 1) ** 0.25
            for stem in self.stems:
                self.body.cue(stem, weight)

    def _cue_phrase(self) -> None:
        """Cue all of `stems` as one name. A phrase of one stem has that stem's hash."""
        phrase = 0
        for stem in self.stems:
            phrase = scramble(phrase) ^ stem
        if phrase:
            self.names.cue(phrase, IN_TITLE)
