"""Which tags go with which title words, over all users' posts."""

from tagstream.models.native import Int32, Scratch, Struct
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.tables import ByTerm
from tagstream.models.parts.tally import Tally

MOST_WORDS = 32  # distinct words read from the start of a title
MOST_TAGS = 512  # kept for a word; past this, the less used half is dropped


class Word(Struct):
    posts: Int32  # with the word in their title
    as_tag: Int32  # those of them that had it as a tag too
    tags: Counts  # of those posts, most used first


class WordTags(Struct):
    """Counts of posts by title word and tag. A word that a title repeats counts once."""

    posts: int  # with a title or without
    words: ByTerm[Word]
    distinct: Scratch[Tally]

    def title(self, query: Query) -> Tally:
        """The words that are read, as the keys of rows. It is valid until the next call."""
        distinct = self.distinct
        distinct.clear()
        for word in query.words:
            if len(distinct.rows) < MOST_WORDS:
                distinct.add(word, 1.0)
        return distinct

    def learn(self, post: TaggedPost) -> None:
        self.posts += 1
        for row in self.title(post).rows:
            word = self.words.at(row.key)
            word.posts += 1
            if len(word.tags.rows) > MOST_TAGS:
                word.tags.rows.truncate(MOST_TAGS // 2)
                word.tags.reindex()
            for tag in post.tags:
                word.tags.add(tag)
                word.as_tag += tag == row.key
