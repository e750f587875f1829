"""Checks that hold for every codec."""

import random

import pyarrow as pa

from tagstream.posts.decoder import Decoder
from tagstream.posts.fields import Fields


def agreeing(codec, messages, **fields):
    """The posts and the causes of rejects, which must not depend on how many are read at once."""

    def decoded(size):
        decoder, posts, causes = Decoder(Fields(**fields), codec), [], []
        for start in range(0, len(messages), size):
            some = decoder.decode(pa.array(messages[start : start + size], pa.binary()))
            posts += some.batch
            causes += [reject.cause for reject in some.rejects]
        return posts, causes

    together = decoded(len(messages))
    assert together == decoded(20)
    return together


def by_column(codec, messages):
    """How many of the messages take the shortcut."""
    return sum(len(rows) for rows, _ in codec.regular(pa.array(messages, pa.binary())))


def damaged(messages, seed):
    """A tenth of them are cut short, lengthened or changed in one byte."""
    rng, messages = random.Random(seed), list(messages)
    for number in rng.sample(range(len(messages)), len(messages) // 10):
        old = messages[number]
        at, byte = rng.randrange(len(old)), rng.randbytes(1)
        messages[number] = rng.choice([old[:at], old + byte, old[:at] + byte + old[at + 1 :]])
    return messages
