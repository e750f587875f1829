"""The `tagstream` program: finds the command, runs it, and turns errors into one line."""

import logging
import os
import signal
import sys
from importlib import import_module

import click

from tagstream.cli import lifetime
from tagstream.cli.logs import Logging, show_logs
from tagstream.posts.errors import TagstreamError

# The summaries stand here so that `--help` imports no command.
COMMANDS = {
    "demo": "Watch a synthetic stream being evaluated live.",
    "run": "Replay a file and evaluate recommenders on it.",
    "replay": "Send a file's posts to a Kafka topic.",
    "evaluate": "Evaluate recommenders on a Kafka topic.",
    "combine": "Add up the results of a group of workers.",
    "latency": "Load-test update latency.",
    "compare": "Fail if a saved result is worse than another.",
    "serve": "Answer requests for tags over HTTP.",
    "export": "Save the models in a checkpoint.",
    "study": "Run datasets, models and seeds from one file, for a paper.",
    "tune": "Search for a model's best parameters.",
    "analyze": "Draw the papers' figures for a dataset.",
    "inspect": "Describe a dataset.",
    "convert": "Write a dataset in another format.",
    "synth": "Generate synthetic posts.",
    "download": "Fetch a public dataset.",
    "models": "List the recommenders and their parameters.",
    "broker": "Run a local Apache Kafka.",
}

log = logging.getLogger("tagstream")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"tagstream.cli.commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    "tagstream",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Any option can also be set in the environment, --rate as TAGSTREAM_RATE and so on, "
    "or in a --config file. Flags beat the environment, which beats the file.",
)
@click.version_option(package_name="tagstream")
def program() -> None:
    """Replay tagged posts as live traffic and evaluate tag recommenders on it."""


def main() -> None:
    # SIGTERM unwinds like Ctrl-C, so that brokers stop and results so far are printed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Nothing here multiplies large matrices, and idle BLAS threads spin at start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    lifetime.starting()
    show_logs(Logging())
    try:
        program()
    except TagstreamError as error:
        log.error(error)
        sys.exit(error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        log.error(f"{place}{error.strerror or error}")
        sys.exit(1)
    finally:
        lifetime.ending()
