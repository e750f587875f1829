"""Taking the trained models out of a checkpoint."""

import math
from os import PathLike
from pathlib import Path
from typing import Any

from tagstream.models.base import Recommender
from tagstream.models.registry import builtin_class, create
from tagstream.posts.batch import EMPTY
from tagstream.posts.errors import InputError
from tagstream.stream.checkpoint.folder import Folder
from tagstream.stream.engine.model_set import ModelSet
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.settings import Settings


def trained_models(folder: str | PathLike[str], only: str | None = None) -> dict[str, Recommender]:
    """The built-in models of the latest checkpoint, or `only` one. Its run may be going on.

    They have also learned the posts that were still waiting, as at the end of a run.
    """
    if not (Path(folder).is_dir() and (saved := Folder(Path(folder)).read())):
        raise InputError(f"{folder} holds no checkpoint")
    identity = saved["identity"]
    if "--group" in identity:
        raise InputError(f"{folder} is a worker's, whose models know only a share of the posts")
    names, only = identity["the models"], only and redacted(only)
    line_up = saved["evaluation"]["line_up"]
    builtin = [
        name
        for name, state in zip(names, line_up["players"], strict=True)
        # Only a compiled model's state has a clock: `tim` with a fallback in Python has none.
        if "clock" in state and builtin_class(identity[f"{name} as"].split(":")[0])
    ]
    if not builtin or only not in (None, *builtin):
        found = ", ".join(builtin) or "none"
        raise InputError(f"{folder} has no built-in model {only or 'at all'}; it has {found}")
    # A model that was trained before the run has a lane of its own. The rest share the first.
    with_lanes = [name for name in names if f"{name} trained until" in identity]
    try:
        return {
            name: _restored(
                identity[f"{name} as"],
                line_up,
                names.index(name),
                with_lanes.index(name) if name in with_lanes else 0,
            )
            for name in ([only] if only else builtin)
        }
    except (LookupError, ValueError) as error:
        raise InputError(f"{folder} does not fit this version's models: {error}") from None


def _restored(description: str, saved: dict[str, Any], place: int, lane: int) -> Any:
    model = create(description)
    model_set = ModelSet({description: model}, Settings())
    try:
        own = {"players": [saved["players"][place]], "activities": []}
        model_set.load(saved | own | {part: [saved[part][lane]] for part in ("names", "queues")})
        model_set.learn(EMPTY, until=math.inf)
    finally:
        model_set.close()
    return model
