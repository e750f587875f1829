"""Seeded faults against real processes and a real broker. None may change a figure in silence.

Each run replays one file while faults strike, and must end with the figures and the predictions
file of an undisturbed run. Every third ends instead with a fault that loses posts, after which both
commands must fail and name the cause. `FAULT_SEED` chooses other faults. The full disk is a limit
of zero on the size of the evaluator's files, which needs no privileges, and Linux.
"""

import json
import os
import random
import resource
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import ROOT, TAGSTREAM, Figure, scaled
from tagstream import replay, stream
from tagstream.stream.specs.run import DEFAULT_MODELS
from tagstream.transport.broker import LocalBroker
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics
from tests.support.outcomes import Favourites, figures
from tests.support.programs import wait_for

SEED = int(os.environ.get("FAULT_SEED", "7"))
RUNS = 15
RATE = 200  # while faults strike; the rest of the file is sent flat out
POSTS_A_FAULT = 3_000
MODELS = (*DEFAULT_MODELS, "benchmarks.faults.Fragile")

FAULTS = (
    *("kill_evaluator", "kill_in_checkpoint", "terminate_evaluator", "fill_disk"),
    *("kill_replayer", "restart_broker", "kill_broker", "freeze_broker"),
    *("hang_model", "break_model", "damage_cache"),
)
LOSSES = ("delete_topic", "wipe_broker")
_A_RUN = (*FAULTS, "kill_evaluator", "kill_in_checkpoint", "kill_replayer")


class Fragile(Favourites):
    """Hangs or raises when a file of that name appears in the folder `FAULT_ORDERS`."""

    def predict_one(self, x: dict) -> dict:
        if folder := os.environ.get("FAULT_ORDERS"):
            if Path(folder, "raise").exists():
                raise RuntimeError("as ordered")
            if Path(folder, "hang").exists():
                Path(folder, "hang").unlink()
                time.sleep(3_600)
        return {tag: self.counts[tag] for tag in x["text"].split()}


def measure() -> Iterator[Figure]:
    chance, struck, wrong = random.Random(SEED), Counter(), 0
    with TemporaryDirectory() as cache:
        for number in range(scaled(RUNS)):
            faults = chance.sample(_A_RUN, len(_A_RUN))
            faults += [LOSSES[number % 2]] * (number % 3 == 0)
            with TemporaryDirectory() as folder, LocalBroker() as broker:
                found, wanted = disturbed_and_not(broker, Path(folder), faults, chance, cache)
            struck.update(faults)
            wrong += found != wanted
    detail = ", ".join(f"{name.replace('_', ' ')} {struck[name]}" for name in FAULTS + LOSSES)
    yield Figure(f"Faults, with seed {SEED}", struck.total(), "", at_least=200, detail=detail)
    what = "Runs that ended with neither an undisturbed run's results nor an error with the cause"
    yield Figure(what, wrong, "", at_most=0, detail=f"of {scaled(RUNS)}")


def disturbed_and_not(
    broker: LocalBroker,
    folder: Path,
    faults: Sequence[str],
    chance: random.Random,
    cache: str | None = None,
) -> tuple[object, object]:
    """How a run with these faults ended, and how it should have."""
    posts = replay.Synthetic(POSTS_A_FAULT * len(faults), chance.randrange(1_000), resolution=600)
    replay.write(posts, folder / "posts.jsonl")
    with Rig(broker, folder, chance, cache) as rig:
        for fault in faults:
            rig.await_progress()
            getattr(rig, fault)()
        if faults[-1] in LOSSES:
            return rig.failures(), [(1, True)] * 2
        found = rig.finish()
    wanted = stream.evaluate(folder / "posts.jsonl", MODELS, predictions=folder / "wanted.jsonl")
    return (
        (figures(found, "protocol"), rig.predictions.read_bytes()),
        (figures(wanted, "protocol"), (folder / "wanted.jsonl").read_bytes()),
    )


class Rig(ExitStack):
    """A replayer and an evaluator on one topic, and the things that can happen to them."""

    def __init__(
        self, broker: LocalBroker, folder: Path, chance: random.Random, cache: str | None
    ) -> None:
        super().__init__()
        self.broker, self.folder, self.chance = broker, folder, chance
        self.predictions, self.saved = folder / "found.jsonl", folder / "saved"
        self.topic = f"faults-{chance.getrandbits(48):x}"
        self.kafka = ["--kafka", broker.address, "--topic", self.topic, "--kafka-timeout", "120s"]
        self.environment = os.environ | {"FAULT_ORDERS": str(folder)}
        self.environment |= {"NUMBA_CACHE_DIR": cache} if cache else {}
        self.start_replayer("--rate", RATE)
        self.start_evaluator()

    def start_replayer(self, *pace: object) -> None:
        file = self.folder / "posts.jsonl"
        self.replayer = self._start("replay", file, "--partitions", 3, "--resume", *pace)

    def start_evaluator(self) -> None:
        options = ["--checkpoint", self.saved, "--checkpoint-every", "100ms", "--follow"]
        options += [f"-m{model}" for model in MODELS]
        self.evaluator = self._start("evaluate", *options, "--predictions", self.predictions)

    def await_progress(self) -> None:
        """Until both are at work: there are two more checkpoints, and then some more posts."""
        stale = self._checkpoints()
        wait_for(lambda: self._is_running() and len(self._checkpoints() - stale) >= 2)
        time.sleep(self.chance.uniform(0, 0.4))

    def kill_evaluator(self) -> None:
        self._end(self.evaluator, signal.SIGKILL, -signal.SIGKILL)
        self.start_evaluator()

    def terminate_evaluator(self) -> None:
        self._end(self.evaluator, signal.SIGTERM, 130)
        self.start_evaluator()

    def kill_in_checkpoint(self) -> None:
        """Frozen when a checkpoint is begun, and killed if that is then still unfinished."""
        while self._is_running():
            if any(self.saved.glob("*.part")):
                self.evaluator.send_signal(signal.SIGSTOP)
                os.waitid(os.P_PID, self.evaluator.pid, os.WSTOPPED)
                if any(self.saved.glob("*.part")):
                    break
                self.evaluator.send_signal(signal.SIGCONT)
            time.sleep(0.001)
        self.kill_evaluator()

    def fill_disk(self) -> None:
        resource.prlimit(self.evaluator.pid, resource.RLIMIT_FSIZE, (0, 0))
        errors = self._end(self.evaluator, None, 1)[1]
        assert errors.splitlines()[-1].startswith(f"Error: {self.predictions}: "), errors
        self.start_evaluator()

    def kill_replayer(self) -> None:
        self._end(self.replayer, signal.SIGKILL, -signal.SIGKILL)
        self.start_replayer("--rate", RATE)

    def restart_broker(self) -> None:
        self.broker.stop()
        self.broker.start()

    def kill_broker(self) -> None:
        self.broker.stop(kill=True)
        self.broker.start()

    def freeze_broker(self) -> None:
        os.kill(self.broker.pid, signal.SIGSTOP)
        try:
            time.sleep(self.chance.uniform(1, 4))
        finally:
            os.kill(self.broker.pid, signal.SIGCONT)

    def hang_model(self) -> None:
        (order := self.folder / "hang").touch()
        wait_for(lambda: self._is_running() and not order.exists())
        result = json.loads(self._end(self.evaluator, signal.SIGTERM, 130)[0])
        assert "Fragile had not answered" in result["error"], result
        self.start_evaluator()

    def break_model(self) -> None:
        (order := self.folder / "raise").touch()
        output, errors = self._end(self.evaluator, None, 1)
        assert "as ordered" in errors and "as ordered" in json.loads(output)["error"], errors
        order.unlink()
        self.start_evaluator()

    def damage_cache(self) -> None:
        """One file of compiled code is emptied, one cut short, and one partly zeroed."""
        files = sorted(filter(Path.is_file, Path(self.environment["NUMBA_CACHE_DIR"]).rglob("*")))
        for file, part in zip(self.chance.sample(files, 3), (0, 0.5, 1), strict=True):
            content = file.read_bytes()
            file.write_bytes(
                content[: len(content) // 2].ljust(len(content), b"\0")[: int(part * len(content))]
            )
        self.kill_evaluator()

    def delete_topic(self) -> None:
        with Topics(Cluster(self.broker.address)) as topics:
            topics.delete(self.topic)

    def wipe_broker(self) -> None:
        self.broker.wipe()

    def failures(self) -> list[tuple[int, bool]]:
        """Each command's exit code, and whether its last words are an error about the topic."""
        ends = [
            (p.communicate(timeout=300)[1], p.returncode) for p in (self.replayer, self.evaluator)
        ]
        lasts = [(code, errors.splitlines()[-1]) for errors, code in ends]
        return [(code, last.startswith("Error: ") and self.topic in last) for code, last in lasts]

    def finish(self) -> dict:
        self.await_progress()
        self._end(self.replayer, signal.SIGKILL, -signal.SIGKILL)
        self.start_replayer()
        self._end(self.replayer, None, 0)
        return json.loads(self._end(self.evaluator, None, 0)[0])

    def _start(self, *words: object) -> subprocess.Popen:
        command = [*TAGSTREAM, *map(str, words), *self.kafka, "--json"]
        process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=self.environment,
            cwd=ROOT,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def _end(self, process: subprocess.Popen, number: int | None, code: int) -> tuple[str, str]:
        if number:
            process.send_signal(number)
        output, errors = process.communicate(timeout=300)
        assert process.returncode == code and "Traceback" not in errors, (
            process.returncode,
            errors,
        )
        return output, errors

    def _is_running(self) -> bool:
        for process in (self.replayer, self.evaluator):
            assert process.poll() is None, f"it ended by itself: {process.communicate()}"
        return True

    def _checkpoints(self) -> set[Path]:
        return set(self.saved.glob("*.zip"))
