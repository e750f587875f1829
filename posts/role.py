"""What the evaluator is to do with a post. These bits are also sent through Kafka."""

SCORE = 1
"""Predict and score it. With no `LEARN`, it is held out: all earlier posts are learned first."""

LEARN = 2
BOTH = SCORE | LEARN

LATE = 4
"""Score it apart. From a source this says that the post is dated ahead of the stream: it holds up
no other, and its tags are known from its own time or its `sent` time, whichever is earlier."""

FOREIGN = 8
"""Another worker owns its user, so models need only learn the state that users share."""

UNCONFIRMED = 16
"""Its time leaps ahead, and no later post has come yet to bear that out. It is scored as usual,
but does not move the stream's time."""

SEES_THE_FUTURE = (
    "Under last-post, models have learned other users' later posts, as no live system could."
)
"""The caveat of a stream in which posts are held out."""
