"""Stretches of a topic in which most records are unusable, as after a change of their format."""

from typing import Any

from tagstream.transport.records import Origin

LENGTH = 100
"""A stretch is so many offsets of a partition, from a multiple of this on."""


class BadStretches:
    """Goes on from what `save` gave."""

    def __init__(self, saved: dict[str, Any]) -> None:
        self._count: int = saved.get("count", 0)
        self._first: str = saved.get("first", "")
        self._latest: dict[str, list[int]] = dict(saved.get("latest", {}))
        """For each partition, its last unusable offset, and how many its stretch has so far."""

    def save(self) -> dict[str, Any]:
        return {"count": self._count, "first": self._first, "latest": dict(self._latest)}

    def add(self, record: Origin, cause: str) -> None:
        topic, partition, offset, _ = record
        last, unusable = self._latest.get(place := f"{topic}, partition {partition}", (-1, 0))
        if offset == last:
            return
        unusable = unusable + 1 if offset // LENGTH == last // LENGTH else 1
        self._latest[place] = [offset, unusable]
        if unusable == LENGTH // 2 + 1:
            self._count += 1
            self._first = self._first or f"topic {place}, near offset {offset}: {cause}"

    def caveats(self) -> tuple[str, ...]:
        if not self._count:
            return ()
        return (
            f"Most records were unusable in {self._count:,} stretch(es) of {LENGTH}, so the "
            f"figures leave out part of the traffic. The first is in {self._first}.",
        )
