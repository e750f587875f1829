"""What the first release's commands stored opens whole: files, checkpoints, topics and groups."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest
from kafka import KafkaProducer

from tagstream import replay, stream
from tagstream.models import archive
from tagstream.transport.output import Publisher
from tagstream.transport.topics import Topics
from tests.release.store import FILE_RUN, ROWS, TOPIC_RUN, TOPICS, lines
from tests.support.outcomes import figures
from tests.support.programs import printed_json


@pytest.fixture(autouse=True)
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ZipFile(Path(__file__).parent / "stored-1.zip") as files:
        files.extractall()


@pytest.mark.parametrize("name", ["posts.jsonl", "posts.parquet", "posts.txt"])
def test_converted_files(name):
    wanted = replay.read(ROWS, user_field="who", text_field="none" if "txt" in name else None)
    assert list(replay.read(name)) == list(wanted)


def test_a_checkpoint_of_a_file():
    before = Path("out.jsonl").read_bytes()
    found = printed_json(*FILE_RUN.split(), "--checkpoint", "of-file")
    after = Path("out.jsonl").read_bytes()
    wanted = printed_json(*FILE_RUN.split())
    assert after.startswith(before) and len(before) < len(after)
    assert after.count(b"\n") == found["models"]["lhkm"]["scored"] == 180
    assert figures(found)["models"]["bll_c"] == figures(wanted)["models"]["bll_c"]
    assert found["session_detector"] == wanted["session_detector"]
    undisturbed_in_the_release = {"blend": 0.519047619, "lhkm": 0.422222222}
    for name, figure in undisturbed_in_the_release.items():
        assert found["models"][name]["f1@5"] == pytest.approx(figure)


def test_a_checkpoint_of_a_topic_after_a_warm_start(cluster, topic):
    with Publisher(cluster, topic) as publisher:
        publisher.publish(lines(ROWS[60:]))
    [file] = Path("of-topic").glob("*.zip")
    saved = archive.read(file, "checkpoint")
    with Topics(cluster) as topics:  # The topic has another name and id on this broker.
        saved["position"] |= {"topic": topic, "topic_id": topics.describe(topic).id}
    saved["identity"]["--topic"] = topic
    archive.write(file, "checkpoint", saved)

    command = [*TOPIC_RUN.replace("theirs", topic).split(), "--kafka", cluster.address]
    found, wanted = printed_json(*command, "--checkpoint", "of-topic"), printed_json(*command)
    assert figures(found)["models"] == figures(wanted)["models"]
    assert (found["posts"], found["caveats"]) == (150, wanted["caveats"])


def test_a_replay_and_a_groups_records(cluster):
    producer = KafkaProducer(bootstrap_servers=cluster.address)
    with Topics(cluster) as topics:
        made, *_ = [topics.ensure(name, 2 if name == "replayed" else 1) for name in TOPICS]
    for name, partition, key, value, headers in json.loads(Path("records.json").read_text()):
        value = bytes.fromhex(value)
        if name.endswith("marks"):
            value = json.dumps(json.loads(value) | {"topic_id": made.id}).encode()
        headers = [(label, bytes.fromhex(content)) for label, content in headers]
        producer.send(name, value, key and bytes.fromhex(key), headers, partition)
    producer.close(60)

    wanted = figures(stream.evaluate("posts.jsonl", ["bll", "mp"]), "rolling")
    read = stream.evaluate(models=["bll", "mp"], kafka=cluster.address, topic="replayed")
    combined = stream.combine(kafka=cluster.address, group="nightly")
    assert figures(read, "rolling")["models"] == figures(combined)["models"] == wanted["models"]
    assert read.fingerprint == wanted["fingerprint"]
