"""Saving a trained built-in model to a file, and loading it again."""

from os import PathLike
from pathlib import Path
from typing import Any

from tagstream.models import archive
from tagstream.models.base import Recommender
from tagstream.models.registry import builtin_models
from tagstream.posts.errors import InputError

_KIND = "saved model"


def save(model: Recommender, path: str | PathLike[str]) -> None:
    """Write a model with all that it has learned. The file is either complete or untouched."""
    learned = {"names": None, "state": None} | {"model": _described(model)}
    if model.has_state:
        learned |= {"names": model.vocabulary.state.to_arrays(), "state": model.state.to_arrays()}
    archive.write(Path(path), _KIND, learned)


def load(path: str | PathLike[str]) -> Recommender:
    """The model that `save` wrote, ready to predict and to go on learning."""
    saved = archive.read(Path(path), _KIND)
    try:
        model = _made(saved["model"])
        if saved["state"] is not None:
            model.vocabulary.state.restore(saved["names"])
            model.state.restore(saved["state"])
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not fit this version's models: {error}") from None
    return model


def _described(model: object) -> Any:
    """A model's name and parameters, and likewise those of the models that it is made of."""
    if not isinstance(model, Recommender) or type(model) not in builtin_models().values():
        raise InputError(f"only built-in models are saved this way, not {type(model).__name__}")

    def plain(value: object) -> Any:
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        return _described(value) if isinstance(value, Recommender) else value

    names = model._get_params()
    return {"name": model.name, "parameters": {key: plain(getattr(model, key)) for key in names}}


def _made(described: Any) -> Recommender:
    def live(value: object) -> Any:
        if isinstance(value, list):
            return tuple(map(live, value))
        return _made(value) if isinstance(value, dict) else value

    parameters = {key: live(value) for key, value in described["parameters"].items()}
    return builtin_models()[described["name"]](**parameters)
