"""`tagstream analyze`"""

from tagstream.cli.flags import Printing, takes
from tagstream.cli.printing import aside, print_json, print_table
from tagstream.stream.specs.experiments import AnalysisSpec


@takes(AnalysisSpec, Printing, arguments=["file"], defaults={"out": "analysis"})
def command(spec: AnalysisSpec, printing: Printing) -> None:
    """Draw the papers' figures for the dataset in FILE, each beside its data as CSV."""
    from tagstream.stream.experiments.analysis.figures import run_analysis

    with aside():
        analysis = run_analysis(spec)
    if printing.as_json:
        print_json(analysis.to_dict())
    else:
        rows = [
            (f"{spec.out}/{n}.{spec.image}", table.title) for n, table in analysis.tables.items()
        ]
        print_table(["Plot, with its data as .csv", "Shows"], rows, text_columns=2)
