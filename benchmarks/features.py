"""Every feature through the command and through Python, on a small and a large input.

The small one is the tags of MovieLens Latest Small. The large one is synthetic, in a shape that no
other benchmark has. `BENCH_ONLY` picks the features whose names match that pattern.
"""

import gc
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import duckdb
import orjson

from benchmarks.feature_inputs import SLOW_POSTS, Inputs
from benchmarks.harness import TAGSTREAM, Figure, best_time, lobsters, run_process, scaled
from benchmarks.kafka import NESTED
from benchmarks.rivals import ENCODER
from benchmarks.services import served
from tagstream import models, replay, stream
from tagstream.replay.files.summary import summarize
from tagstream.stream import experiments
from tagstream.stream.latency import load_test
from tagstream.transport.broker import LocalBroker
from tests.support.registry import POST_SCHEMAS, apicurio

LARGE = replay.Synthetic(scaled(200_000), 41, users=9_000, tags=4_000, words=11, resolution=60)
PLAIN = "`run -m bll_c`"
FIRST = f", first {SLOW_POSTS:,} posts"
NOTABLE = 4  # times the cost of a plain run
OWN = "tests.support.scripted"
FLAGS = {"models": "-m", "metrics": "--metric", "figures": "--figure", "datasets": "--dataset"}
IN_PYTHON = {
    "run": stream.evaluate,
    "evaluate": stream.evaluate,
    "replay": replay.send,
    "latency": load_test,
    "compare": stream.compare,
    "study": experiments.study,
    "tune": experiments.tune,
    "analyze": experiments.analyze,
    "inspect": lambda file: summarize(replay.read(file)),
    "convert": lambda file, output: replay.write(replay.read(file), output),
    "export": lambda state, output: models.save(stream.trained_models(state)["bll_c"], output),
}


def features(data, service):
    """Names, each with a function that gives a command, its arguments and its options."""
    new, registry = data.new, {"schema_registry": data.registry}
    framed_topic = cache(data.framed_topic)

    def run(file=None, models=("bll_c",), **options):
        return "run", [file or data.file], {"models": models, **options}

    def slow(model):
        return run(data.shorter, [model])

    def evaluate(topic, models=("bll_c",), **options):
        return "evaluate", [], {**topic, "models": models, **options}

    def send(file, **options):
        return "replay", [file], {"kafka": data.kafka, "topic": secrets.token_hex(6), **options}

    def table(make):
        return lambda: (None, [make()], {"models": ["bll_c"]})

    avro_schema = data.written(".avsc", orjson.dumps(POST_SCHEMAS["avro"]))
    study = data.written(".toml", b'models = ["mp_ur", "bll_c:d=0.3|0.8"]\nseeds = [0, 1]')
    two = ["bll_c", "mp_u"]
    return {
        PLAIN: run,
        "A result repeated by `--config`": lambda: (
            "run",
            [],
            {"config": data.saved["save_result"]},
        ),
        "A pandas frame": table(data.frame.to_pandas),
        "A Polars frame": table(lambda: data.frame),
        "A DuckDB result": table(lambda: duckdb.from_arrow(data.frame.to_arrow())),
        "`keep_predictions`": lambda: (None, *run(keep_predictions=True)[1:]),
        "A CSV from pandas": lambda: run(data.csv),
        "A hundred files": lambda: run(data.pattern),
        "Records under a path": lambda: run(data.document),
        "A workbook": lambda: run(data.workbook),
        "An Avro file": lambda: run(data.avro_file),
        "A file with `--id-field`": lambda: run(data.csv, id_field="id"),
        "A file of change events": lambda: run(data.events_file),
        "`inspect`": lambda: ("inspect", [data.file], {}),
        "`convert`": lambda: ("convert", [data.file, new(".parquet")], {}),
        "`replay`": lambda: send(data.file),
        "`replay --original json`": lambda: send(data.csv, original="json"),
        "`replay --original avro`": lambda: send(data.csv, original="avro", **registry),
        "`replay --original json --shift-to-now`": lambda: send(
            data.csv, original="json", shift_to_now=True
        ),
        "`run --kafka`": lambda: run(kafka=data.kafka),
        "`evaluate` on a replay": lambda: evaluate(data.replayed),
        "A topic of nested JSON": lambda: evaluate(data.nested_topic, **NESTED.given()),
        "A topic of framed JSON": lambda: evaluate(framed_topic("json"), **registry),
        "A topic of Avro": lambda: evaluate(framed_topic("avro"), **registry),
        "A topic of Protobuf": lambda: evaluate(framed_topic("protobuf"), **registry),
        "A topic with `--schema`": lambda: evaluate(framed_topic("avro", 5), schema=avro_schema),
        "A topic with `--decoder`": lambda: evaluate(data.topic_with_ids, decoder="json.loads"),
        "A topic with `--id-field`": lambda: evaluate(data.topic_with_ids, id_field="id"),
        "A topic of change events": lambda: evaluate(data.events_topic),
        "A topic of change events, with `--settle`": lambda: evaluate(
            data.events_topic, settle="1h"
        ),
        "A topic with `--suggestions-topic`": lambda: evaluate(
            data.topic_with_ids, ["logged"], id_field="id", suggestions_topic=data.suggestions
        ),
        "A model in Python": lambda: run(models=[f"{OWN}.Previous"]),
        "A model in Python, with `--extra-field`": lambda: run(
            data.csv, [f"{OWN}.Previous"], extra_field=["id"]
        ),
        "`backoff`": lambda: run(models=["backoff:models=bll_c+mp"]),
        "`fusion`": lambda: run(models=["fusion:models=bll_c+mp"]),
        "`tim:fallback`": lambda: run(models=["tim:fallback=bll_c"]),
        "`retrained`": lambda: run(models=["retrained:model=bll_c,every=7d"]),
        f"`sklearn`{FIRST}": lambda: slow("sklearn"),
        f"`river`{FIRST}": lambda: slow("river"),
        f"`http`{FIRST}": lambda: slow(f"http:url={service}"),
        "`blend`": lambda: run(models=["blend"]),
        "`blend:adviser`": lambda: run(models=["blend:adviser=bll_c"]),
        f"`blend:encoder`, uncached{FIRST}": lambda: slow(f"blend:encoder={ENCODER},cache=false"),
        "`--predictions`": lambda: run(predictions=new(".jsonl")),
        "`--report`": lambda: run(report=new(".html")),
        "`--checkpoint`": lambda: run(checkpoint=new()),
        "`--save-model`": lambda: run(save_model=new(".zip")),
        "`export`": lambda: ("export", [data.saved["checkpoint"], new(".zip")], {}),
        "`--save-result --at-least`": lambda: run(save_result=new(".json"), at_least=["f1@5=0"]),
        "`compare`": lambda: ("compare", [data.saved["save_result"]] * 2, {}),
        "`--against --splits`": lambda: run(models=two, against="mp_u", splits=True),
        "`--disagreements`": lambda: run(models=two, disagreements=10),
        "`--average user`": lambda: run(average="user"),
        "`--by-tag`": lambda: run(by_tag=True),
        "Novelty, Gini and tail recall": lambda: run(
            metrics=["novelty@5", "gini@5", "tail_recall@5"]
        ),
        "A measure in Python": lambda: run(metrics=[f"{OWN}.rarest_hit"]),
        "`latency` for a second": lambda: (
            "latency",
            [data.file],
            {"models": ["bll_c"], "rate": 1_000, "duration": 1, "warm_up": 0},
        ),
        "`tune`, two candidates": lambda: ("tune", [data.file], {"models": ["bll_c:d=0.3|0.8"]}),
        "`study`, six runs": lambda: ("study", [study], {"datasets": [data.file], "output": new()}),
        "`analyze`": lambda: ("analyze", [data.file], {"figures": ["users"], "out": new()}),
    }


def measure() -> Iterator[Figure]:
    """A row's figure is its time a post of the large input in Python, over the first row's."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        servers = stack.enter_context(LocalBroker()).address, stack.enter_context(apicurio())
        service = f"{stack.enter_context(served())}/quick"
        sources = replay.read(lobsters().parents[1] / "ml-latest-small"), LARGE
        small, large = (features(Inputs(s, folder, *servers), service) for s in sources)
        plain = None
        for name in small:
            if plain and not re.search(os.environ.get("BENCH_ONLY", ""), name):
                continue
            in_python(*small[name]())  # compiles
            python, command = (
                [way(*given[name]()) for given in (small, large)] for way in (in_python, by_command)
            )
            plain = plain or python[1]
            detail = "Python {:.2f} and {:.2f} s".format(*python)
            detail += "; command {:.2f} and {:.2f} s".format(*command) if all(command) else ""
            share = min(SLOW_POSTS / LARGE.total, 1) if name.endswith(FIRST) else 1
            cost = python[1] / share / plain
            yield Figure(name, cost, detail=detail, is_minor=name != PLAIN and cost < NOTABLE)
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder)):
            first = run_process(*TAGSTREAM, "run", *small[PLAIN]()[1]).seconds
        yield Figure("The first `run` of the default models, which compiles", first, " s", None, 60)


def in_python(command, arguments, options):
    gc.freeze()  # the inputs that are held here would slow every collection
    return best_time(partial(IN_PYTHON[command or "run"], *arguments, **options), repeats=1)


def by_command(command, arguments, options):
    """A table in memory has no command."""
    words = []
    for key, value in options.items():
        for one in value if isinstance(value, list | tuple) else [value]:
            words += [FLAGS.get(key, f"--{key.replace('_', '-')}"), *[one] * (one is not True)]
    return command and run_process(*TAGSTREAM, command, *arguments, *words).seconds
