"""Posts for testing `blend`, with bodies, and with new tags that come from their text."""

import random

from tagstream import stream
from tagstream.models import checks
from tagstream.models.checks import sample_posts
from tagstream.posts.post import clean_tags

SUPPLIED = ("meaning", "paraphrases", "adviser")
"""The groups of signals that need an encoder or an adviser."""


def worded_posts(*arguments, **options):
    chance, posts = random.Random(0), []
    for number, post in enumerate(sample_posts(*arguments, **options)):
        phrase = f"{chance.choice(post.tags)} thing{chance.randrange(60)}"
        tags = clean_tags([*post.tags, phrase.replace(" ", "-")]) if number % 2 else post.tags
        body = f"Über {phrase}, #hidden and {post.tags[0]}." * (number % 3 > 0)
        posts.append(post._replace(tags=tags, body=body, text=post.text * (number % 7 > 0)))
    return sorted(posts, key=lambda post: (post.time, post.user, post.resource, post.tags))


def check_on_worded_posts(check, model, monkeypatch):
    monkeypatch.setattr(checks, "sample_posts", worded_posts)
    check(model, stream.recommendations)
