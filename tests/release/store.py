"""Stores what a release writes: `python store.py OUT.zip`, with that release installed.

It was run with the first release. Never replace that file; a later format gets a new one.
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from zipfile import ZIP_LZMA, ZipFile

ROWS = [
    {
        "who": f"u{n * n % 13}",
        "url": f"r{n % 41}",
        "time": 1_000_000_000 + n // 3 * 900,
        "tags": [f"a{n % 5}", f"b{n * n % 11}"],
        "title": f"On a{n % 5} and w{n % 7}",
    }
    for n in range(240)
]
FILE_RUN = (
    "run posts.jsonl -m blend -m lhkm -m bll_c --against bll_c --splits --delay 1h --forget 9h "
    "--seed 3 --score-last 15h --predictions out.jsonl"
)
TOPIC_RUN = "evaluate --topic theirs -m bll --user-field who --warm-start old.jsonl --stop-at-end"
GROUP_RUN = "evaluate --topic replayed -m bll -m mp --group nightly"
TOPICS = ("replayed", "replayed.tagstream-marks", "tagstream-group.nightly")


def lines(rows):
    return [json.dumps(row).encode() for row in rows]


def store():
    from kafka import KafkaConsumer, KafkaProducer

    def start(line, **options):
        return subprocess.Popen([sys.executable, "-m", "tagstream.cli", *line.split()], **options)

    def run(line):
        assert start(line).wait() == 0

    Path("old.jsonl").write_bytes(b"\n".join(lines(ROWS[:90])))
    Path("all.jsonl").write_bytes(b"\n".join(lines(ROWS)))
    for name in ("posts.jsonl", "posts.parquet", "posts.txt"):
        run(f"convert all.jsonl {name} --user-field who")
    halted = start(f"{FILE_RUN} --checkpoint of-file --rate 100")
    while not (Path("out.jsonl").exists() and Path("out.jsonl").stat().st_size > 6_000):
        time.sleep(0.02)
    halted.send_signal(signal.SIGTERM)
    assert halted.wait() == 130

    broker = start("broker --port 0", stdout=subprocess.PIPE, text=True)
    try:
        address = broker.stdout.readline().strip()
        run(f"replay posts.jsonl --kafka {address} --topic replayed --partitions 2 --pack 3")
        run(f"{GROUP_RUN} --kafka {address}")
        producer = KafkaProducer(bootstrap_servers=address)
        for line in lines(ROWS[60:75]):
            producer.send("theirs", line).get(60)
        run(f"{TOPIC_RUN} --kafka {address} --checkpoint of-topic")
        reader = KafkaConsumer(*TOPICS, bootstrap_servers=address, auto_offset_reset="earliest")
        records = [
            [r.topic, r.partition, _hex(r.key), r.value.hex(), [[k, v.hex()] for k, v in r.headers]]
            for _ in range(20)
            for some in reader.poll(500).values()
            for r in some
        ]
        Path("records.json").write_text(json.dumps(records))
    finally:
        broker.terminate()


def _hex(key):
    return key and key.hex()


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        store()
        with ZipFile(target, "x", ZIP_LZMA) as stored:
            for kept in Path().glob("of-*"):
                stored.write(max(kept.glob("*.zip")))
            for file in filter(Path.is_file, Path().iterdir()):
                stored.write(file)
