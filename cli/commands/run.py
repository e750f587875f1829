"""`tagstream run`"""

from tagstream.cli.flags import TablePrinting, takes
from tagstream.stream.specs.run import Spec, topic_options


@takes(
    Spec,
    TablePrinting,
    arguments=["file"],
    main=["models", "against", "as_json", "listen", "report"],
    without=[*topic_options(), "keep_predictions"],
)
def command(spec: Spec, printing: TablePrinting) -> None:
    """Replay FILE and evaluate recommenders on it, in this process or through Kafka.

    \b
    Examples:
      tagstream run posts.csv -m bll_c -m blend
      tagstream run posts.csv -m mine.Model --against bll_c --report report.html
      tagstream run posts.csv --kafka local --rate 5000 --listen 9464
    """
    from tagstream.cli.evaluating import run_and_print

    run_and_print(spec, printing)
