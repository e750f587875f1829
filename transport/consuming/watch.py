"""What the broker says of a topic, asked on a thread that no slow model holds up."""

import threading
import time
from contextlib import suppress
from dataclasses import replace

from tagstream.posts.errors import TagstreamError
from tagstream.transport import marks
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Deleted, Description, Presence, Topics

SECONDS = 0.5
"""The time between two looks."""


class Watch:
    """Any thread may read the attributes. `replay` is the id of the replay that is read, if any."""

    def __init__(
        self, cluster: Cluster, topic: str, found: Description, replay: str | None
    ) -> None:
        self.partitions = found.partitions
        self.ends: dict[int, int] = {}
        self.marked_posts = 0
        """The number of posts in the replay's latest mark."""

        self.heard_at = time.monotonic()
        self.caught_up_at = 0.0
        """When the reader last had everything, and so knew the ends itself. The reader sets it."""

        self.deleted: Deleted | None = None
        self._cluster, self._replay = replace(cluster, patience=0), replay
        self._topic, self._side = Presence(topic, found.id), Presence(marks.side_topic(topic))
        self._closed = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="topic watch", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(SECONDS):
            with suppress(TagstreamError), Topics(self._cluster, brief=True) as topics:
                try:
                    while not self._closed.is_set():
                        self._look(topics)
                        self._closed.wait(SECONDS)
                except Deleted as error:
                    self.deleted = error
                    return

    def _look(self, topics: Topics) -> None:
        name = self._topic.name
        found = topics.describe(name)
        self.heard_at = time.monotonic()
        if not (self._topic.confirm(found and found.id) and found):
            return
        self.partitions = found.partitions
        side = topics.describe(self._side.name) if self._replay else None
        has_marks = self._replay and self._side.confirm(side and side.id)
        if time.monotonic() > self.caught_up_at + SECONDS / 2:
            self.ends = topics.ends(name, range(found.partitions))
            mark = marks.latest(topics, name)[0] if has_marks else None
            if mark and mark.replay == self._replay:
                self.marked_posts = mark.posts
