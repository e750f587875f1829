"""Each user's tags, and a few users with similar ones, found without looking at all users."""

import math

from tagstream.models.native import Struct, Vec
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import TaggedPost
from tagstream.models.parts.ids import UserId
from tagstream.models.parts.tables import ByTerm, ByUser

COMPARED_TAGS = 32  # a user's most used tags stand for all of them in a comparison
MOST_MET = 8  # users newly compared for one post


class Peer(Struct):
    user: UserId
    similarity: float


class Taste(Struct):
    tags: Counts
    square: float  # of the counts' length as a vector
    peers: Vec[Peer]


class Peers(Struct):
    """Whoever posts meets the last to have used each tag, and keeps the nearest by cosine."""

    limit: int
    users: ByUser[Taste]
    last_users: ByTerm[Vec[Peer]]  # at most one each

    def learn(self, post: TaggedPost) -> None:
        taste = self.users.at(post.user)
        for tag in post.tags:
            taste.square += 2 * taste.tags.get(tag).count + 1
            taste.tags.add(tag)
        if self.limit == 0:
            return
        for peer in taste.peers:
            peer.similarity = self._cosine(taste, peer.user)
        for place in range(len(post.tags)):
            last = self.last_users.at(post.tags[place])
            if len(last) and last[0].user != post.user and place < MOST_MET:
                self._meet(taste, last[0].user)
            last.pad(1)
            last[0].user = post.user

    def _meet(self, taste: Taste, user: int) -> None:
        peers, furthest = taste.peers, 0
        for place in range(len(peers)):
            if peers[place].user == user:
                return
            if peers[place].similarity < peers[furthest].similarity:
                furthest = place
        similarity = self._cosine(taste, user)
        peer = peers.push() if len(peers) < self.limit else peers[furthest]
        if similarity >= peer.similarity:
            peer.user, peer.similarity = user, similarity

    def _cosine(self, taste: Taste, user: int) -> float:
        other, tags, product = self.users.get(user), taste.tags.rows, 0.0
        for place in range(min(len(tags), COMPARED_TAGS)):
            product += tags[place].count * other.tags.get(tags[place].key).count
        return product / math.sqrt(taste.square * other.square)
