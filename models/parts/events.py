"""What a compiled model is given: a query to answer, or a post to learn."""

from tagstream.models.native import Byte, Int32, Ref, Struct, Vec
from tagstream.models.parts.names import Names
from tagstream.models.parts.tables import Keyed


class Lexicon(Struct):
    """The ids of a stream."""

    users: Names
    resources: Names
    terms: Names  # tags and title words, so that a word that is a tag has the tag's id
    topics: Names


class Weighted(Keyed):
    weight: float


class Query(Struct):
    """A post without its tags. An id may be `UNKNOWN`, which every table treats as empty."""

    user: int
    resource: int
    time: float
    serial: int  # the same in a `predict` and the `prepare` that follows it, and never again
    mine: bool  # false if another worker owns the user, so that per-user state can be skipped
    names: Ref[Lexicon]

    # These are filled only for models that set `reads_text`.
    words: Vec[Int32]  # of the title, in order
    text: Vec[Byte]  # the title, lower-cased
    body: Vec[Byte]  # the start of the body, lower-cased
    link: Vec[Byte]  # the resource's own name, which is often a URL
    topics: Vec[Weighted]


class TaggedPost(Query):
    """A post as it is learned. Times never go back, and `tags` is distinct and sorted by text."""

    tags: Vec[Int32]
    waited: int  # how many posts were prepared after this one; always 0 in `learn_one`
