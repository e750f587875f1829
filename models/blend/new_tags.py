"""Candidates that have never been a tag, and so are known by their text alone."""

from tagstream.models.blend.signals import Candidate
from tagstream.models.native import Struct, Texts, Vec, View
from tagstream.models.parts.names import digest

MOST_NEW_TAGS = 15


class NewTags(Struct):
    texts: Texts
    rows: Vec[Candidate]

    def slot_for(self, text: View) -> int:
        """The tag's place in `rows`, or -1 if there is no room for another."""
        for slot in range(len(self.rows)):
            if digest(self.texts.get(slot)) == digest(text):
                return slot
        if len(self.rows) == MOST_NEW_TAGS:
            return -1
        self.texts.append(text)
        self.rows.push().new_tags.is_new = 1.0
        return len(self.rows) - 1

    def clear(self) -> None:
        self.texts.truncate(0)
        self.rows.clear()
