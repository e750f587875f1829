"""What every benchmark shares: figures, targets, timing and inputs."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
TAGSTREAM = [sys.executable, "-m", "tagstream.cli"]
ROOT = Path(__file__).parent.parent
HEADER = "| What | Target | Measured | Detail |\n|---|---|---|---|"


@dataclass(frozen=True)
class Figure:
    """One measurement. `detail` gives the absolute figures behind a ratio."""

    what: str
    value: float
    unit: str = "×"
    at_least: float | None = None
    at_most: float | None = None
    detail: str = ""
    is_minor: bool = False
    """Whether it is only printed, and stays out of the manual."""

    def row(self) -> str:
        target, met = "", True
        if self.at_least is not None:
            target, met = f"≥ {self.at_least:g}{self.unit}", self.value >= self.at_least
        if self.at_most is not None:
            target, met = f"≤ {self.at_most:g}{self.unit}", self.value <= self.at_most
        value = f"{self.value:,.0f}" if abs(self.value) >= 100 else f"{self.value:.3g}"
        value += self.unit if met else f"{self.unit} **missed**"
        return f"| {self.what} | {target} | {value} | {self.detail} |"


@dataclass(frozen=True)
class Process:
    """What a whole process cost and printed."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int
    output: str


def update_page(page: Path, name: str, rows: list[str]) -> None:
    """Fill in a module's rows. One that the page leads with is replaced there instead."""
    text, others = page.read_text(), []
    headlines = text.partition("<!-- headlines -->")[2].partition("<!-- end -->")[0].splitlines()
    for row in rows:
        what = row.partition(" | ")[0] + " | "
        if old := next((line for line in headlines if line.startswith(what)), None):
            text = text.replace(old, row, 1)
        else:
            others.append(row)
    page.write_text(text)
    fill_in(page, name, "\n".join([HEADER, *others]))


def fill_in(page: Path, name: str, text: str) -> None:
    """Put `text` between `<!-- name -->` and `<!-- end -->`, if the page has such a place."""
    block = f"<!-- {name} -->\n{text}\n<!-- end -->"
    place = re.compile(f"<!-- {name} -->.*?<!-- end -->", re.DOTALL)
    page.write_text(place.sub(lambda _: block, page.read_text()))


def scaled(count: int) -> int:
    return max(1, round(count * SCALE))


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run_process(*command: object) -> Process:
    start = time.perf_counter()
    with subprocess.Popen(
        [str(word) for word in command],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        cwd=ROOT,
    ) as child:
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, child.args, output)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Process(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak, output)


def synthetic_file(posts: int, seed: int = 11) -> Path:
    """A JSON Lines file of synthetic posts, made once."""
    path = ROOT / "build" / "bench" / f"synthetic-{posts}-{seed}.jsonl"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        run_process(*TAGSTREAM, "synth", path, "--posts", posts, "--seed", seed)
    return path


def lobsters() -> Path:
    """The lobsters posts, from the folder of real datasets in `TAGSTREAM_DATA`."""
    if "TAGSTREAM_DATA" not in os.environ:
        sys.exit("Set TAGSTREAM_DATA to the folder of real datasets.")
    return Path(os.environ["TAGSTREAM_DATA"]).resolve() / "lobsters" / "posts.jsonl.gz"
