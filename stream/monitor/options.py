"""The options for watching a run: the metrics and live page, and the report."""

from dataclasses import dataclass
from pathlib import Path

from tagstream.posts.options import ADDRESS, DURATION, FLAG, Options, option, path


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
