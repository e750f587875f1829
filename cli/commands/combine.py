"""`tagstream combine`"""

from tagstream.cli.flags import TablePrinting, takes
from tagstream.stream.specs.run import CombineSpec


@takes(CombineSpec, TablePrinting, main=["kafka", "group"])
def command(spec: CombineSpec, printing: TablePrinting) -> None:
    """Add up what the workers of `evaluate --group` have counted, while they run or afterwards."""
    from tagstream.cli.results import print_result
    from tagstream.stream.group.combined import run_combine

    print_result(run_combine(spec), printing.as_json, printing.table)
