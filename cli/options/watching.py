"""Options for watching a run: the exporter and live page, and the report."""

import logging
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING

import click

from tagstream.cli.options.address import ADDRESS
from tagstream.cli.options.group import DURATION, option_group
from tagstream.posts.durations import format_duration
from tagstream.posts.errors import InputError, TagstreamError

if TYPE_CHECKING:
    from tagstream.stream.monitor.report import Report
    from tagstream.stream.monitor.server import Server
    from tagstream.stream.observer import Observer

Address = tuple[str, int]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Watching:
    listen: Address | None
    linger: float
    report: Path | None

    @contextmanager
    def open(self, usual: Address | None = None) -> "Iterator[list[Observer]]":
        """Take the port and give the observers. On leaving, write the report and linger.

        Without `--listen`, the `usual` address is taken, or another port if that one is busy.
        """
        if self.linger and not (self.listen or usual):
            raise InputError("--linger needs --listen")
        if not (self.listen or usual or self.report):
            yield []
            return
        with ExitStack() as stack:
            if server := self._server(usual):
                stack.enter_context(server)
            if self.report:
                _check_writable(self.report)
            from tagstream.stream.monitor.monitor import Monitor
            from tagstream.stream.monitor.report import Report

            monitor = Report() if self.report else Monitor()
            if server:
                stack.enter_context(server.showing(monitor))
                log.info(f"Live page: {server.url}  Metrics: {server.url}/metrics")
            try:
                yield [monitor]
            finally:
                if self.report and isinstance(monitor, Report):
                    _write(monitor, self.report)
            if self.linger:
                log.info(f"Serving for another {format_duration(self.linger)}; Ctrl-C ends that.")
                with suppress(KeyboardInterrupt):
                    time.sleep(min(self.linger, 1e9))

    def _server(self, usual: Address | None) -> "Server | None":
        if not (address := self.listen or usual):
            return None
        from tagstream.stream.monitor.server import Server

        try:
            return Server(*address)
        except TagstreamError:
            if self.listen:
                raise
            return Server(address[0], 0)


def _check_writable(report: Path) -> None:
    """Fail before the run, not after it."""
    try:
        if report.is_file() or not report.exists():
            TemporaryFile(dir=report.resolve().parent).close()
    except OSError as error:
        raise InputError(f"cannot write {report}: {error.strerror}") from None


def _write(monitor: "Report", path: Path) -> None:
    if monitor.result:
        monitor.write(path, _command_line(click.get_current_context()))
        log.info(f"Wrote the report to {path}.")


def _command_line(context: click.Context) -> str:
    """The command as it was typed, with the options that came from the environment."""
    from tagstream.stream.monitor.redaction import redacted

    words = sys.argv[1:] if context.command.name in sys.argv else [str(context.command.name)]
    variables = [
        f"{option.envvar}={shlex.quote(redacted(str(option.resolve_envvar_value(context))))}"
        for option in context.command.params
        if context.get_parameter_source(str(option.name)) is click.core.ParameterSource.ENVIRONMENT
    ]
    return " ".join([*variables, shlex.join(["tagstream", *map(redacted, words)])])


watching_options = option_group(
    "watching",
    Watching,
    click.option(
        "--listen",
        type=ADDRESS,
        help="Serve /metrics and a live page; a port alone is on loopback.",
    ),
    click.option(
        "--linger", type=DURATION, default="0s", help="Keep serving this long at the end."
    ),
    click.option(
        "--report",
        type=click.Path(dir_okay=False, path_type=Path),
        metavar="OUT.html",
        help="Write the run's charts and settings as one HTML file.",
    ),
)
