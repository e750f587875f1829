"""The options for watching a run: the metrics and live page, and the report."""

from dataclasses import dataclass
from pathlib import Path

from tagstream.posts.errors import InputError
from tagstream.posts.options import DURATION, FLAG, Kind, Options, option, path

LOOPBACK = "127.0.0.1"


def parse_address(text: str) -> tuple[str, int]:
    """The host and port of `[HOST:]PORT`. Without a host it is loopback."""
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or len(port) > 5 or int(port) > 65_535:
        raise InputError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:9464")
    return host.strip("[]") or LOOPBACK, int(port)


def _checked_address(value: object) -> str:
    parse_address(str(value))
    return str(value)


ADDRESS = Kind("HOST:PORT", _checked_address)
"""Text that `parse_address` takes, kept as it was typed. A number is a port."""


@dataclass(frozen=True)
class Watching(Options):
    heading = "Watching"

    listen: str | None = option(
        None, ADDRESS, "Serve /metrics and a live page; a port alone is on loopback."
    )
    linger: float = option(0.0, DURATION, "Keep serving this long at the end.")
    report: Path | None = option(
        None, path("OUT.html"), "Write the run's charts, tables and settings as one HTML file."
    )
    show_posts: bool = option(
        False, FLAG, "Put users' latest posts in the report, and on a page that is off loopback."
    )
