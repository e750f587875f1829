"""When a tag was used, in space that grows with the logarithm of its uses."""

from tagstream.models.native import Float32, Int32, Struct, Vec
from tagstream.models.parts.ties import signed

EXACT_USES = 32  # a shorter trace is never merged


class Burst(Struct):
    """Uses that are treated as if they all happened at their mean time."""

    time: float
    count: Float32
    reach: Float32  # no use is further than this from `time`


class Trace(Struct):
    """Uses in time order. Those much closer to each other than to the latest are merged."""

    latest: float
    latest_count: Float32
    boundary: Int32  # `earlier[boundary:]` came since the last `split`, and is merged only within
    earlier: Vec[Burst]

    def add(self, time: float, count: float, closeness: float) -> None:
        """Record uses. A burst may reach `closeness` times its age from its mean time."""
        if time != self.latest:
            self._retire(closeness)
            self.latest = time
        self.latest_count += count

    def split(self, closeness: float) -> None:
        """Keep the uses so far apart from those to come."""
        self._retire(closeness)
        self.boundary = len(self.earlier)

    def signature(self) -> int:
        """A hash of the uses."""
        signature = signed(signed(0, self.latest), self.latest_count)
        for burst in self.earlier:
            signature = signed(signed(signature, burst.time), burst.count)
        return signature

    def _retire(self, closeness: float) -> None:
        if self.latest_count:
            burst = self.earlier.push()
            burst.time, burst.count, self.latest_count = self.latest, self.latest_count, 0.0
            if len(self.earlier) >= EXACT_USES and len(self.earlier) % 8 == 0:
                self._merge(closeness)

    def _merge(self, closeness: float) -> None:
        bursts, boundary = self.earlier, self.boundary
        kept = 0
        for index in range(1, len(bursts)):
            old, new = bursts[kept], bursts[index]
            count = old.count + new.count
            time = old.time + (new.time - old.time) * new.count / count
            reach = max(time - old.time + old.reach, new.time - time + new.reach)
            if index != boundary and reach <= closeness * (self.latest - time):
                old.time, old.count, old.reach = time, count, reach
            else:
                kept += 1
                bursts[kept] = new
                if index == boundary:
                    self.boundary = kept
        bursts.truncate(kept + 1)
