"""Which folder may import which, and what the command line may import before it needs to."""

import ast
import subprocess
import sys
import tomllib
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


def imported_folders(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                package, *parts = (prefix + alias.name).split(".")
                if package == "tagstream":
                    yield parts[0]


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_imports_flow_one_way(folder):
    for path in (ROOT / folder).rglob("*.py"):
        assert set(imported_folders(path)) <= MAY_IMPORT[folder] | {folder}, path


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
