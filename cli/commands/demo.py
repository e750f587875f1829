"""`tagstream demo`"""

import socket
from dataclasses import dataclass, field

from tagstream.cli.flags import MAIN, TablePrinting, takes
from tagstream.posts.errors import InputError
from tagstream.posts.options import LOOPBACK, SPAN, TINY, Options, number, option, seed_option
from tagstream.stream.monitor.options import Watching
from tagstream.stream.settings import Settings
from tagstream.stream.specs.run import Spec, models_option

USUAL_PORT = 9464


@dataclass(frozen=True)
class Demo(Options):
    heading = MAIN

    duration: float = option(60.0, SPAN, "How long the stream lasts.")
    rate: float = option(1000.0, number(TINY), "Send N posts a second.")
    models: tuple[str, ...] = models_option()
    seed: int = seed_option()
    settings: Settings = field(default_factory=Settings)
    watching: Watching = field(default_factory=Watching)


@takes(Demo, TablePrinting)
def command(demo: Demo, printing: TablePrinting) -> None:
    """Watch recommenders learn a synthetic stream, lose their footing halfway, and recover.

    The live page is on port 9464, or on another if that is busy.
    """
    from tagstream.cli.evaluating import run_and_print
    from tagstream.replay import Synthetic
    from tagstream.stream.latency.laps import Laps
    from tagstream.stream.monitor.planted import PlantedDrift

    if not 2 <= (posts := round(demo.duration * demo.rate)) <= 1e12:
        raise InputError("--duration times --rate must come to between 2 and a trillion posts")
    spec = Spec.among(demo.values() | {"listen": demo.watching.listen or _free_port()})
    run_and_print(
        spec, printing, Laps(PlantedDrift(Synthetic(posts, demo.seed), posts // 2), posts)
    )


def _free_port() -> int:
    try:
        socket.create_server((LOOPBACK, USUAL_PORT)).close()
    except OSError:
        return 0
    return USUAL_PORT
