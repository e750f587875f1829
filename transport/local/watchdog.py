"""Cleans up after a broker's owner, however the owner ends. Run as a script.

Each line of standard input is the id of the running broker, or empty if there is none. The input
closes when the owner is done or dead. The argument is a folder to remove.
"""

import os
import shutil
import signal
import sys
import time
from contextlib import suppress


def main(folder: str) -> None:
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.SIG_IGN)
    broker = ""
    for line in sys.stdin:
        broker = line.strip()
    if broker:
        with suppress(ProcessLookupError):
            os.kill(int(broker), signal.SIGKILL)
        time.sleep(0.2)  # for its last writes
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
