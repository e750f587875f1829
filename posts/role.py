"""What the evaluator is to do with a post. These bits are also sent through Kafka."""

SCORE = 1
"""Predict and score it. With no `LEARN`, it is held out: all earlier posts are learned first."""

LEARN = 2
BOTH = SCORE | LEARN

LATE = 4
"""Its time is not to be trusted: score it apart and learn it at the stream's current time."""

FOREIGN = 8
"""Another worker owns its user, so models need only learn the state that users share."""
