"""Files, tables or the generator, to ordered posts, paced, to Kafka."""

from typing import TYPE_CHECKING

from tagstream.posts.lazy import exports

if TYPE_CHECKING:
    from tagstream.replay.api import send
    from tagstream.replay.files import read, write
    from tagstream.replay.options import Pace, Protocol
    from tagstream.replay.pacing import paced
    from tagstream.replay.synth import Synthetic

__all__ = ["Pace", "Protocol", "Synthetic", "paced", "read", "send", "write"]

__getattr__ = exports(
    __name__,
    {"read": "files", "write": "files", "send": "api", "paced": "pacing", "Synthetic": "synth"}
    | dict.fromkeys(["Pace", "Protocol"], "options"),
)
