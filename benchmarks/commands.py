"""Every other command as a whole process, against Python only parsing the same file's lines."""

import os
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.harness import TAGSTREAM, Figure, lobsters, run_process, scaled, synthetic_file
from tagstream.transport.broker import LocalBroker

PARSE = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
COMMANDS = [
    "inspect FILE",
    "convert FILE OUT.jsonl",
    "convert FILE OUT.parquet",
    "run FILE -m bll_c",
    "run FILE -m bll_c --protocol last-post",
    "run FILE -m bll_c --report OUT.html",
    "run FILE -m bll_c -m mp_u --against mp_u --splits",
    "run FILE -m bll_c --checkpoint OUT-T --save-model OUT.zip",
    "run FILE -m bll_c --save-result OUT.json",
    "compare OUT.json OUT.json",
    "run FILE -m bll_c --average user --by-tag",
    "run FILE -m bll_c --metric novelty@5 --metric gini@5",
    "run FILE -m backoff:models=bll_c+mp",
    "run FILE -m bll_c --kafka ADDR --pack 1000",
    "replay FILE --kafka ADDR --topic T",
    "evaluate --kafka ADDR --topic T -m bll_c",
    "tune FILE -m bll_c:d=0.3|0.8",
    "analyze FILE --figure users --figure lifetimes -o OUT",
]


def measure() -> Iterator[Figure]:
    small, large = synthetic_file(1_000), synthetic_file(scaled(1_000_000), seed=29)
    parsing = run_process(sys.executable, "-c", PARSE, large).seconds
    topics = {file: secrets.token_hex(6) for file in ("warm-up", small, lobsters(), large)}
    with LocalBroker() as broker, TemporaryDirectory() as folder:

        def seconds(command, file, topic):
            given = {"FILE": file, "ADDR": broker.address, "T": topic}
            words = (
                given.get(w, w.replace("OUT-T", f"OUT-{topic}").replace("OUT", f"{folder}/out"))
                for w in command.split()
            )
            return run_process(*TAGSTREAM, *words).seconds

        for command in COMMANDS:
            _, few, real, many = (
                seconds(command, small if file == "warm-up" else file, topic)
                for file, topic in topics.items()
            )
            detail = f"{few:.1f} s, {real:.1f} s and {many:.1f} s"
            yield Figure("`{}`".format(command.replace("|", "\\|")), many / parsing, detail=detail)

        made = run_process(*TAGSTREAM, "synth", Path(folder, "s.jsonl"), "--posts", scaled(10**6))
        yield Figure("`synth OUT.jsonl`", made.seconds / parsing, detail=f"{made.seconds:.1f} s")
        with patch.dict(os.environ, NUMBA_CACHE_DIR=folder):
            first = run_process(*TAGSTREAM, "run", small).seconds
        yield Figure("The first `run` of the default models, which compiles", first, " s", None, 60)
