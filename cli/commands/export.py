"""`tagstream export`"""

from tagstream.cli.flags import takes
from tagstream.stream.specs.serving import ExportSpec


@takes(ExportSpec, arguments=["checkpoint", "output"])
def command(spec: ExportSpec) -> None:
    """Save the models in the folder CHECKPOINT as OUTPUT: a .zip for one, or else a folder.

    The run may be going on meanwhile.

    \b
    Example:
      tagstream export state/ blend.zip -m blend
    """
    from tagstream.stream.checkpoint.trained import trained_models
    from tagstream.stream.serving.saving import model_files, save_models

    assert spec.checkpoint and spec.output
    models = trained_models(spec.checkpoint, spec.model)
    save_models(models, model_files(models, spec.output))
