"""Finding models by name: `bll_c:d=0.3`, an entry point, or the dotted path of a class."""

import difflib
import inspect
import keyword
import pkgutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from numbers import Real
from pathlib import Path
from typing import Any, Protocol

from tagstream.models import adapters
from tagstream.models.adapters.base import Adapter, learners, with_parts
from tagstream.models.base import Recommender
from tagstream.models.descriptions import DOTTED, parse_value
from tagstream.models.descriptions import parse_spec as parse_spec
from tagstream.models.logged import Logged
from tagstream.posts.errors import InputError

ENTRY_POINT_GROUP = "tagstream.models"


class Model(Protocol):
    """Anything that can be evaluated."""

    def learn_one(self, x: Any, y: Any, /) -> object: ...
    def predict_one(self, x: Any, /) -> Any: ...


Models = Mapping[str, Model | str] | Iterable[Model | str] | Model | str
"""One or several, as objects or as descriptions such as `bll_c:d=0.3`. A dict names them."""


@cache
def builtin_models() -> dict[str, type[Recommender]]:
    """Every recommender in this package, by name."""
    return dict(sorted(dict(_recommenders("")).items()))


@cache
def builtin_class(name: str) -> type[Recommender] | None:
    """The built-in model of this name, if any. Most are found without importing the others."""
    if "." in name:
        return None
    return next((cls for own, cls in _recommenders(name) if own == name), None)


def is_builtin(model: object) -> bool:
    """Whether its very class is in this package. A user's subclass is not."""
    name = vars(type(model)).get("name")
    return isinstance(model, Recommender) and type(model) is builtin_class(str(name))


def _recommenders(wanted: str) -> Iterator[tuple[str, type[Recommender]]]:
    """Each with its name, starting with the modules whose names begin `wanted`."""
    modules = [module.name for module in pkgutil.iter_modules(sys.modules[__package__].__path__)]
    for module in sorted(modules, key=lambda module: not wanted.startswith(module)):
        for value in list(vars(import_module(f"{__package__}.{module}")).values()):
            is_recommender = isinstance(value, type) and issubclass(value, Recommender)
            if is_recommender and (name := vars(value).get("name")):
                yield name, value


def create(spec: str, seed: int | None = None) -> Model:
    """Make the model that `NAME[:key=value,...]` describes.

    A value in parentheses may hold commas: `tim:fallback=(bll_c:d=0.3,beta=0.7)`. `seed` goes to a
    model that takes one, unless the description sets it.
    """
    model: Model = instantiate(spec, seed)
    require_model(model, spec.partition(":")[0])
    return model


def instantiate(spec: str, seed: int | None = None) -> Any:
    """The object that a description stands for, whatever its methods."""
    name, settings = parse_spec(spec)
    cls = find_class(name)
    values = {_python_name(key): parse_value(text) for key, text in settings.items()}
    accepted = inspect.signature(cls).parameters
    if seed is not None and "seed" in accepted:
        values.setdefault("seed", seed)
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in accepted.values()):
        for key in sorted(values.keys() - accepted.keys()):
            known = ", ".join(parameters_of(cls)) or "none"
            if "://" in spec or "+" in spec:
                known += ". Put a value that holds commas in parentheses"
            raise InputError(f"{name} has no parameter {key!r}; its parameters are: {known}")
    try:
        return cls(**values)
    except Exception as error:
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        shown = spec if _has_no_secret(name, settings) else name
        raise InputError(f"model {shown}: {cause}") from error


def known_names() -> list[str]:
    """All that `-m` takes, other than dotted paths."""
    plugins = sorted(entry_points(group=ENTRY_POINT_GROUP).names)
    return [*builtin_models(), Logged.name, *adapters.CLASS_NAMES, *plugins]


def find_class(name: str) -> Any:
    if name == Logged.name:
        return Logged
    if builtin := builtin_class(name):
        return builtin
    plugins = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    if name in adapters.CLASS_NAMES and name not in plugins:
        return getattr(adapters, adapters.CLASS_NAMES[name])
    if name.startswith("<"):
        raise InputError("a model of that run was a Python object, so name it with -m")
    if name.endswith(".py") or "/" in name:
        raise InputError(f"cannot load {name}: {DOTTED}")
    if name not in plugins and "." not in name:
        close = difflib.get_close_matches(name.lower(), known_names(), n=1)
        hint = f"did you mean {close[0]}?" if close else "`tagstream models` lists them"
        raise InputError(f"there is no model called {name!r}; {hint}")
    found = import_named(plugins.get(name, name))
    if not callable(found):
        raise InputError(f"{name} is not a class")
    return found


def import_named(name: str) -> Any:
    """Whatever a dotted path names."""
    if "" not in sys.path:
        sys.path.append("")  # so that a model in the current folder is found
    try:
        return pkgutil.resolve_name(name)
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        own = Path(name.partition(".")[0] + ".py")
        taken = getattr(sys.modules.get(own.stem), "__file__", None)
        if own.is_file() and taken and not own.samefile(taken):
            cause = f"the module {taken} has that name already, so rename {own}"
        raise InputError(f"cannot load {name}: {cause}") from error


def require_model(model: object, name: str) -> None:
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class; make a model of it: {model.__name__}()")
    for action in ("learn", "predict"):
        methods = [f"{action}_{n}" for n in ("one", "many")]
        if not any(callable(getattr(model, method, None)) for method in methods):
            cause = f"it has no {methods[0]} method"
            if hasattr(model, "fit"):
                cause += f"; to fit it every so often, use retrained:model={name}"
            raise InputError(f"{name} is not a model: {cause}")
        for method in methods:
            if inspect.iscoroutinefunction(getattr(model, method, None)):
                raise InputError(f"{method} of {name} is async, and would never be awaited")


def is_compiled(model: object) -> bool:
    """Whether a model is its kernel and no more. A subclass that overrides a method is not."""
    return (
        isinstance(model, Recommender)
        and type(model).learn_one is Recommender.learn_one
        and type(model).predict_one is Recommender.predict_one
    )


def as_recommender(parameter: str, model: Model | str) -> Recommender:
    """A model whose kernel is to be compiled into another's."""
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
    """The shortest description of a built-in model or adapter, or the class name of any other."""
    if isinstance(model, Adapter) and hasattr(model, "description"):
        return str(model.description())
    if not isinstance(model, Recommender | Logged | Adapter) or "name" not in vars(type(model)):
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
    spec = spec_of(model)
    if not (is_builtin(model) or type(model) is Logged) or getattr(model, "has_state", False):
        return f"<{spec} object>"
    if getattr(model, "seed", None) == 0:  # left unsaid, it would be the run's
        return f"{spec}{',' if ':' in spec else ':'}seed=0"
    return spec


def named(
    models: Models | list[tuple[str, Model | str]], seed: int | None = None
) -> dict[str, Model]:
    """Models by the names that results will use. A description is made into its model."""
    pairs = name_pairs(models)
    result: dict[str, Model] = {}
    for name, given in pairs:
        model = create(given, seed) if isinstance(given, str) else given
        require_model(model, name)
        if _teaches_a_part_of_another([*result.values(), model]):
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


def _teaches_a_part_of_another(models: list[Model]) -> bool:
    """A model that is only copied, as by `retrained`, may be in several."""
    uses = Counter(id(part) for model in models for part in with_parts(model))
    return any(uses[id(learner)] > 1 for model in models for learner in learners(model))


def _has_no_secret(name: str, settings: Mapping[str, str]) -> bool:
    """Only a built-in model's parameters are known to be none, if no other model is among them."""
    return bool(builtin_class(name)) and not any(":" in value for value in settings.values())


def _python_name(key: str) -> str:
    return key + "_" if keyword.iskeyword(key) else key


def _text(value: object) -> str:
    if isinstance(value, list):
        return "+".join(map(_text, value))
    if isinstance(value, bool | None):
        return str(value).lower()
    text = str(value) if isinstance(value, str | Real | dict | Path) else spec_of(value)
    is_url = text.startswith(("http://", "https://"))
    return f"({text})" if "," in text or (":" in text and not is_url) else text
