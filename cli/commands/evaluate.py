"""`tagstream evaluate`"""

from tagstream.cli.flags import TablePrinting, takes
from tagstream.stream.specs.run import Spec, file_options


@takes(
    Spec,
    TablePrinting,
    main=["kafka", "topic", "models", "as_json", "listen", "stop_at_end"],
    without=[*file_options(), "keep_predictions", "fingerprint"],
)
def command(spec: Spec, printing: TablePrinting) -> None:
    """Evaluate recommenders on a topic: a replay to its end, or live traffic until stopped.

    \b
    Examples:
      tagstream evaluate --kafka 127.0.0.1:9092 --topic posts -m bll_c
      tagstream evaluate --kafka HOST:9092 --topic T --user-field author.id --listen 9464
    """
    from tagstream.cli.evaluating import run_and_print

    spec.kafka.existing()
    spec.check_source(is_topic=True)
    run_and_print(spec, printing)
