"""`tagstream compare`"""

from tagstream.cli.flags import TablePrinting, takes
from tagstream.cli.printing import print_json
from tagstream.posts.errors import TagstreamError
from tagstream.stream.specs.compare import CompareSpec


@takes(CompareSpec, TablePrinting, arguments=["old", "new"])
def command(spec: CompareSpec, printing: TablePrinting) -> None:
    """Exit with code 1 if the result NEW is worse than OLD, or misses a threshold.

    Both come from --save-result, of `run`, `evaluate` or `latency`. One result alone is held only
    against thresholds. --table markdown prints a comment for a pull request.

    \b
    Examples:
      tagstream compare main.json branch.json --tolerance 0.002 --table markdown
      tagstream compare fast.json new.json --at-most p99=20ms --junit gates.xml
    """
    from tagstream.cli.results import print_tables
    from tagstream.stream.gates.comparing import run_compare

    verdict = run_compare(spec)
    if printing.as_json:
        print_json(verdict.to_dict())
    else:
        print_tables([verdict.table()], printing.table)
    if verdict.failure:
        raise TagstreamError(verdict.failure)
