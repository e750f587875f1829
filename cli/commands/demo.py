"""`tagstream demo`"""

import click

from tagstream.cli.options.evaluating import Evaluating, evaluating_options
from tagstream.cli.options.group import DURATION, json_option, seed_option
from tagstream.cli.options.watching import Watching, watching_options
from tagstream.posts.errors import InputError

USUAL_ADDRESS = ("127.0.0.1", 9464)


@click.command("demo")
@click.option("--duration", type=DURATION, default="60s", help="How long the stream lasts.")
@click.option("--rate", default=1000.0, metavar="N", help="Send N posts a second.")
@evaluating_options
@watching_options
@json_option
@seed_option
def command(
    duration: float,
    rate: float,
    evaluating: Evaluating,
    watching: Watching,
    as_json: bool,
    seed: int,
) -> None:
    """Watch recommenders learn a synthetic stream, lose their footing halfway, and recover.

    The live page is on port 9464, or on another if that is busy.
    """
    from tagstream.cli.conduct import conduct
    from tagstream.cli.progress import progress_bar
    from tagstream.cli.results import print_result
    from tagstream.replay import Pace, Synthetic, paced
    from tagstream.stream import Evaluation
    from tagstream.stream.latency.load import Laps
    from tagstream.stream.monitor.planted import Renamed

    pace = Pace(rate)
    if not 2 <= duration * rate <= 1e12:
        raise InputError("--duration times --rate must come to between 2 and a trillion posts")
    posts = round(duration * rate)
    source = paced(Laps(Renamed(Synthetic(posts, seed), posts // 2), posts), pace)
    models, settings = evaluating.models(seed), evaluating.settings
    with watching.open(USUAL_ADDRESS) as watchers:
        evaluation = Evaluation(models, settings, [*watchers, *progress_bar()])
        conduct(evaluation, source, lambda result: print_result(result, as_json))
