"""`tagstream synth`"""

from dataclasses import dataclass

from tagstream.cli.flags import MAIN, takes
from tagstream.cli.printing import notice
from tagstream.posts.options import NAME, SPAN, TINY, Options, count, number, option, seed_option


@dataclass(frozen=True)
class Shape(Options):
    heading = MAIN

    out: str = option("-", NAME, "Where the posts are written.")
    posts: int = option(100_000, count(), "How many posts.")
    users: int | None = option(None, count(), "Users; by default one for 80 posts.")
    tags: int | None = option(None, count(), "Tags; by default one for 20 posts.")
    resources: int | None = option(None, count(), "Shared resources; by default one for 10 posts.")
    shared: float = option(0.4, number(0, 1, "SHARE"), "Of posts that are on a shared resource.")
    words: int = option(7, count(0), "Words in a title.")
    days: float = option(1000.0, number(TINY), "About how long the stream lasts.")
    resolution: float = option(1.0, SPAN, "Of times; 1d gives long ties.")
    seed: int = seed_option()


@takes(Shape, arguments=["out"])
def command(shape: Shape) -> None:
    """Write seeded synthetic posts to OUT: JSON Lines, gzip or Parquet by its name, or - ."""
    from tagstream import replay

    source = replay.Synthetic(**{name: v for name, v in shape.values().items() if name != "out"})
    replay.write(source, shape.out)
    notice(f"Wrote {source.posts:,} synthetic posts (seed {source.seed}).")
