"""Flags, the environment, config files and keywords give one spec, and drop nothing in silence."""

import json

import click
import pytest
from click.testing import CliRunner

from tagstream import models, replay, stream
from tagstream.cli.main import COMMANDS, program
from tagstream.posts import InputError
from tagstream.posts.config import NOT_REPEATED
from tagstream.stream.monitor.redaction import redacted
from tagstream.stream.specs.latency import LatencySpec
from tests.support.outcomes import figures
from tests.support.programs import printed_json


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    replay.write(replay.Synthetic(300), "posts.jsonl")
    return tmp_path


def refusal(line):
    error = CliRunner().invoke(program, line.split()).exception
    assert isinstance(error, InputError), error
    return str(error)


def test_flags_beat_the_environment_which_beats_the_file(folder, monkeypatch):
    options = (
        'file = "posts.jsonl"\nmodel = "mp"\ntop = 3\ndelay = "1h"\nmin-posts = 2\njson = true'
    )
    (folder / "run.toml").write_text(options)
    monkeypatch.setenv("TAGSTREAM_TOP", "4")
    monkeypatch.setenv("TAGSTREAM_DELAY", "2h")
    spec = printed_json("run", "--config", "run.toml", "--top", 5)["spec"]
    assert [spec[name] for name in ("top", "delay", "min_posts", "models")] == [5, 7200, 2, ["mp"]]


def test_a_result_repeats_its_run_and_says_if_the_data_has_changed(folder):
    options = "--until 2022 --sample-users 80% --drop-tag x --seed 3 --score-last 40% --window 9.5d"
    first = printed_json("run", "posts.jsonl", "-m", "pitf:factors=4", *options.split())
    (folder / "result.json").write_text(json.dumps(first))
    assert first["version"] and first["spec"].keys() == stream.Spec.definitions().keys()
    assert (
        first["fingerprint"]
        == replay.read("posts.jsonl", until="2022", sample_users=0.8, seed=3).fingerprint
    )
    again = printed_json("run", "--config", "result.json")
    assert (figures(again), again["spec"]) == (figures(first), first["spec"])
    assert figures(stream.evaluate(config="result.json")) == figures(first)

    replay.write(replay.Synthetic(300, seed=1), "posts.jsonl")
    assert first["fingerprint"] in printed_json("run", "--config", "result.json")["caveats"][-1]


def test_a_result_from_python_objects_repeats_or_says_why_not(folder):
    def repeated(posts, model):
        result = stream.evaluate(posts, [model], seed=2)
        (folder / "result.json").write_text(json.dumps(result.to_dict()))
        return [*result.scores.values(), *stream.evaluate(config="result.json").scores.values()]

    first, again = repeated(replay.read("posts.jsonl", since="2021"), models.PITF(factors=4))
    assert first.counts == again.counts
    trained = models.BLL()
    trained.learn_one({"user": "u", "resource": "r", "time": 1}, ["a"])
    with pytest.raises(InputError, match="was a Python object"):
        repeated("posts.jsonl", trained)
    with pytest.raises(InputError, match="posts in memory"):
        repeated(replay.Synthetic(300), "bll")


def test_a_result_holds_no_secret(folder):
    model = "tests.support.monitoring.Echo:api_key=hunter2"
    result = stream.evaluate("posts.jsonl", [model, "mp"], against=model)
    assert result[model]["scored"] == 300 and "hunter2" not in json.dumps(result.to_dict())
    (folder / "result.json").write_text(json.dumps(result.to_dict()))
    assert "a secret was masked" in refusal("run --config result.json")


def test_no_value_in_a_urls_query_is_shown():
    shown = redacted("http:url=https://me:pw@host/a?sig=x,y&code=z,timeout=1s")
    assert shown == redacted(shown) == "http:url=https://***@host/a?sig=***&code=***,timeout=1s"


def test_the_seed_reaches_models_from_python():
    def counts(model, **options):
        [scores] = stream.evaluate("posts.jsonl", model, **options).scores.values()
        return scores.counts

    assert counts("pitf", seed=1) == counts("pitf:seed=1") != counts("pitf")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("dealy = 3", "run.toml: there is no option 'dealy' here; the nearest is 'delay'"),
        ("top = 'many'", "run.toml: --top: 'many' is not a whole number"),
        ("splits = 'no'", "is not true or false"),
        ("top = ", "line 1|end of document"),
        ("model = 'mp'\nmodels = ['bll']", "given twice"),
        ('{"top": 3}', "no result"),
    ],
)
def test_a_wrong_config_names_its_place(folder, content, message):
    (folder / "run.toml").write_text(content)
    with pytest.raises(InputError, match=message):
        stream.evaluate("posts.jsonl", config="run.toml")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate --kafka h:1 --topic a --topic b", "--topic takes one value"),
        ("run posts.jsonl --top 3 --top 4", "--top takes one value"),
        ("run posts.jsonl --max-gap 1s", "--max-gap needs --speed"),
        ("run posts.jsonl --pack 5", "--pack needs --kafka"),
        ("run posts.jsonl --partitions 5", "--partitions needs --kafka"),
        ("run posts.jsonl --kafka-timeout 5s", "--kafka-timeout needs --kafka"),
        ("run posts.jsonl --kafka local --append", "--append needs --topic"),
        ("run posts.jsonl --confidence 0.9", "--confidence needs --intervals"),
        ("run posts.jsonl --linger 1s", "--linger needs --listen"),
        ("run posts.jsonl -m logged --forget 1d", "--forget bounds only built-in"),
        ("run", "name a FILE"),
        ("replay posts.jsonl --kafka h:1 --topic t --linger 1s", "--linger needs --listen"),
        ("latency posts.jsonl --pack 5", "--pack needs --kafka"),
        ("analyze posts.jsonl --figure users --topics 5", "--topics is only for the figure"),
        ("analyze posts.jsonl --figure users -m mp", "--model is only for the figure"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(line, message):
    assert message in refusal(line)


@pytest.mark.parametrize(
    ("posts", "options", "message"),
    [
        ("posts.jsonl", {"lateness": 9}, "--lateness is for reading a topic"),
        ("posts.jsonl", {"group": "g"}, "--group is for reading a topic"),
        (None, {"kafka": "h:1", "topic": "t", "since": 2020}, "--since is for a file"),
        (None, {"kafka": "h:1", "topic": "t", "rate": 5}, "--rate is for a file"),
        (None, {"kafka": "h:1", "topic": "t", "suite": "yin"}, "is for a file"),
        ("posts.jsonl", {"keep_predictions": True, "checkpoint": "c"}, "would miss"),
        ("posts.jsonl", {"tie": "together"}, "the nearest is 'ties'"),
    ],
)
def test_so_is_a_keyword(posts, options, message):
    with pytest.raises(InputError, match=message):
        stream.evaluate(posts, "mp", **options)


def test_help_has_headings_with_the_main_options_first():
    text = CliRunner().invoke(program, ["run", "--help"]).stdout
    examples, main, *others = (part for part in text.split("\n\n")[2:])
    assert "Examples" in examples and main.startswith("Main options:") and len(others) > 6
    assert "--model" in main and main.count("\n  -") < 10


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_takes_a_config(name):
    assert "config" in [p.name for p in program.get_command(click.Context(program), name).params]


def test_repeating_a_result_writes_over_nothing_of_its_run(folder):
    outputs = (
        "--save-result a.json --save-model a.zip --save-tables tables --predictions a.jsonl "
        "--at-least f1@5=0 --junit a.xml --report a.html --show-posts --checkpoint state"
    )
    printed_json("run", "posts.jsonl", "-m", "mp", *outputs.split())

    def files():
        return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    before = files()
    assert printed_json("run", "--config", "a.json", "-m", "bll")["gates"]["passed"]
    assert "--save-result would overwrite it" in refusal("run --config a.json --save-result a.json")
    assert files() == before
    known = stream.Spec.definitions() | LatencySpec.definitions()
    written = {name for name, option in known.items() if option.is_output}
    assert written - set(NOT_REPEATED) == {"save_bad"}  # it also skips rows, and writes the same


@pytest.mark.parametrize(
    "words",
    [
        "-m fractions.Fraction:numerator=x,denominator=hunter2",
        "-m backoff:models=mp+(fractions.Fraction:denominator=hunter2)",
        "-m tim:fallback=(fractions.Fraction:denominator=hunter2)",
        "-m {0} --against {0}".format("tests.support.monitoring.Echo:api_key=hunter2"),
    ],
)
def test_a_refusal_holds_no_secret(folder, words):
    assert "hunter2" not in refusal(f"run posts.jsonl {words}")
