"""Saving trained models, so that they can be served."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path

from tagstream.models.registry import Model, is_builtin
from tagstream.models.storage import save
from tagstream.posts.errors import InputError
from tagstream.stream.findings.table import make_folder
from tagstream.stream.monitor.watching import check_writable

log = logging.getLogger(__name__)


def model_files(models: Mapping[str, Model], output: Path) -> dict[str, Path]:
    """Where each built-in model is to go: to a `.zip`, or into a folder. Refuses what cannot."""
    names = [name for name, model in models.items() if is_builtin(model)]
    if not names:
        raise InputError(f"only built-in models can be saved, not {', '.join(models)}")
    if output.suffix.lower() == ".zip":
        if len(names) > 1:
            raise InputError(f"{output} holds one model, not {', '.join(names)}: name a folder")
        check_writable(output)
        return {names[0]: output}
    make_folder(output)
    files: dict[str, Path] = {}
    for number, name in enumerate(names, 1):
        stem = re.sub(r"[^\w.=]+", "-", name).strip("-.")[:100]
        if any(file.stem.lower() == stem.lower() for file in files.values()):
            stem += f"+{number}"
        files[name] = output / f"{stem}.zip"
    return files


def save_models(models: Mapping[str, Model], files: Mapping[str, Path]) -> None:
    for name, model in models.items():
        if name in files:
            save(model, files[name])  # type: ignore[arg-type]
            log.info(f"Saved {name} as {files[name]}.")
        else:
            log.info(f"{name} is not built in, so it was not saved.")
