"""The state behind the signals.

A source can `propose` tags, with the signals that make up the prior; `describe` a tag that was
chosen as a candidate; and `learn` a post.
"""
