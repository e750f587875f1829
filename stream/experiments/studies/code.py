"""The code that a cell's figures depend on: this package's, and the user's own files."""

import ast
import hashlib
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import invalidate_caches, metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

_PACKAGES = ("posts", "replay", "models", "stream")
_LIBRARIES = ("tagstream", "numpy", "numba", "pyarrow", "scipy")
_DOTTED = re.compile(r"(?<![\w./])[^\W\d]\w*(?:\.\w+)+")
_VALUE = re.compile(r"=\(?([^,=()|]+)")

_installed: dict[str, TemporaryDirectory[str]] = {}


@dataclass(frozen=True)
class UserCode:
    sources: Mapping[str, Path]
    """Python files that are in no installed package, by their paths below their roots."""

    installed: tuple[Path, ...]
    """Modules that workers must have already."""

    @classmethod
    def of(cls, descriptions: Iterable[str]) -> "UserCode":
        """What these descriptions or module names mention, and all that that imports."""
        texts = list(descriptions)
        wanted = [name for text in texts for name in _DOTTED.findall(text) or [text]]
        installed = set()
        sources: dict[str, Path] = {}
        while wanted:
            for below, file in _files_of(wanted.pop()):
                if _is_installed(file):
                    installed.add(file)
                elif below not in sources:
                    sources[below] = file
                    wanted += _imports(file, Path(below).parent.parts)
        return cls(dict(sorted(sources.items())), tuple(sorted(installed)))

    def contents(self) -> dict[str, bytes]:
        return {below: file.read_bytes() for below, file in self.sources.items()}

    def digest(self) -> str:
        return digest([self.contents(), [signature(path) for path in self.installed]])


def digest(value: Any) -> str:
    return hashlib.sha256(orjson.dumps(value, repr, orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def signature(path: Path) -> list[Any]:
    """It changes when the file, or any file in the folder, is written."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    stats = ((file.name, file.stat()) for file in files if file.is_file())
    return [[name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns] for name, stat in stats]


def named_files(description: object) -> dict[str, list[Any]]:
    """The signatures of the files and folders that a model's parameters name."""
    values = _VALUE.findall(description) if isinstance(description, str) else []
    return {value: signature(Path(value)) for value in values if _exists(value)}


@cache
def own_digest() -> str:
    """Of this package's source, so that it changes even where the version does not."""
    found = hashlib.sha256()
    for folder in (Path(__file__).parents[3] / name for name in _PACKAGES):
        for file in sorted(folder.rglob("*.py")):
            found.update(file.read_bytes())
    return found.hexdigest()[:32]


@cache
def versions() -> dict[str, str]:
    python = {"python": "{}.{}".format(*sys.version_info), "source": own_digest()}
    return {name: metadata.version(name) for name in _LIBRARIES} | python


@contextmanager
def importing_from(folder: Path) -> Iterator[None]:
    """Afterwards its modules are forgotten, since the next study may have others of their names."""
    before = set(sys.modules)
    sys.path.append(str(folder))
    invalidate_caches()
    try:
        yield
    finally:
        for name in sorted(sys.modules.keys() - before, reverse=True):
            known, top = getattr(sys.modules[name], "__dict__", {}), folder / name.partition(".")[0]
            places = [known.get("__file__"), *(known.get("__path__") or ())]
            if any(Path(place).with_suffix("").is_relative_to(top) for place in places if place):
                del sys.modules[name]
        sys.path.remove(str(folder))


def install(files: Mapping[str, bytes]) -> None:
    """On a worker, have imports find these files in place of any that an earlier study sent."""
    if not files or (key := digest(files)) == next(reversed(_installed), None):
        return
    _installed[key] = kept = _installed.pop(key, None) or TemporaryDirectory(prefix="tagstream-")
    for below, content in files.items():
        Path(kept.name, below).parent.mkdir(parents=True, exist_ok=True)
        Path(kept.name, below).write_bytes(content)
    packages = {Path(below).parts[0].removesuffix(".py") for below in files}
    for name in [name for name in sys.modules if name.partition(".")[0] in packages]:
        del sys.modules[name]
    sys.path.insert(0, kept.name)
    invalidate_caches()


def _files_of(dotted: str) -> Iterator[tuple[str, Path]]:
    """The files that importing as much of the name as is a module would run."""
    parts = dotted.split(".")
    if (
        parts[0] in ("tagstream", "__main__", *sys.stdlib_module_names)
        or not parts[0].isidentifier()
    ):
        return
    if not (found := find_spec(parts[0])):
        return
    for top in found.submodule_search_locations or filter(None, [found.origin]):
        root = Path(top).resolve().parent
        for depth in range(1, len(parts) + 1):
            for below in ("/".join(parts[:depth]) + end for end in (".py", "/__init__.py")):
                if (root / below).is_file():
                    yield below, root / below


def _imports(file: Path, package: tuple[str, ...]) -> Iterator[str]:
    with suppress(SyntaxError):  # it is reported if it is ever imported
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                start = package[: len(package) + 1 - node.level] if node.level else ()
                for alias in node.names:
                    yield ".".join(filter(None, [*start, node.module, alias.name]))


def _is_installed(file: Path) -> bool:
    places = {Path(sysconfig.get_path(kind)).resolve() for kind in ("purelib", "platlib")}
    return "site-packages" in file.parts or not places.isdisjoint(file.parents)


def _exists(value: str) -> bool:
    return Path(value).name not in ("", "..") and len(value) < 250 and Path(value).exists()
