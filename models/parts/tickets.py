"""What a kernel notes in `prepare`, kept until it learns the post.

Tickets are in the order of `prepare`, `size` items to a post, so a post's own is found by counting
back `post.waited` from the end. A ticket that has been used is made blank, and blanks leave from
the front. A post whose ticket is blank, or has left, trains nothing.
"""

from typing import Any

from tagstream.models.native import Vec, compiled
from tagstream.models.parts.events import TaggedPost

MOST_WAITING = 2**20  # posts. An older ticket leaves, so that it cannot hold all later ones back


@compiled
def ticket_of(post: TaggedPost, tickets: Vec[Any], size: int) -> int:
    """Where the post's ticket starts. That is before the front if it has left."""
    return len(tickets) - size * (post.waited + 1)


@compiled
def drop_blanks(keeper: Any, tickets: Vec[Any], size: int, front: int) -> int:
    """Return the new front. The keeper has `is_blank(index)` and `make_blank(index)`."""
    while front < len(tickets) - size * MOST_WAITING:
        keeper.make_blank(front)
        front += 1
    while front < len(tickets) and keeper.is_blank(front):
        front += 1
    if 2 * front < len(tickets):
        return front
    tickets.drop_first(front)
    return 0
