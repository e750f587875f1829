"""A command or a script in a process of its own, forked with the libraries already imported."""

import multiprocessing
import os
import runpy
import sys
from tempfile import NamedTemporaryFile

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    ["tagstream.cli.evaluating", "matplotlib.figure", "rich.table", "scipy.stats", __name__]
)


def run_forked(words, folder):
    """The exit code and output of `tagstream ...` or of `SCRIPT.py`."""
    with NamedTemporaryFile("r") as output:
        process = _SERVER.Process(target=_run, args=(words, folder, output.name))
        process.start()
        process.join()
        return process.exitcode, output.read()


def _run(words, folder, output):
    os.chdir(folder)
    with open(output, "w") as file:  # noqa: PTH123
        os.dup2(file.fileno(), 1), os.dup2(file.fileno(), 2)
    sys.argv = words
    if words[0] == "tagstream":
        runpy.run_module("tagstream.cli", run_name="__main__")
    else:
        sys.path.insert(0, str(folder))
        runpy.run_path(words[0], run_name="__main__")
