"""Finding Java and Apache Kafka's jars, which Maven fetches once into the user's cache."""

import logging
import os
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from tagstream.posts.errors import TagstreamError

KAFKA_VERSION = "4.3.2"

_HERE = Path(__file__).parent
_COPY_JARS = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

log = logging.getLogger(__name__)


def java_command(*options: str) -> list[str]:
    """The command that runs a class of Kafka's, once the class and its arguments are added."""
    home = os.environ.get("JAVA_HOME")
    java = (home and shutil.which("java", path=Path(home, "bin"))) or shutil.which("java")
    if not java:
        raise TagstreamError(
            "a local Kafka broker needs Java 17 or newer: install it "
            "(apt install default-jre-headless, or brew install openjdk)"
        )
    logging_file = f"-Dlog4j2.configurationFile={(_HERE / 'log4j2.properties').as_uri()}"
    return [java, *options, logging_file, "-cp", str(jars() / "*")]


def jars() -> Path:
    """The folder of jars: that of `KAFKA_HOME` if it is set, or else the cached one."""
    if home := os.environ.get("KAFKA_HOME"):
        if not any(Path(home, "libs").glob("kafka_*.jar")):
            raise TagstreamError(f"KAFKA_HOME is {home}, which has no libs/kafka_*.jar")
        return Path(home, "libs")
    folder = user_cache_path("tagstream", ensure_exists=True) / f"kafka-{KAFKA_VERSION}"
    if not folder.exists():
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                _fetch(folder)
    return folder


def _fetch(folder: Path) -> None:
    maven = shutil.which("mvn")
    if not maven:
        raise TagstreamError(
            "fetching Apache Kafka needs Maven: install it (apt install maven, or brew install "
            "maven), or set KAFKA_HOME to an unpacked Kafka 4"
        )
    log.info(f"Fetching Apache Kafka {KAFKA_VERSION} with Maven into {folder}; this happens once.")
    partial = Path(f"{folder}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    shutil.copy(_HERE / "pom.xml", partial)
    options = [f"-Dkafka.version={KAFKA_VERSION}", "-DincludeScope=runtime", "-DoutputDirectory=."]
    done = subprocess.run(
        [maven, "--batch-mode", "--quiet", "--strict-checksums", _COPY_JARS, *options],
        cwd=partial,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        cause = done.stdout.strip().partition("\n")[0]
        raise TagstreamError(f"Maven could not fetch Apache Kafka {KAFKA_VERSION}: {cause}")
    partial.rename(folder)
