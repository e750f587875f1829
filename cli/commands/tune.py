"""`tagstream tune`"""

import sys

import click

from tagstream.cli.options.evaluating import Evaluating, evaluating_options
from tagstream.cli.options.experiment import PROTOCOL, Tabling, min_posts_option, tabling_options
from tagstream.cli.options.group import seed_option
from tagstream.cli.options.reading import Reading, reading_options
from tagstream.cli.printing import print_json

SHOWN_CANDIDATES = 10


@click.command("tune")
@click.argument("file")
@evaluating_options
@click.option("--metric", default="f1@5", metavar="NAME", help="The measure to raise.")
@click.option(
    "--score-last",
    default="20%",
    metavar="SHARE|SPAN",
    help="The later period: a share of the posts, or a span such as 30d.",
)
@click.option("--protocol", type=PROTOCOL, default="online", help="Used within each period.")
@min_posts_option
@click.option(
    "--jobs",
    type=click.IntRange(1),
    metavar="N",
    help="How many candidates run, and are in memory, at once.  [default: all cores]",
)
@tabling_options
@reading_options
@seed_option
def command(
    file: str,
    evaluating: Evaluating,
    metric: str,
    score_last: str,
    protocol: str,
    min_posts: int,
    jobs: int | None,
    tabling: Tabling,
    reading: Reading,
    seed: int,
) -> None:
    """Choose parameters on the earlier posts of FILE, and report on the later ones.

    Each -m is a grid, such as -m 'bll_c:d=0.3|0.5|0.8,beta=0.3|0.5'. A built-in model's bare name
    tries usual values.
    """
    from tagstream.cli.results import print_tables
    from tagstream.models.registry import DEFAULT_MODELS
    from tagstream.stream.experiments import Grid, tune
    from tagstream.stream.experiments.tuning.search import to_try

    grids = [Grid.parse(spec, seed) for spec in dict.fromkeys(evaluating.specs or DEFAULT_MODELS)]
    settings = evaluating.settings
    tabling.prepare()
    posts = reading.open(file, seed=seed)
    count, hidden = sum(map(len, to_try(grids))), not sys.stderr.isatty()
    with click.progressbar(length=count, show_pos=True, file=sys.stderr, hidden=hidden) as bar:
        tuning = tune(
            posts,
            grids,
            metric=metric,
            score_last=score_last,
            protocol=protocol,
            min_posts=min_posts,
            settings=settings,
            jobs=jobs,
            seed=seed,
            progress=lambda name: bar.update(1),
        )
    if tabling.as_json:
        print_json(tuning.to_dict())
    else:
        print_tables(tuning.tables(SHOWN_CANDIDATES).values(), tabling.style)
    tabling.save(tuning.tables().items())
