"""A user's latest posts, each with its tags and with cues to what it was about."""

from typing import Generic, TypeVar

from tagstream.models.native import Int32, Struct, Vec
from tagstream.posts.post import MAX_TAGS

MEAN_TAGS = 16  # of the posts that are read, at most

Cue = TypeVar("Cue")


class Bookmark(Struct):
    """Where a post's cues and tags are in its personomy."""

    cue_start: Int32
    cue_stop: Int32
    tag_start: Int32
    tag_stop: Int32
    length: float  # of its cues as a vector, for those that have weights


class Personomy(Struct, Generic[Cue]):
    """Posts end to end, oldest first, so that reading them is one pass over memory."""

    bookmarks: Vec[Bookmark]
    cues: Vec[Cue]
    tags: Vec[Int32]

    def latest(self, history: int) -> range:
        """The numbers of the last `history` bookmarks, or of fewer if they have very many tags."""
        first = max(len(self.bookmarks) - history, 0)
        first_tag = len(self.tags) - max(MEAN_TAGS * history, MAX_TAGS)
        while first < len(self.bookmarks) and self.bookmarks[first].tag_start < first_tag:
            first += 1
        return range(first, len(self.bookmarks))

    def close(self, tags: Vec[Int32], history: int) -> Bookmark:
        """Make a bookmark of these tags and the cues added since the last. Keep `history` or so."""
        if len(self.bookmarks) > history + history // 4:
            self._drop(len(self.bookmarks) - history)
        cue_start = self.bookmarks.get(len(self.bookmarks) - 1).cue_stop
        bookmark = self.bookmarks.push()
        bookmark.cue_start, bookmark.tag_start = cue_start, len(self.tags)
        for tag in tags:
            self.tags.append(tag)
        bookmark.cue_stop, bookmark.tag_stop = len(self.cues), len(self.tags)
        return bookmark

    def _drop(self, count: int) -> None:
        cues, tags = self.bookmarks[count].cue_start, self.bookmarks[count].tag_start
        self.bookmarks.drop_first(count)
        self.cues.drop_first(cues)
        self.tags.drop_first(tags)
        for bookmark in self.bookmarks:
            bookmark.cue_start -= cues
            bookmark.cue_stop -= cues
            bookmark.tag_start -= tags
            bookmark.tag_stop -= tags
