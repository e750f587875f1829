"""Notices and errors on standard error: plain lines, or a JSON object on each line."""

import json
import logging
from dataclasses import dataclass
from datetime import UTC, datetime

import click

from tagstream.posts.options import Options, one_of, option

_SHOWN = {"tagstream": logging.INFO, "uvicorn": logging.ERROR, "asyncio": logging.ERROR}


@dataclass(frozen=True)
class Logging(Options):
    log_format: str = option(
        "text", one_of("text", "json"), "How notices and errors are written.", heading="Output"
    )


def show_logs(options: Logging) -> None:
    """Print what the library logs, such as how a file was understood."""
    handler, as_json = _StandardError(), options.log_format == "json"
    handler.setFormatter(_Json() if as_json else _Text())
    logging.captureWarnings(as_json)
    for name, level in (_SHOWN | {"py.warnings": logging.WARNING}).items():
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)


class _StandardError(logging.Handler):
    """Whatever stream that is at the time."""

    def emit(self, record: logging.LogRecord) -> None:
        click.echo(self.format(record), err=True)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "Error: " * (record.levelno >= logging.ERROR) + super().format(record)


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)
