"""The `HOST:PORT` at which a command serves."""

from tagstream.cli.options.group import Parsed
from tagstream.posts.errors import InputError


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not port.isdecimal() or int(port) > 65_535:
        raise InputError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:9464")
    return host.strip("[]") or "127.0.0.1", int(port)


ADDRESS = Parsed("HOST:PORT", _address)
"""A host and a port. Without a host it is loopback."""
