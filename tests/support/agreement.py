"""Comparing a compiled model with its Plain reference."""

import pytest


def assert_agrees(model, plain, posts, tolerance=1e-9):
    """Post by post, the model gives the reference's best tags, at its scores."""
    answered = 0
    for post in posts:
        x = post.to_query()
        found = model.score_one(x)
        exact = {tag: score for tag, score in plain.scores(x).items() if score > 0}
        best = sorted(exact.values(), reverse=True)[:10]
        assert list(found.values()) == pytest.approx(best, rel=tolerance), x
        assert found == pytest.approx({tag: exact[tag] for tag in found}, rel=tolerance), x
        assert list(found) == sorted(found, key=lambda tag: (-found[tag], tag)), x
        answered += bool(found)
        model.learn_one(x, post.tags)
        plain.learn_one(x, post.tags)
    assert answered
