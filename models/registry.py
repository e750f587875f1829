"""Finding models by name: `bll_c:d=0.3`, an entry point, or the dotted path of a class."""

import difflib
import inspect
import keyword
import pkgutil
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Protocol

from tagstream.models.base import Recommender
from tagstream.models.logged import Logged
from tagstream.posts.errors import InputError

ENTRY_POINT_GROUP = "tagstream.models"

_DOTTED = "name a class by its dotted path, such as folder.file.Class for folder/file.py"
_WORDS = {"true": True, "false": False, "none": None, "null": None}
_SETTING = re.compile(r"(?:[^,()]|\((?:[^()]|\([^()]*\))*\))+")


class Model(Protocol):
    """Anything that can be evaluated."""

    def learn_one(self, x: Any, y: Any, /) -> object: ...
    def predict_one(self, x: Any, /) -> Any: ...


Models = Mapping[str, Model | str] | Iterable[Model | str] | Model | str
"""One or several, as objects or as descriptions such as `bll_c:d=0.3`. A dict names them."""


@cache
def builtin_models() -> dict[str, type[Recommender]]:
    """Every recommender in this package, by name."""
    found = {}
    for module in pkgutil.walk_packages(sys.modules[__package__].__path__, f"{__package__}."):
        for value in vars(import_module(module.name)).values():
            if isinstance(value, type) and issubclass(value, Recommender):
                found[vars(value).get("name")] = value
    return {name: found[name] for name in sorted(filter(None, found))}


def create(spec: str, seed: int | None = None) -> Model:
    """Make the model that `NAME[:key=value,...]` describes.

    A value in parentheses may hold commas: `tim:fallback=(bll_c:d=0.3,beta=0.7)`. `seed` goes to a
    model that takes one, unless the description sets it.
    """
    name, settings = parse_spec(spec)
    cls = find_class(name)
    values = {_python_name(key): _value(text) for key, text in settings.items()}
    accepted = inspect.signature(cls).parameters
    if seed is not None and "seed" in accepted:
        values.setdefault("seed", seed)
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        for key in sorted(values.keys() - accepted.keys()):
            known = ", ".join(parameters_of(cls)) or "none"
            raise InputError(f"{name} has no parameter {key!r}; its parameters are: {known}")
    try:
        model: Model = cls(**values)
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"model {spec}: {cause}") from error
    require_model(model, name)
    return model


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """The name in a description, and its settings as text."""
    name, _, rest = spec.partition(":")
    if rest.count("(") != rest.count(")"):
        raise InputError(f"model {spec}: a parenthesis is not closed")
    settings = {}
    for setting in _SETTING.findall(rest):
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not (key and equals and value) or key in settings:
            hint = f"write each parameter once, as {name}:key=value,..."
            if rest.isidentifier() and rest[0].isupper():
                hint = _DOTTED
            elif not equals and _value(key) != key:
                hint += "; `tune` takes several values as key=1|2"
            raise InputError(f"model {spec}: {hint}")
        settings[key] = value
    return name.strip(), settings


def find_class(name: str) -> Any:
    builtin = builtin_models() | {Logged.name: Logged}
    if name in builtin:
        return builtin[name]
    plugins = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    if name.startswith("<"):
        raise InputError("a model of that run was a Python object, so name it with -m")
    if name.endswith(".py") or "/" in name:
        raise InputError(f"cannot load {name}: {_DOTTED}")
    if name not in plugins and "." not in name:
        close = difflib.get_close_matches(name.lower(), [*builtin, *plugins], n=1)
        hint = f"did you mean {close[0]}?" if close else "`tagstream models` lists them"
        raise InputError(f"there is no model called {name!r}; {hint}")
    if "" not in sys.path:
        sys.path.append("")  # so that a model in the current folder is found
    try:
        found = pkgutil.resolve_name(plugins.get(name, name))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        own = Path(name.partition(".")[0] + ".py")
        taken = getattr(sys.modules.get(own.stem), "__file__", None)
        if own.is_file() and taken and not own.samefile(taken):
            cause = f"the module {taken} has that name already, so rename {own}"
        raise InputError(f"cannot load {name}: {cause}") from error
    if not callable(found):
        raise InputError(f"{name} is not a class")
    return found


def require_model(model: object, name: str) -> None:
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class; make a model of it: {model.__name__}()")
    for method in ("learn_one", "predict_one"):
        if not callable(getattr(model, method, None)):
            raise InputError(f"{name} is not a model: it has no {method} method")
        if inspect.iscoroutinefunction(getattr(model, method)):
            raise InputError(f"{method} of {name} is async, and would never be awaited")


def as_builtin(parameter: str, model: Recommender | str) -> Recommender:
    """A built-in model that another is to be composed with."""
    made = create(model) if isinstance(model, str) else model
    if not isinstance(made, Recommender):
        raise InputError(f"{parameter} must be a built-in model, not {model!r}")
    return made


def parameters_of(cls: Any) -> dict[str, Any]:
    """A class's parameters as `-m` spells them, with their defaults."""
    return {
        name.rstrip("_"): None if parameter.default is parameter.empty else parameter.default
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def spec_of(model: object) -> str:
    """The shortest description of a built-in model, or the class name of any other."""
    if not isinstance(model, Recommender | Logged) or "name" not in vars(type(model)):
        return type(model).__name__
    settings = [
        f"{key}={_text(value)}"
        for key, default in parameters_of(type(model)).items()
        if (value := getattr(model, _python_name(key))) != default
    ]
    return f"{model.name}:{','.join(settings)}" if settings else model.name


def repeatable_spec(model: object) -> str:
    """A description that makes this model again, or a placeholder that `create` refuses."""
    if isinstance(model, str):
        return model
    is_builtin = type(model) in (Logged, *builtin_models().values())
    is_fresh = is_builtin and not getattr(model, "has_state", False)
    seed = f"{',' if ':' in spec_of(model) else ':'}seed=0" * (getattr(model, "seed", None) == 0)
    return spec_of(model) + seed if is_fresh else f"<{spec_of(model)} object>"


def named(
    models: Models | list[tuple[str, Model | str]], seed: int | None = None
) -> dict[str, Model]:
    """Models by the names that results will use. A description is made into its model."""
    pairs = name_pairs(models)
    result: dict[str, Model] = {}
    for name, given in pairs:
        model = create(given, seed) if isinstance(given, str) else given
        require_model(model, name)
        if any(model is other for other in result.values()):
            raise InputError(f"{name} is listed twice, so it would learn each post twice")
        copies = (f"{name}#{number}" for number in range(2, len(pairs) + 2))
        result[next(key for key in (name, *copies) if key not in result)] = model
    if not result:
        raise InputError("there is no model to evaluate")
    return result


def name_pairs(models: Models | list[tuple[str, Model | str]]) -> list[tuple[str, Model | str]]:
    """Each model or description with its name. Two may have the same."""
    if isinstance(models, Mapping):
        return list(models.items())
    is_one = isinstance(models, str) or hasattr(models, "predict_one")
    listed: Any = [models] if is_one or not isinstance(models, Iterable) else models
    return [m if type(m) is tuple else (m if type(m) is str else spec_of(m), m) for m in listed]


def _python_name(key: str) -> str:
    return key + "_" if keyword.iskeyword(key) else key


def _value(text: str) -> object:
    if text.startswith("(") and text.endswith(")"):
        return text[1:-1]
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)


def _text(value: object) -> str:
    text = spec_of(value) if isinstance(value, Recommender) else str(value).lower()
    return f"({text})" if ":" in text else text
