"""What is known of a candidate tag: every signal, in its group.

The network reads a signal as log₂(1 + scale · value), so its scale says how small a value still
matters. Saved networks know signals by their place, so new ones go last.
"""

from typing import Any, get_type_hints

from tagstream.models.native import Float32, Struct


def scale(factor: float) -> Any:
    return factor


class Overall(Struct):
    prior: Float32 = scale(1000)  # a fixed mixture of other signals, which chooses the candidates


class User(Struct):
    activation: Float32 = scale(1000)  # B, the score of `bll`
    uses: Float32 = scale(4)
    share: Float32 = scale(300)  # of the user's posts
    posts_ago: Float32 = scale(300)  # as a reciprocal
    seconds_ago: Float32 = scale(30_000)  # as the decay of `bll`
    fast: Float32 = scale(30)  # uses that fade with each of the user's posts
    slow: Float32 = scale(20)
    slowest: Float32 = scale(10)


class Resource(Struct):
    share: Float32 = scale(200)  # R, the score of `mp_r`
    uses: Float32 = scale(4)
    recent: Float32 = scale(30)  # uses that fade with each tag that the resource is given
    own: Float32 = scale(15)  # whether this user gave it to this resource before


class Popularity(Struct):
    share: Float32 = scale(3000)  # the score of `mp`
    uses: Float32 = scale(1)
    fast: Float32 = scale(10)  # uses that fade with everyone's posts
    slow: Float32 = scale(1)
    posts_ago: Float32 = scale(3000)
    spread: Float32 = scale(30)  # users for each use: low for a private tag


class Imitation(Struct):
    """How often the tag was taken when it was among a resource's first."""

    by_anyone: Float32 = scale(100)
    by_user: Float32 = scale(100)
    offers: Float32 = scale(2)  # to this user


class Evidence(Struct):
    """What some cues say of a tag; see `Associations`."""

    mean: Float32 = scale(100)  # of P(tag | cue)
    best: Float32 = scale(100)
    chance: Float32 = scale(300)  # by logistic regression on all the cues


class Mention(Struct):
    """Whether the title or the link names the tag."""

    rate: Float32 = scale(100)  # at which the tag was given when it was named
    in_title: Float32 = scale(15)
    likeness: Float32 = scale(15)  # the tag's share among those that are spelled much like it


class Context(Struct):
    """The same for each of a post's candidates. It changes how the other signals are weighed."""

    gap: Float32 = scale(30_000)  # since the user's last post, as the decay of `bll`
    posts: Float32 = scale(1)
    post_size: Float32 = scale(3)
    variety: Float32 = scale(15)  # the user's distinct tags for each use
    reuse: Float32 = scale(15)  # the share of a post's tags that the user had used before
    reuse_lately: Float32 = scale(15)
    staying: Float32 = scale(15)  # the Jaccard similarity of one post to the next
    staying_lately: Float32 = scale(15)
    imitation: Float32 = scale(15)  # the share of a post's tags that the resource already had
    imitation_lately: Float32 = scale(15)
    resource_uses: Float32 = scale(1)
    resource_variety: Float32 = scale(15)
    familiarity: Float32 = scale(15)  # the part of R that is on tags that the user has used
    revisit: Float32 = scale(15)
    body: Float32 = scale(0.1)  # its length
    novelty: Float32 = scale(50)  # the share of recent posts that brought a new tag


class Spelling(Struct):
    """Whether the title or the body spells the tag out."""

    chance: Float32 = scale(300)  # that such a phrase is one of its post's tags
    in_body: Float32 = scale(15)


class NewTag(Struct):
    """Of a phrase that has never been a tag."""

    chance: Float32 = scale(300)
    is_new: Float32 = scale(15)


class Votes(Struct):
    """What the most similar past posts say of a tag."""

    share: Float32 = scale(100)  # of their votes
    nearest: Float32 = scale(20)  # the similarity of the nearest that has it

    def become(self, other: "Votes") -> None:
        self.share, self.nearest = other.share, other.nearest


class Peers(Struct):
    """How often this user has agreed with those who gave the tag to this resource."""

    agreement: Float32 = scale(30)  # summed over them


class Unprompted(Struct):
    """The tag's uses by someone who had never used it, on a resource that did not have it."""

    share: Float32 = scale(3000)  # of all such uses
    rate: Float32 = scale(30)  # among the tag's uses
    firsts: Float32 = scale(10)  # the share of its uses that were its first on their resource


class Wording(Struct):
    """The words that the tag shares with other tags."""

    on_resource: Float32 = scale(15)  # the share of its words that the resource's other tags have
    rarest: Float32 = scale(60)  # of those words: 1 / the number of tags that have it
    own_match: Float32 = scale(30)  # of a tag of this user's with the resource's tags


class Meaning(Struct):
    """How the encoder's vector of the post relates to the tag."""

    chance: Float32 = scale(1000)  # by softmax regression
    name: Float32 = scale(1)  # grows with the cosine to the tag's own text


class Advice(Struct):
    """What another model says of the tag."""

    rank: Float32 = scale(100)  # as a reciprocal
    score: Float32 = scale(300)  # if it is positive
    share: Float32 = scale(300)  # of a softmax, which suits logits and logarithms


class Candidate(Struct):
    overall: Overall
    user: User
    resource: Resource
    popularity: Popularity
    imitation: Imitation
    words: Evidence  # from the words of the title and the link
    following: Evidence  # from the resource's tags: what was given next
    preceding: Evidence  # from the resource's tags: what was there when they were first given
    own_following: Evidence  # from the resource's tags: what this user gave next
    mention: Mention
    context: Context
    peers: Peers
    unprompted: Unprompted
    wording: Wording
    body: Evidence  # from the words of the body
    phrases: Spelling
    new_tags: NewTag
    neighbours: Votes  # of posts with the same words
    own_neighbours: Votes  # of such posts by this user
    meaning: Meaning
    paraphrases: Votes  # of posts with similar vectors
    adviser: Advice


GROUP_TYPES: dict[str, type[Struct]] = get_type_hints(Candidate)

SCALES: dict[str, float] = {
    f"{group}.{name}": getattr(kind, name)
    for group, kind in GROUP_TYPES.items()
    for name in get_type_hints(kind)
}
"""Every signal, as `group.name`, in the order in which they are stored."""

PAIRS = "pairs"
"""The one group that the network does not read: it corrects the network's scores."""

GROUPS = (*(group for group in GROUP_TYPES if group != "overall"), PAIRS)
WIDTH = len(SCALES)
PRIOR = list(SCALES).index("overall.prior")
