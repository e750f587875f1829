"""`tagstream analyze`"""

from pathlib import Path

import click

from tagstream.cli.options.experiment import PROTOCOL, make_folder
from tagstream.cli.options.group import json_option, seed_option
from tagstream.cli.options.reading import Reading, reading_options
from tagstream.cli.printing import print_json, print_table

FIGURES = ("similarity", "precision-recall", "users", "window", "lifetimes", "interests")


@click.command("analyze")
@click.argument("file")
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, writable=True, path_type=Path),
    default="analysis",
    help="The folder for the plots and their data.",
)
@click.option(
    "--figure",
    "figures",
    type=click.Choice(FIGURES),
    multiple=True,
    help="Draw only this one. Repeat it for more.",
)
@click.option(
    "--image", type=click.Choice(["png", "svg", "pdf"]), default="png", help="The plots' format."
)
@click.option(
    "-m",
    "--model",
    "specs",
    multiple=True,
    metavar="NAME[:key=value,...]",
    help="A model for precision-recall. Repeat it for more.  [default: Kowald's]",
)
@click.option("--protocol", type=PROTOCOL, default="last-post", help="For precision-recall.")
@click.option(
    "--ties",
    type=click.Choice(["together", "sequential"]),
    default="together",
    help="For precision-recall and window; as in `tagstream run`.",
)
@click.option(
    "--topics",
    multiple=True,
    default=(100, 500, 1000),
    metavar="N",
    help="A number of topics for similarity. Repeat it for more.",
)
@click.option("--user", metavar="NAME", help="Whose interests to follow.  [default: the busiest]")
@click.option(
    "--epsilon",
    "epsilons",
    multiple=True,
    default=(100.0, 10.0, 1.0),
    metavar="DAYS",
    help="An ε for interests. Repeat it for more.",
)
@json_option
@reading_options
@seed_option
def command(
    file: str,
    out: Path,
    figures: tuple[str, ...],
    image: str,
    specs: tuple[str, ...],
    protocol: str,
    ties: str,
    topics: tuple[int, ...],
    user: str | None,
    epsilons: tuple[float, ...],
    as_json: bool,
    reading: Reading,
    seed: int,
) -> None:
    """Draw the papers' figures for the dataset in FILE, each beside its data as CSV."""
    from tagstream.models.registry import create
    from tagstream.stream.experiments import analyze

    models = {spec: create(spec, seed) for spec in specs}
    posts = reading.open(file, seed=seed)
    make_folder(out)
    analysis = analyze(
        posts,
        figures or FIGURES,
        models=models,
        protocol=protocol,
        ties=ties,
        topics=topics,
        user=user,
        epsilons=epsilons,
        seed=seed,
    )
    paths = analysis.save(out, image)
    if as_json:
        print_json(analysis.to_dict())
    else:
        titles = (table.title for table in analysis.tables.values())
        rows = zip(map(str, paths), titles, strict=True)
        print_table(["Plot, with its data as .csv", "Shows"], rows, text_columns=2)
