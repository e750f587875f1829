"""Which tags go with which title words, over all users' posts."""

from tagstream.models.native import Int32, Scratch, Struct
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.tables import ByTerm
from tagstream.models.parts.tally import Tally
from tagstream.models.parts.unspaced import words_allowed

MOST_WORDS = 32  # distinct words read from the start of a title
MOST_TAGS = 512  # kept for a word; past this, the less used half is dropped
TAGS_A_WORD = 128  # of one post. If it has more, its words share them out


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
        most = words_allowed(query.text, MOST_WORDS)
        for word in query.words:
            if len(distinct.rows) < most:
                distinct.add(word, 1.0)
        return distinct

    def learn(self, post: TaggedPost) -> None:
        self.posts += 1
        words, step = self.title(post).rows, 1 + (len(post.tags) - 1) // TAGS_A_WORD
        for number in range(len(words)):
            word = self.words.at(words[number].key)
            word.posts += 1
            if len(word.tags.rows) > MOST_TAGS:
                word.tags.truncate(MOST_TAGS // 2)
            word.as_tag += post.tags.holds(words[number].key)
            for place in range(number % step, len(post.tags), step):
                word.tags.add(post.tags[place])
