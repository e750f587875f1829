"""Random options and data give one result, whichever way in and whatever holds the records."""

import json
import random
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from tagstream import stream
from tagstream.transport.output import Publisher
from tests.support.outcomes import StopAfter, figures
from tests.support.programs import printed_json

ANYWHERE = {
    "ties": ["sequential"],
    "delay": ["1h", 90_000],
    "top": [3, 20],
    "window": [25, "9d"],
    "forget": ["12d"],
    "seed": [1, 7],
    "metrics": [["recall@3", "f1@2"]],
    "splits": [True],
    "against": [["mp"]],
    "keep_hashtags": [True],
}
ON_DATASETS = {
    "min_posts": [3],
    "score_last": ["20d", "30%"],
    "sample": [50],
    "since": ["2020-01-09"],
    "sample_users": ["70%", 9],
    "drop_tags": [["t1", "t2"]],
    "core": [2],
    "merge_within": ["all"],
}
MODELS = ["bll_c:d=0.3", "tim", "pitf:factors=4", "lhkm", "tests.support.outcomes.Favourites"]
FLAGS = {"models": "model", "metrics": "metric", "drop_tags": "drop-tag"}
TIMES = [
    lambda moment: int(moment.timestamp()),
    lambda moment: int(moment.timestamp()) * 1000,
    lambda moment: moment.isoformat(),
    lambda moment: int(f"{moment:%Y%m%d}"),
]
TABLES = [
    pd.DataFrame,
    pl.DataFrame,
    pa.Table.from_pylist,
    lambda rows: duckdb.from_df(pd.DataFrame(rows)),
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drawn(seed, *pools):
    """Records in someone's own shape, the same in `rows.jsonl`, and options to evaluate them."""
    chance = random.Random(seed)
    spell, join = TIMES[seed % len(TIMES)], chance.choice([list, ",".join])
    rows = [
        {
            "who": f"u{int(15 * chance.random() ** 2)}",
            "url": f"r{chance.randrange(60)}",
            "when": spell(datetime.fromtimestamp(1_577_836_800 + number // 2 * 43_200, UTC)),
            "labels": join(
                tags := [f"T{n}" for n in chance.sample(range(9), chance.randint(2, 3))]
            ),
            "heading": chance.choice([None, f"no. {number} on {tags[0]} #{tags[1]}"]),
        }
        for number in range(300)
    ]
    rows = list({(row["who"], row["url"], row["when"]): row for row in rows}.values())
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    options = {"user_field": "who", "time_field": "when", "text_field": "heading"}
    options["models"] = ["bll", *chance.sample(MODELS, 2)]
    for pool in pools:
        options |= {name: chance.choice(pool[name]) for name in chance.sample(sorted(pool), 3)}
    return rows, options


def as_flags(options):
    for name, value in options.items():
        flag = "--" + FLAGS.get(name, name).replace("_", "-")
        for one in value if isinstance(value, list) else [value]:
            yield from [flag] if one is True else [flag, one]


def as_config(options):
    Path("run.toml").write_text("\n".join(f"{k} = {json.dumps(v)}" for k, v in options.items()))
    return "--config", "run.toml"


def findings(result):
    found = figures(result, "data", "protocol")
    assert found["posts"] > 20 and found["models"]["bll"]["f1@5"] > 0
    return found


@pytest.mark.parametrize("seed", range(12))
def test_the_command_a_config_and_python_agree_on_a_file_and_a_table(seed):
    rows, options = drawn(seed, ANYWHERE, ON_DATASETS)
    typed = printed_json("run", "rows.jsonl", *as_flags(options))
    configured = printed_json("run", *as_config(options | {"file": "rows.jsonl"}))
    called = stream.evaluate("rows.jsonl", **options)
    assert typed["spec"] == configured["spec"] == called.spec
    from_table = stream.evaluate(TABLES[seed // 3](rows), **options)
    assert [*map(findings, (configured, called, from_table))] == [findings(typed)] * 3


@pytest.mark.parametrize("seed", range(12, 16))
def test_a_topic_agrees_with_a_file_of_its_records(seed, cluster, topic):
    rows, options = drawn(seed, ANYWHERE)
    with Publisher(cluster, topic) as publisher:
        publisher.publish([json.dumps(row).encode() for row in rows])
    wanted = findings(stream.evaluate("rows.jsonl", **options)) | {"fingerprint": None}
    options |= {"kafka": cluster.address, "topic": topic, "stop_at_end": True}
    ways = [
        printed_json("evaluate", *as_flags(options)),
        printed_json("evaluate", *as_config(options)),
        stream.evaluate(**options),
    ]
    assert [findings(result) | {"fingerprint": None} for result in ways] == [wanted] * 3


@pytest.mark.parametrize("seed", range(16, 20))
def test_a_checkpoint_made_one_way_resumes_another(seed):
    rows, options = drawn(seed, ANYWHERE, ON_DATASETS)
    wanted = findings(stream.evaluate("rows.jsonl", **options, predictions="wanted.jsonl"))
    options |= {"checkpoint": "saved", "predictions": "found.jsonl"}
    with pytest.raises(stream.Interrupted) as stop:
        stream.evaluate(TABLES[seed % 4](rows), **options, observers=[StopAfter(10)])
    assert stop.value.result.posts < wanted["posts"]
    resumed = printed_json("run", "rows.jsonl", *as_flags(options))
    again = stream.evaluate("rows.jsonl", **options)
    assert figures(findings(resumed), "significance") == figures(wanted, "significance")
    assert findings(again) == findings(resumed)
    assert Path("found.jsonl").read_bytes() == Path("wanted.jsonl").read_bytes()
