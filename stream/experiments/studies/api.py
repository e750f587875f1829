"""Running a study, for the command and for Python alike."""

import logging
from collections.abc import Callable
from os import PathLike
from typing import Any

from tagstream.stream.experiments.studies.folder import Folder
from tagstream.stream.experiments.studies.result import StudyResult
from tagstream.stream.specs.studies import StudySpec

log = logging.getLogger(__name__)


def study(
    file: str | PathLike[str] | None = None,
    *,
    progress: Callable[[int, int], object] = lambda done, total: None,
    **keys: Any,
) -> StudyResult:
    """Run every model on every dataset with every seed. `keys` are those of a study file.

    With `output`, finished cells are kept there, beside the tables and figures. A cell that fails
    raises nothing: it is among the result's `failures`.
    """
    spec = StudySpec.of(file, **keys)
    folder = Folder(spec.options.output, spec) if spec.options.output else None
    if folder and (result := folder.finished_result()):
        log.info(f"Nothing has changed since the study in {folder.path} was finished.")
        return result
    from tagstream.stream.experiments.studies.running import run_unfinished  # brings in Numba

    return run_unfinished(spec, folder, progress)
