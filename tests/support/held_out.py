"""Comparing a streaming model with a batch method on each user's last post."""

from dataclasses import dataclass
from statistics import fmean

HETREC = {
    "hetrec-movielens-2k": "hetrec-movielens-2k/user_taggedmovies-timestamps.dat",
    "hetrec-lastfm-2k": "hetrec-lastfm-2k/user_taggedartists-timestamps.dat",
}


def last_post_split(posts):
    """The posts to learn, and each user's last."""
    posts = list(posts)
    last = {post.user: number for number, post in enumerate(posts)}
    learned = [post for number, post in enumerate(posts) if last[post.user] != number]
    return learned, [posts[number] for number in sorted(last.values())]


@dataclass
class Comparison:
    f1: float
    batch_f1: float
    overlap: float  # the share of the batch method's first five tags that are among the model's


def compare(model, batch, learned, held_out):
    ours, theirs = (first_five(either, learned, held_out) for either in (model, batch))
    shared = sum(len(a & b) for a, b in zip(ours, theirs, strict=True))
    return Comparison(f1(ours, held_out), f1(theirs, held_out), shared / sum(map(len, theirs)))


def first_five(model, learned, held_out):
    for post in learned:
        model.learn_one(post.to_query(), post.tags)
    return [set(model.predict_one(post.to_query())[:5]) for post in held_out]


def f1(answers, posts):
    pairs = zip(answers, posts, strict=True)
    return fmean(2 * len(tags & set(post.tags)) / (5 + len(post.tags)) for tags, post in pairs)
