"""`tagstream tune`"""

from tagstream.cli.flags import TablePrinting, takes
from tagstream.cli.printing import aside, print_json, progress_bar
from tagstream.stream.specs.experiments import TuningSpec

SHOWN_CANDIDATES = 10


@takes(TuningSpec, TablePrinting, arguments=["file"], main=["models"])
def command(spec: TuningSpec, printing: TablePrinting) -> None:
    """Choose parameters on the earlier posts of FILE, and report on the later ones.

    Each -m is a grid, such as -m 'bll_c:d=0.3|0.5|0.8,beta=0.3|0.5'. A built-in model's bare name
    tries usual values.
    """
    from tagstream.cli.results import print_tables
    from tagstream.stream.experiments.tuning.search import run_tuning

    with aside(), progress_bar() as progress:
        tuning = run_tuning(spec, progress=progress)
    if printing.as_json:
        print_json(tuning.to_dict())
    else:
        print_tables(tuning.tables(SHOWN_CANDIDATES).values(), printing.table)
