"""Each user's tags, and a few users with similar ones, found without looking at all users."""

import math

from tagstream.models.native import Struct, Vec
from tagstream.models.parts.events import TaggedPost
from tagstream.models.parts.ids import UserId
from tagstream.models.parts.likeness import Taste
from tagstream.models.parts.tables import ByTerm, ByUser

COMPARED_TAGS = 32  # a user's most used tags stand for all of them in a comparison
MOST_MET = 8  # users newly compared for one post


class Peer(Struct):
    user: UserId
    similarity: float


class Circle(Taste):
    peers: Vec[Peer]


class Peers(Struct):
    """Whoever posts meets the last to have used each tag, and keeps the nearest by cosine."""

    limit: int
    users: ByUser[Circle]
    last_users: ByTerm[Vec[Peer]]  # at most one each

    def learn(self, post: TaggedPost) -> None:
        circle = self.users.at(post.user)
        circle.learn(post)
        if self.limit == 0:
            return
        for peer in circle.peers:
            peer.similarity = self._cosine(circle, peer.user)
        for place in range(len(post.tags)):
            last = self.last_users.at(post.tags[place])
            if len(last) and last[0].user != post.user and place < MOST_MET:
                self._meet(circle, last[0].user)
            last.pad(1)
            last[0].user = post.user

    def _meet(self, circle: Circle, user: int) -> None:
        peers, furthest = circle.peers, 0
        for place in range(len(peers)):
            if peers[place].user == user:
                return
            if peers[place].similarity < peers[furthest].similarity:
                furthest = place
        similarity = self._cosine(circle, user)
        peer = peers.push() if len(peers) < self.limit else peers[furthest]
        if similarity >= peer.similarity:
            peer.user, peer.similarity = user, similarity

    def _cosine(self, circle: Circle, user: int) -> float:
        other = self.users.get(user)
        return circle.dot(other, COMPARED_TAGS) / math.sqrt(circle.squares * other.squares)
