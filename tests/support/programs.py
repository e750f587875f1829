"""Running tagstream and other programs as a user would."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

from tagstream.cli.main import program

TAGSTREAM = [sys.executable, "-m", "tagstream.cli"]


def tagstream(*args, code=0, timeout=300, **options):
    """Run the command line to its end, and check its exit code."""
    done = subprocess.run(
        [*TAGSTREAM, *map(str, args)], capture_output=True, text=True, timeout=timeout, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done


def tagstream_json(*args, **options):
    return json.loads(tagstream(*args, "--json", **options).stdout)


def need(program):
    """The path of a program. Without it the test is skipped, or fails in CI."""
    path = shutil.which(program)
    if path is None:
        stop = pytest.fail if os.environ.get("TAGSTREAM_NO_SKIPS") else pytest.skip
        stop(f"{program} is not installed")
    return path


def self_signed(folder, *options):
    """A certificate's file for 127.0.0.1, and a server's context that shows it."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [need("openssl"), *request.split(), *options, "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    return certificate, tls


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, timeout=120):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return value


def printed_json(*args):
    """The same as `tagstream_json`, but in this process, which is far quicker."""
    done = CliRunner().invoke(program, [*map(str, args), "--json"], catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return json.loads(done.stdout)
