"""The manual's examples run, its links lead somewhere, and its commands and options exist.

The same holds for the examples of the released manual.
"""

import doctest
import os
import re
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import click
import pytest

from tagstream import models, replay
from tagstream.cli.main import program
from tests.support.forking import run_forked

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
RELEASED = sorted((ROOT / "tests/release/manual").glob("*.md"))  # its examples, never to be edited
BLOCK = re.compile(r"^```(\w*)(?: title=\"(\S+)\")?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ONLY_COMMANDS = re.compile(r"(tagstream(?:[-\w .,:=@%/+]|'[^'\n]*')+\n)+")  # which need no shell


def blocks(page, *languages):
    return [block for block in BLOCK.findall(page.read_text()) if block[0] in languages]


def examples(page):
    return tuple(
        block for block in blocks(page, "python", "sh", "toml") if block[1] or block[0] != "toml"
    )


def name_of(page):
    return f"released {page.name}" if page in RELEASED else page.name


# A released page whose examples still stand as they were is run once.
RUNNABLE = {examples(page): page for page in [*RELEASED, *PAGES]}


@pytest.mark.parametrize("page", [page for code, page in RUNNABLE.items() if code], ids=name_of)
def test_examples_run(page, tmp_path):
    """A block with a title is a file. The Python blocks of a page continue one another."""
    replay.write(replay.Synthetic(2_000), tmp_path / "posts.jsonl")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def in_bash(code):
        options = {"cwd": tmp_path, "env": os.environ | {"PATH": path}, "capture_output": True}
        done = subprocess.run(["bash", "-euo", "pipefail", "-c", code], text=True, **options)
        assert done.returncode == 0, f"{code}\n{done.stderr}"

    def forked(words):
        code, output = run_forked(words, tmp_path)
        assert code == 0, f"{words}\n{output}"

    script = []
    for language, title, code in examples(page):
        if title:
            (tmp_path / title).write_text(code)
        elif language == "python":
            script.append(code)
        elif ONLY_COMMANDS.fullmatch(code):
            for line in code.splitlines():
                forked(shlex.split(line))
        else:
            in_bash(code)
    (tmp_path / "example.py").write_text("\n".join(script))
    forked(["example.py"])


@pytest.mark.parametrize("page", [*PAGES, *RELEASED], ids=name_of)
def test_commands_that_are_only_shown_have_real_options(page):
    for *_, code in blocks(page, "console"):
        for line in re.findall(
            r"^\$ .*?\btagstream (\w.*)", code.replace("\\\n", ""), re.MULTILINE
        ):
            name, *words = shlex.split(re.split(r" [|&>#]", line)[0])
            command = program.get_command(click.Context(program), name)
            known = {flag for o in command.params for flag in (*o.opts, *o.secondary_opts)}
            assert {word.split("=")[0] for word in words if word[:2] == "--"} <= known, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings], anchor


def test_every_model_is_in_the_manual():
    text = (ROOT / "docs/models.md").read_text()
    assert [name for name in models.builtin_models() if f"`{name}`" not in text] == []


def test_docstring_examples():
    modules = {cls.__module__ for cls in models.builtin_models().values()}
    results = [doctest.testmod(import_module(name)) for name in sorted(modules)]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
