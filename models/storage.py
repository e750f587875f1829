"""Saving a trained built-in model to a file, and loading it again."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tagstream.models import archive
from tagstream.models.base import Recommender
from tagstream.models.native.layout import StructType, VecType
from tagstream.models.native.state import Arrays, saved_fields
from tagstream.models.parts.names import UNKNOWN
from tagstream.models.parts.tables import indexed_by
from tagstream.models.registry import Model, builtin_class, is_builtin
from tagstream.posts.errors import InputError

_KIND = "saved model"
_MODEL_PARAMETERS = ("adviser", "fallback", "prior")  # as text, these would be imported


def save(model: Recommender, path: str | PathLike[str]) -> None:
    """Write a model with all that it has learned. The file is either complete or untouched."""
    learned = {"names": None, "state": None, "model": _described(model)}
    if model.has_state or model.parts:
        with model.lock, TemporaryDirectory(prefix="tagstream-") as folder:
            learned["names"], learned["state"] = model.to_arrays()
            model.save_parts(Path(folder))
            learned["parts"] = archive.files_of(Path(folder))
    archive.write(Path(path), _KIND, learned)


def load(
    path: str | PathLike[str], *, encoder: str | None = None, adviser: Model | str | None = None
) -> Recommender:
    """The model that `save` wrote, ready to predict and to go on learning.

    Anyone may have written the file, so this model's code checks every index, and no code that
    the file names is run. So a `blend` whose adviser is not built in needs that `adviser` named
    again here, untrained. `encoder` says where a `blend`'s encoder is now, if it has moved.
    """
    saved = archive.read(Path(path), _KIND)
    try:
        model = _made(saved["model"], encoder=encoder, adviser=adviser)
        if saved["state"] is not None:
            state = model.state.upgraded(saved["state"])
            model.restore(saved["names"], state, is_checked=True)
            _verify_ids(model.state.layout, state, "", saved["names"])
            with TemporaryDirectory(prefix="tagstream-") as folder:
                archive.put_files(Path(folder), saved.get("parts", ()))
                model.load_parts(Path(folder))
    except InputError:
        raise
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise InputError(f"{path} does not fit this version's models: {error}") from None
    return model


def _verify_ids(kind: Any, state: Arrays, path: str, names: Arrays, id_of: Any = None) -> None:
    """Refuse a row or an id of a user or resource that has no name."""
    if id_of:
        ids = state[path]
        if len(ids) and not UNKNOWN <= ids.min() <= ids.max() < len(names[f"{id_of}s.ends.item"]):
            raise ValueError(f"the column {path} holds an id that is no {id_of}'s")
    elif isinstance(kind, VecType):
        _verify_ids(kind.item, state, f"{path}.item", names, kind.item_id_of)
    elif isinstance(kind, StructType):
        if what := indexed_by(kind):
            rows = state[f"{path}.rows.length"].max(initial=0)
            if rows > max(len(names[f"{what}s.ends.item"]), 1):
                raise ValueError(f"the table {path} has more rows than there are {what}s")
        for name, inner, inner_path in saved_fields(kind, path):
            _verify_ids(inner, state, inner_path, names, kind.fields[name].id_of)


def _described(model: object) -> Any:
    """A model's name and parameters, and likewise those of the models that it is made of."""
    if not isinstance(model, Recommender) or not is_builtin(model):
        raise InputError(f"only built-in models are saved this way, not {type(model).__name__}")

    def plain(value: object) -> Any:
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        if any(value is part for part in model.parts) and not is_builtin(value):
            return type(value).__name__
        return _described(value) if isinstance(value, Recommender) else value

    names = model._get_params()
    return {"name": model.name, "parameters": {key: plain(getattr(model, key)) for key in names}}


def _made(described: Any, **given: object) -> Recommender:
    """`given` stands in for parameters that the model was saved with."""

    def live(value: object) -> Any:
        if isinstance(value, list):
            return tuple(map(live, value))
        return _made(value) if isinstance(value, dict) else value

    parameters = {key: live(value) for key, value in described["parameters"].items()}
    for key in _MODEL_PARAMETERS:
        if isinstance(parameters.get(key), str) and given.get(key) is None:
            raise InputError(
                f"the saved model's {key}, {parameters[key]!r}, is not built in, and a file may "
                "not choose code to run" + ": name it with --adviser or adviser=" * (key in given)
            )
    for key, value in given.items():
        if value is not None:
            if parameters.get(key) is None:
                raise InputError(f"the saved model has no {key}")
            parameters[key] = value
    if not (cls := builtin_class(described["name"])):
        raise ValueError(f"there is no model called {described['name']!r}")
    return cls(**parameters)
