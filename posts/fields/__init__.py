"""Other people's names and spellings for the parts of a post, in files and on topics."""

from tagstream.posts.fields.mapping import Fields

__all__ = ["Fields"]
