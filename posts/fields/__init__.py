"""Other people's names and spellings for the parts of a post, in files and on topics."""

from tagstream.posts.fields.options import Fields

__all__ = ["Fields"]
