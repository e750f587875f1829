"""`tagstream serve`"""

import time
from contextlib import suppress

from tagstream.cli import lifetime
from tagstream.cli.flags import TablePrinting, takes
from tagstream.posts.errors import InputError
from tagstream.stream.specs.run import Spec, file_options
from tagstream.stream.specs.serving import ServeSpec

_NOT_HERE = ("serve", "group", "keyed_by_user", "keep_predictions", "fingerprint")


@takes(
    Spec,
    ServeSpec,
    TablePrinting,
    arguments=["saved_model"],
    main=["listen", "kafka", "topic", "models", "page"],
    without=[*file_options(), *_NOT_HERE],
)
def command(spec: Spec, serving: ServeSpec, printing: TablePrinting) -> None:
    """Answer POST /predict with tags from SAVED_MODEL, or else from the first -m.

    Given a topic, the model follows it and is scored, as in `tagstream evaluate`, beside any other
    models. It learns from nothing else. Off loopback, clients must send TAGSTREAM_TOKEN.

    \b
    Examples:
      tagstream serve blend.zip --listen 8000
      tagstream serve -m blend --kafka HOST:9092 --topic posts --checkpoint state --page 9464
    """
    if not serving.saved_model:
        serving.refuse("needs a saved model", "encoder", "adviser")
    if spec.kafka.given():
        return _follow(spec, serving, printing)
    if not serving.saved_model:
        raise InputError("name a saved model, or a topic with --kafka HOST:PORT --topic NAME")
    needs_topic = "needs a topic to follow: --kafka HOST:PORT --topic NAME"
    spec.refuse(needs_topic, *spec.definitions().keys() - {"listen", "keep_hashtags"})
    serving.refuse(needs_topic, "page")
    printing.refuse(needs_topic)
    from tagstream.models.storage import load
    from tagstream.stream.serving.server import serve

    keep_hashtags = spec.settings.keep_hashtags
    model = load(serving.saved_model, encoder=serving.encoder, adviser=serving.adviser)
    service = serve(model, serving.listen, keep_hashtags=keep_hashtags)
    with suppress(KeyboardInterrupt), service:
        lifetime.started()
        while True:  # a signal that reaches another thread is noticed only between waits
            time.sleep(0.5)
    return None


def _follow(spec: Spec, serving: ServeSpec, printing: TablePrinting) -> None:
    from tagstream.cli.evaluating import run_and_print
    from tagstream.models.registry import Model
    from tagstream.models.storage import load

    spec.kafka.existing()
    models: list[Model | str] | None = None
    if serving.saved_model:
        model = load(serving.saved_model, encoder=serving.encoder, adviser=serving.adviser)
        models = [model, *dict.fromkeys(spec.models)]
        spec.protect([serving.saved_model.stat()])
    run_and_print(spec.updated(listen=serving.page, serve=serving.listen), printing, None, models)
