"""`tagstream study`"""

import click

from tagstream.cli.flags import TablePrinting, takes
from tagstream.cli.lifetime import INTERRUPTED
from tagstream.cli.printing import aside, notice, print_json, progress_bar
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.replay.suite_files import SUITE_FILES
from tagstream.stream.specs.studies import StudyCommand


@takes(StudyCommand, TablePrinting, arguments=["file"])
def command(spec: StudyCommand, printing: TablePrinting) -> None:
    """Run every model of the study in FILE on each of its datasets, with each of its seeds.

    With --output, finished cells are kept, so the same command goes on after a stop or a change.

    \b
    Examples:
      tagstream study study.toml --output out/
      tagstream study study.toml --output out/ --scheduler tcp://scheduler:8786
      tagstream study --template kowald > kowald.toml
    """
    if spec.template:
        spec.refuse("does nothing with --template", *spec.definitions().keys() - {"template"})
        printing.refuse("does nothing with --template")
        click.echo(SUITE_FILES[spec.template].read_text("utf-8"), nl=False)
        return
    if spec.file is None:
        raise InputError("name a study FILE, or get one to start from with --template kowald")
    from tagstream.cli.results import print_tables
    from tagstream.stream.experiments.studies.api import study

    try:
        with aside(), progress_bar() as progress:
            result = study(progress=progress, **spec.given())
    except KeyboardInterrupt:
        notice("Interrupted. With --output, the same command goes on from the finished cells.")
        raise click.exceptions.Exit(INTERRUPTED) from None
    if printing.as_json:
        print_json(result.to_dict())
    else:
        found = result.tables()
        print_tables([found[name] for name in found if name != "tests"], printing.table)
    if spec.options.output:
        notice(f"The tables, figures and report are in {spec.options.output}.")
    if failures := result.failures:
        raise TagstreamError(f"{len(failures)} run(s) failed, the first being {failures[0]}")
