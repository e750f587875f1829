"""`broker`, `replay`, `evaluate` and `run --kafka`, as a user runs them."""

import json
import re
import signal
import subprocess
import urllib.request

import pytest
from click.testing import CliRunner

from tagstream.cli.main import program
from tagstream.posts.errors import InputError
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.settings import Cluster
from tagstream.transport.topics import Topics
from tests.support.commands import in_process
from tests.support.kafka import is_running, kcat, some_posts
from tests.support.programs import TAGSTREAM, free_port, need, printed_json, wait_for

POSTS = some_posts(2_000)


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "posts.jsonl"
    path.write_text("".join(json.dumps(post.to_record()) + "\n" for post in POSTS))
    return path


def figures(*args):
    result = printed_json(*args, "-m", "bll_c")
    return result["posts"], {**result["models"]["bll_c"], "seconds": None}


def start(*args):
    command = [*TAGSTREAM, *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def acknowledged(port):
    try:
        page = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode()
    except OSError:
        return 0
    return float(re.search(r"^tagstream_acknowledged_posts_total (.*)", page, re.MULTILINE)[1])


@pytest.mark.parametrize("protocol", ["online", "last-post"])
def test_the_result_through_kafka_is_the_one_in_process(cluster, topic, file, protocol):
    choice, kafka = ("--protocol", protocol), ("--kafka", cluster.address)
    expected = figures("run", file, *choice)
    assert figures("run", file, *choice, *kafka, "--pack", 100, "--partitions", 3) == expected
    assert printed_json("replay", file, *choice, *kafka, "--topic", topic)["acknowledged"] == 2_000
    assert figures("evaluate", *kafka, "--topic", topic) == expected


def test_a_stopped_and_a_killed_replayer_resume_with_each_post_once(cluster, topic, file):
    replay = ("replay", file, "--kafka", cluster.address, "--topic", topic, "--partitions", 3)
    for ending, code in (signal.SIGTERM, 130), (signal.SIGKILL, -9):
        port = free_port()
        with start(*replay, "--resume", "--rate", 100, "--listen", port) as replayer:
            try:
                wait_for(lambda port=port: acknowledged(port) > 10)
            finally:
                replayer.send_signal(ending)
            assert replayer.wait() == code, replayer.stderr.read()
    assert printed_json(*replay, "--resume")["sent"] < 1_980
    assert list(Topic(cluster, topic)) == POSTS
    assert len(kcat(cluster, "-C", "-t", topic, "-e", "-q").splitlines()) == 2_000


def test_other_peoples_fields_are_mapped_and_recommendations_published(cluster, topic):
    records = [
        {"by": {"id": "u"}, "at": f"2020-01-01T00:00:0{n}Z", "url": f"r{n}", "labels": ["A"]}
        for n in range(3)
    ]
    records[1]["shown"] = ["a"]
    with Topics(cluster) as topics:
        topics.ensure(topic, 2)
    for number, record in enumerate(records):
        kcat(cluster, "-P", "-t", topic, "-p", number % 2, stdin=json.dumps(record).encode())
    names = {"user": "by.id", "time": "at", "resource": "url", "tags": "labels"}
    options = [f"--{field}-field={name}" for field, name in names.items()]
    options += ["--kafka", cluster.address, "--topic", topic, "--output-topic", f"{topic}-out"]
    result = printed_json(
        "evaluate", *options, "--suggested-field=shown", "--stop-at-end", "-mbll_c"
    )
    assert (result["posts"], result["rejected"]) == (3, 0)
    lines = kcat(cluster, "-C", "-t", f"{topic}-out", "-e", "-q").splitlines()
    assert [json.loads(line)["recommended"]["bll_c"] for line in lines] == [[], ["a"], ["a"]]


def test_logged_reads_the_field_suggested_unasked(cluster, topic):
    record = {"user": "u", "resource": "r", "time": 1e9, "tags": ["a"], "suggested": ["b", "a"]}
    with Topics(cluster) as topics:
        topics.ensure(topic)
    kcat(cluster, "-P", "-t", topic, stdin=json.dumps(record).encode())
    options = ["--kafka", cluster.address, "--topic", topic, "--stop-at-end", "-mlogged"]
    assert printed_json("evaluate", *options)["models"]["logged"]["mrr@10"] == 0.5
    for misspelled in ("--suggested-field=x", "--user-field=x"):
        assert "no field 'x'" in in_process("evaluate", *options, misspelled, code=2).stderr


def test_broker_leaves_a_folder_of_other_files_alone(tmp_path):
    (tmp_path / "tags.csv").touch()
    result = CliRunner().invoke(program, ["broker", "--port=0", f"--storage={tmp_path}"])
    assert "holds other files" in str(result.exception)
    assert [path.name for path in tmp_path.iterdir()] == ["tags.csv"]


def test_replay_needs_a_named_cluster_and_topic(file):
    for options in [], ["--kafka", "local", "--topic", "t"], ["--kafka", "127.0.0.1:1"]:
        with pytest.raises(InputError):
            printed_json("replay", file, *options)


@pytest.mark.usefixtures("broker")  # skips where there can be none
def test_the_broker_command_serves_until_sigterm_and_keeps_its_data(tmp_path):
    with start("broker", "--port", 0, "--storage", tmp_path) as command:
        try:
            with Topics(Cluster(command.stdout.readline().strip())) as topics:
                topics.ensure("kept")
                topics.ends("kept", [0])
            children = subprocess.check_output([need("pgrep"), "-P", str(command.pid)]).split()
        finally:
            command.terminate()
        assert command.wait() == 0, command.stderr.read()
    assert not any(is_running(int(child)) for child in children)
    assert (tmp_path / "kept-0").is_dir()


@pytest.mark.parametrize("output", ["--save-model", "--predictions"])
def test_no_output_overwrites_the_model_that_is_served(cluster, topic, file, output):
    model = file.with_name("mp.zip")
    in_process("run", file, "-m", "mp", "--save-model", model)
    kafka = "--kafka", cluster.address, "--topic", topic
    refused = in_process("serve", model, "--listen", 0, *kafka, output, model, code=2)
    assert f"{output} would overwrite the input" in refused.stderr
