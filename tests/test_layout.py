"""Which folder may import which, and what the command line may import before it needs to."""

import ast
import subprocess
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "posts": set(),
    "transport": {"posts"},
    "replay": {"posts", "transport"},
    "models": {"posts"},
    "stream": {"posts", "transport", "replay", "models"},
    "cli": {"posts", "transport", "replay", "models", "stream"},
}


def imported_names(path):
    """Also within functions, but not those that only a type checker sees."""
    tree = ast.parse(path.read_text())
    tree.body = [n for n in tree.body if not ast.unparse(n).startswith("if TYPE_CHECKING")]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, *parts = (prefix + alias.name).split(".")
                if package == "tagstream":
                    yield parts


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_flow_one_way(folder):
    for path in (ROOT / folder).rglob("*.py"):
        assert {parts[0] for parts in imported_names(path)} <= MAY_IMPORT[folder] | {folder}, path


def test_there_is_no_import_cycle():
    def module_of(parts):
        whole = ROOT.joinpath(*parts)
        files = whole / "__init__.py", whole.with_suffix(".py")
        return next((file for file in files if file.exists()), None) or module_of(parts[:-1])

    files = [path for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py")]
    TopologicalSorter({path: set(map(module_of, imported_names(path))) for path in files}).prepare()


def test_every_package_is_shipped():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    files = (path for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py"))
    packages = {".".join(["tagstream", *path.parent.relative_to(ROOT).parts]) for path in files}
    assert set(listed) == packages


def test_help_of_every_command_imports_no_heavy_library():
    program = """if True:
        import sys
        from click.testing import CliRunner
        from tagstream.cli.main import COMMANDS, program
        for name in COMMANDS:
            assert CliRunner().invoke(program, [name, "--help"]).exit_code == 0, name
        print(*{"numba", "duckdb", "kafka", "pyarrow", "scipy", "matplotlib"} & set(sys.modules))
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stderr, done.stdout.strip()) == ("", "")
