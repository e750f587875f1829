"""The command line in this process, which spares a test the seconds that starting one takes."""

from contextlib import chdir
from types import SimpleNamespace

from click.testing import CliRunner

from tagstream.cli.main import program
from tagstream.posts.errors import TagstreamError


def in_process(*args, code=0, cwd=".", env=None):
    """As `programs.tagstream`: run the command to its end, and check its exit code."""
    with chdir(cwd):
        done = CliRunner().invoke(program, list(map(str, args)), env=env)
    found, stderr = done.exit_code, done.stderr
    if isinstance(error := done.exception, TagstreamError):
        found, stderr = error.exit_code, f"{stderr}Error: {error}\n"
    elif error and not isinstance(error, SystemExit):
        raise error
    assert found == code, stderr
    return SimpleNamespace(stdout=done.stdout, stderr=stderr)
