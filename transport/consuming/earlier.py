"""The records before the start of reading, whose ids show which later ones are only edits."""

import logging
from dataclasses import replace

from tagstream.posts.identity.versions import REMEMBERED
from tagstream.transport.consuming.by_time import ByTime
from tagstream.transport.consuming.feed import Feed
from tagstream.transport.consuming.place import Place
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics

log = logging.getLogger(__name__)


def recall_earlier(cluster: Cluster, topic: str, place: Place, merge: ByTime) -> None:
    """Have the merge remember as many of them as it can, unless it remembers something already."""
    stops = {partition: place.starts.get(partition, 0) for partition in place.offsets}
    if len(merge.versions.recent) or not any(stops.values()):
        return
    with Topics(cluster) as topics:
        kept = topics.beginnings(topic, stops)
    most = REMEMBERED // place.found.partitions
    offsets = {p: min(max(kept[p], stop - most), stop) for p, stop in stops.items()}
    is_all = not any(offsets.values())
    if count := sum(stops.values()) - sum(offsets.values()):
        log.info(f"Reading the ids of the {count:,} records before the start.")
        with Feed(cluster, topic, replace(place, offsets=offsets), stops, merge.parse) as feed:
            while not all(map(feed.at_end, stops)):
                feed.pause(set())
                for parsed in feed.poll()[0]:
                    merge.versions.recall(parsed.posts)
    if is_all:
        merge.versions.recent.unread_until = None
