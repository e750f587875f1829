"""Files or the generator, to ordered posts, paced, to Kafka."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tagstream.replay.files import read, write
    from tagstream.replay.options import Pace, Protocol
    from tagstream.replay.pacing import paced
    from tagstream.replay.synth import Synthetic

__all__ = ["Pace", "Protocol", "Synthetic", "paced", "read", "write"]

# Each part is imported when first used, so that no command pays for the others' libraries.
_HOMES = {
    "read": "files",
    "write": "files",
    "Pace": "options",
    "paced": "pacing",
    "Protocol": "options",
    "Synthetic": "synth",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
