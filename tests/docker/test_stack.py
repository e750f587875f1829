"""What can be tried of `docker/` without a Docker engine: all but the containers and Grafana."""

import json
import math
import re
import subprocess
import time
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from tagstream import models, replay, stream
from tagstream.stream.monitor.monitor import Monitor
from tagstream.stream.monitor.server import serve
from tests.support.kafka import Listed, some_posts
from tests.support.monitoring import Fed, Scrape, evaluating, fetch, fetch_if_up, running
from tests.support.programs import TAGSTREAM, free_port, need, tagstream, wait_for

DOCKER = Path(__file__).parents[2] / "docker"
DASHBOARD = json.loads((DOCKER / "grafana/dashboards/tagstream.json").read_text())
QUERIES = {panel["title"]: [t["expr"] for t in panel["targets"]] for panel in DASHBOARD["panels"]}
OTHER_RECORDS = "duplicates", "edits", "deletes", "unmatched_posts", "unmatched_suggestions"
OF_FAULTS = "|".join(["by_cause", *OTHER_RECORDS])


def succeed(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def services():
    command = need("docker-compose"), "-f", DOCKER / "compose.yaml", "config", "--format", "json"
    return json.loads(succeed(*command))["services"]


class Prometheus:
    def __init__(self):
        self.address = f"127.0.0.1:{free_port()}"

    def configure_as_the_stack(self, folder):
        """But quick, and with each job's target on a port of loopback."""
        config = yaml.safe_load((DOCKER / "prometheus/prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(DOCKER / "prometheus" / name) for name in config["rule_files"]]
        config["scrape_configs"].append({"job_name": "run"})
        self.targets = {}
        for job in config["scrape_configs"]:
            self.targets[job["job_name"]] = target = f"127.0.0.1:{free_port()}"
            job["static_configs"] = [{"targets": [target]}]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))

    @contextmanager
    def started(self, folder):
        options = "--config.file=prometheus.yml", f"--web.listen-address={self.address}"
        options += ("--scrape.discovery-reload-interval=100ms",)  # or it waits 5 s to begin
        with running(need("prometheus"), *options, "--storage.tsdb.path=data", cwd=folder):
            wait_for(lambda: fetch_if_up(f"http://{self.address}/-/ready"))
            yield self

    def query(self, expression, job="evaluator", window="10s"):
        """The values by model, with the variables that Grafana would fill in."""
        expression = expression.replace("$job", job).replace("$window", window)
        answer = fetch(f"http://{self.address}/api/v1/query?{urlencode({'query': expression})}")
        rows = json.loads(answer)["data"]["result"]
        values = {row["metric"].get("model"): float(row["value"][1]) for row in rows}
        return {model: value for model, value in values.items() if math.isfinite(value)}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    server, folder = Prometheus(), tmp_path_factory.mktemp("prometheus")
    server.configure_as_the_stack(folder)
    with server.started(folder):
        yield server


def test_promtool_passes_the_configuration_and_the_unit_tests_of_the_rules():
    succeed(need("promtool"), "check", "config", DOCKER / "prometheus/prometheus.yml")
    succeed(need("promtool"), "test", "rules", Path(__file__).with_name("rules.yml"))


def test_every_query_is_answered_by_a_prometheus_with_default_intervals(tmp_path, monkeypatch):
    """Real scrapes are dated a minute apart, which is how often Prometheus scrapes by default."""
    monkeypatch.setattr("tagstream.stream.monitor.monitor._REFRESH_SECONDS", 0.02)
    source, monitor, scrapes = Fed(lag=0), Monitor(), []
    posts = some_posts(1_000)
    timed = replay.paced(source, replay.Pace(1e6))
    vars(timed).update(lag=0, waiting=source.waiting)
    with serve(monitor) as url, evaluating(timed, {"m": models.create("mp_ur")}, monitor):
        for step in range(1, 6):
            source.waiting.append(posts[200 * step - 200 : 200 * step])
            wait_for(lambda n=200 * step: Scrape(url)("predict_seconds_count") == n)
            source.rejected = timed.rejected = timed.sent = timed.acknowledged = step
            timed.causes, timed.counts = {"not JSON": step}, dict.fromkeys(OTHER_RECORDS, step)
            monitor._evaluation.errors["m"]["timeout"] += 1
            scrapes.append(Scrape(url).samples)

    lines, now = [], int(time.time())
    for minutes, samples in enumerate(scrapes, -4):
        for name, labels, value, *_ in samples:
            pairs = ",".join(f'{k}="{v}"' for k, v in (labels | {"job": "shadow"}).items())
            lines.append(f"{name}{{{pairs}}} {value} {now + 60 * minutes - 20}\n")
    (tmp_path / "scrapes").write_text("".join(lines) + "# EOF\n")
    backfill = "tsdb", "create-blocks-from", "openmetrics", tmp_path / "scrapes", tmp_path / "data"
    succeed(need("promtool"), *backfill)
    (tmp_path / "prometheus.yml").write_text("{}")

    window = DASHBOARD["templating"]["list"][1]["current"]["value"]
    (marks,) = DASHBOARD["annotations"]["list"]
    queries = [q for qs in QUERIES.values() for q in qs] + [marks["expr"].replace("> 0", ">= 0")]
    with Prometheus().started(tmp_path) as server:
        assert [query for query in queries if not server.query(query, "shadow", window)] == []


def test_images_are_pinned_ports_are_on_loopback_and_services_are_checked(services):
    dockerfile = (DOCKER / "Dockerfile").read_text()
    images = [s["image"] for s in services.values() if "build" not in s]
    for image in images + re.findall(r"^FROM (\S+)", dockerfile, re.MULTILINE):
        assert re.search(r":v?\d+\.\d+\.\d+", image), image
    assert re.search(r"^USER [1-9]", dockerfile, re.MULTILINE)
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", [])} == {
        "127.0.0.1"
    }
    assert [name for name, s in services.items() if "healthcheck" not in s] == ["posts"]
    for job in yaml.safe_load((DOCKER / "prometheus/prometheus.yml").read_text())["scrape_configs"]:
        host, port = job["static_configs"][0]["targets"][0].split(":")
        assert f"0.0.0.0:{port}" in services[host]["command"]


def test_the_stack_feeds_every_panel_and_goes_on_after_a_restart(
    services, prometheus, broker, topic, tmp_path
):
    def arguments(service):
        here = {"kafka:19092": broker.address, "posts": topic}
        here["0.0.0.0:9464"] = prometheus.targets.get(service)
        words = services[service]["command"]
        return [here.get(word, word.replace("/data/", f"{tmp_path}/")) for word in words]

    def run_until(condition):
        with ExitStack() as stack:
            evaluator, replayer = (
                stack.enter_context(running(*TAGSTREAM, *arguments(service), "--json"))
                for service in ("evaluator", "replayer")
            )

            def has_one_ended():
                return evaluator.poll() is not None or replayer.poll() is not None

            wait_for(lambda: has_one_ended() or condition(), timeout=300)
            assert not has_one_ended()
            evaluator.terminate(), replayer.terminate()
            assert (evaluator.wait(), replayer.wait()) == (0, 0)
            return json.load(evaluator.stdout)

    # The rest are of faults, which this stream does not have.
    unanswered = {q for qs in QUERIES.values() for q in qs if not re.search(OF_FAULTS, q)}

    def every_panel_has_data():
        unanswered.difference_update(list(filter(prometheus.query, unanswered)))
        time.sleep(0.25)
        says_synthetic = prometheus.query(QUERIES["Data"][0]) == {None: 1}
        return says_synthetic and not unanswered and prometheus.query("model:tagstream_f1:mean5m")

    tagstream(*arguments("posts"))
    first = run_until(every_panel_has_data)

    # More posts than the replayer can have sent before it was stopped.
    url, goal = f"http://{prometheus.targets['evaluator']}", first["posts"] + 300
    second = run_until(lambda: (Scrape(url)("consumed_posts_total") or 0) > goal)
    posts = list(next(replay.read(tmp_path / "synthetic.jsonl.gz").batches())[: second["posts"]])
    unbroken = stream.evaluate(posts, ["bll_c"])
    assert second["models"]["bll_c"]["f1@5"] == unbroken["bll_c"]["f1@5"]


def test_f1_moves_during_a_run_through_kafka_and_promql_ends_at_the_result(
    prometheus, broker, tmp_path
):
    replay.write(replay.Synthetic(6_000), file := tmp_path / "posts.jsonl")
    target, seen = prometheus.targets["run"], set()
    options = "--kafka", broker.address, "--rate", 2_000, "--listen", target, "--linger", "10m"

    def has_ended():
        assert run.poll() is None
        scrape = Scrape(f"http://{target}")
        seen.add((scrape("rolling_f1", model="bll_c"), scrape("rolling_mrr", model="tim")))
        return scrape("running") == 0 and scrape

    with running(*TAGSTREAM, "run", file, "-m", "bll_c", "-m", "tim", *options, "--json") as run:
        last = wait_for(has_ended, timeout=300)
        result = json.loads("".join(takewhile("}\n".__ne__, run.stdout)) + "}")  # it lingers on
        steps = 'tagstream_scored_posts_total{job="run"}[5m:]'  # these lag behind the scrapes
        wait_for(lambda: prometheus.query(f"max_over_time({steps}) == 6000"))
        (leaderboard,) = QUERIES["Leaderboard: F1@5 since the start"]
        in_all = prometheus.query(leaderboard, "run")
        windowed = prometheus.query(QUERIES["F1@5 over $window"][0], "run", "5m")
        unseen = prometheus.query(f"min_over_time({steps})")

    assert all(len(set(values) - {None}) > 2 for values in zip(*seen, strict=True))
    f1 = {name: figures["f1@5"] for name, figures in result["models"].items()}
    assert in_all == pytest.approx(f1, abs=1e-12)
    assert f1["tim"] == stream.evaluate(file, ["tim"])["tim"]["f1@5"]
    # The window begins with Prometheus's first look, which some posts may have preceded.
    before = stream.evaluate(Listed(list(replay.read(file))[: int(unseen["tim"])]), ["tim"])
    rest = 6_000 * f1["tim"] - before.scores["tim"].sums()["f1@5"]
    assert windowed["tim"] == pytest.approx(rest / (6_000 - before.posts), abs=1e-9)
    counts = [last(f"{name}_posts_total") for name in ("sent", "acknowledged", "consumed")]
    assert (counts, last("consumer_lag_posts")) == ([6_000] * 3, 0)
