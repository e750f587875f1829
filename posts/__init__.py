"""A post, a column batch of posts, and the JSON wire format.

`Batch` and `Source` are imported from their own modules, so that the command line can start
without Arrow.
"""

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.post import Post

__all__ = ["InputError", "Post", "TagstreamError"]
