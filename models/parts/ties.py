"""Tags of equal strength, kept in the order of their text, so that a search reads only the first.

An import can give a user thousands of tags with the same history. They are gathered in a skew heap
whose head stands for them all: if it cannot be ranked, neither can any tag behind it.
"""

from typing import Any

import numpy as np

from tagstream.models.native import Int32, Struct, Vec, compiled
from tagstream.models.parts.names import Names, scramble
from tagstream.models.parts.tables import Keyed


class TieNode(Struct):
    """A row's place in a heap. The links are slots plus 1, and 0 where there is none."""

    ahead: Int32
    left: Int32
    right: Int32
    signature: int  # that the rows had when they were tied


class TieHead(Keyed):
    """The head of the heap for a signature, keyed by that signature's low bits."""

    slot: Int32
    signature: int


class Ties(Struct):
    """Heaps over the slots of a map. They take no memory until two rows are tied."""

    nodes: Vec[TieNode]

    def is_behind(self, slot: int) -> bool:
        return self.nodes.get(slot).ahead != 0

    def has_followers(self, slot: int) -> bool:
        return self.nodes.get(slot).left + self.nodes.get(slot).right != 0

    def release_follower(self, slot: int) -> int:
        """Make a row right behind this one the head of its own heap, and return its slot."""
        follower = max(self.nodes[slot].left, self.nodes[slot].right) - 1
        self.step_out(follower)
        return follower

    def step_out(self, slot: int) -> None:
        """Part a row, with its followers, from the one that it is behind."""
        ahead = self.nodes[self.nodes[slot].ahead - 1]
        if ahead.left == slot + 1:
            ahead.left = 0
        else:
            ahead.right = 0
        self.nodes[slot].ahead = 0

    def join(self, first: int, second: int, rows: Any, terms: Names) -> int:
        """Merge the heaps with these heads, and return the head of the whole."""
        nodes, head, above = self.nodes, -1, -1
        while first >= 0 or second >= 0:
            if first < 0 or (second >= 0 and terms.precedes(rows[second].key, rows[first].key)):
                first, second = second, first
            node = nodes[first]
            node.ahead = above + 1
            if above < 0:
                head = first
            else:
                nodes[above].left = first + 1
            if second < 0:
                break
            above, first = first, node.right - 1
            node.right, node.left = node.left, 0
        return head


@compiled
def signed(signature: int, number: float) -> int:
    """A 64-bit hash of the numbers so far and one more."""
    return scramble(scramble(signature) + int(np.float64(number).view(np.int64)))
