"""Workers in a consumer group count, between them, exactly what one process does."""

import json
import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial

import pytest
from click.testing import CliRunner
from kafka import KafkaConsumer, OffsetAndMetadata, TopicPartition

from tagstream import models, replay, stream
from tagstream.cli.main import program
from tagstream.models.answers import CallFailed
from tagstream.models.registry import named
from tagstream.posts import InputError, TagstreamError, wire
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.source import Arrivals
from tagstream.replay.replayer.sender import send
from tagstream.transport import clients
from tagstream.transport.consuming.consumer import Topic
from tagstream.transport.consuming.settings import Consuming
from tagstream.transport.output import Publisher
from tagstream.transport.settings import Sending
from tagstream.transport.topics import Topics
from tests.support.groups import members
from tests.support.outcomes import Favourites, figures
from tests.support.programs import TAGSTREAM, wait_for

POSTS = list(replay.Synthetic(1_000, users=60, days=100, resolution=3_600))
FOUR = Sending(partitions=4)


def work(cluster, topic, models, group=None, **options):
    """Be a worker of a group, which is named after the topic unless it is given."""
    place = {"kafka": cluster.address, "topic": topic, "group": group or topic}
    return stream.evaluate(models=models, **place, **options)


def combine(cluster, group, topic=None):
    return stream.combine(kafka=cluster.address, group=group, topic=topic)


class Halting(Arrivals):
    """Waits halfway until it is told to go on."""

    def __init__(self):
        super().__init__(POSTS)
        self.go_on = threading.Event()

    def batches(self):
        yield Batch.of(POSTS[:500])
        while not self.go_on.wait(0.05):
            yield EMPTY
        yield Batch.of(POSTS[500:])


class Watcher(stream.Observer):
    """Knows a worker's latest evaluation, and counts what it has scored in all."""

    evaluation, scored, starts = None, 0, 0

    def start(self, evaluation):
        self.reads = evaluation.source.position()["partitions"]
        self.evaluation = evaluation
        self.starts += 1

    def observe(self, step):
        self.scored += int(step.scored.sum())

    @property
    def owned(self):
        return set((self.evaluation and self.evaluation.partition_scores) or ())


@contextmanager
def halted_replay(cluster, topic):
    source = Halting()
    with ThreadPoolExecutor() as threads:
        sent = threads.submit(send, source, cluster, topic, sending=FOUR)
        try:
            yield source.go_on.set, threads
        finally:
            source.go_on.set()
            sent.result()


def counted(cluster, group):
    with suppress(InputError):
        return combine(cluster, group).posts


def shared(result):
    return figures(result, "rolling", "group", "protocol", "data")


def test_one_two_and_three_workers_agree_on_every_model_though_one_is_killed(cluster, topic):
    names = list(models.builtin_models())
    wanted = shared(stream.evaluate(Arrivals(POSTS), names))
    environment = os.environ | {"TAGSTREAM_CLIENT_SESSION_TIMEOUT_MS": "6000"}
    groups = {count: f"{topic}-{count}" for count in (1, 2, 3)}
    command = [*TAGSTREAM, "evaluate", "--kafka", cluster.address, "--topic", topic, "--json"]
    command += ["--group", groups[3], *(f"-m{name}" for name in names)]
    with ExitStack() as stack:
        go_on, threads = stack.enter_context(halted_replay(cluster, topic))
        processes = []
        for _ in range(3):
            process = subprocess.Popen(command, stdout=subprocess.PIPE, env=environment)
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        running = [
            threads.submit(work, cluster, topic, names, groups[count]) for count in (1, 2, 2)
        ]
        for count, group in groups.items():
            wait_for(
                lambda c=count, g=group: (members(cluster, g), counted(cluster, g)) == (c, 500)
            )
        processes[0].kill()
        go_on()
        results = [job.result(300) for job in running]
        results += [json.loads(process.communicate(timeout=300)[0]) for process in processes[1:]]
    assert [shared(result) for result in results] == [wanted] * 5

    options = f"--kafka {cluster.address} --group {groups[3]} --json --metric recall@3"
    printed = json.loads(CliRunner().invoke(program, ["combine", *options.split()]).stdout)
    assert printed["models"]["bll"].pop("recall@3") > 0 and printed["group"]["ended"]
    assert shared(printed)["models"]["bll"] == wanted["models"]["bll"]


@pytest.mark.parametrize(
    ("line_up", "reads_all"),
    [(lambda: named(["bll", "mp_u"]), False), (lambda: named(["tim", Favourites()]), True)],
    ids=["by user", "shared and whole"],
)
def test_workers_join_and_leave_and_score_no_post_twice(cluster, topic, line_up, reads_all):
    job = partial(work, cluster, topic, line_up(), delay=7_200, forget=20 * 86_400)
    watchers = Watcher(), Watcher()
    with halted_replay(cluster, topic) as (go_on, threads):
        first = threads.submit(job, observers=watchers[:1])
        wait_for(lambda: counted(cluster, topic) == 500)
        second = threads.submit(job, observers=watchers[1:])
        wait_for(lambda: sorted(sorted(w.owned) for w in watchers) == [[0, 1], [2, 3]])
        shown = [s for w in watchers for s in w.evaluation.partition_scores.values()]
        assert sum(next(iter(scores.values())).scored for scores in shown) == 500
        assert watchers[1].reads == (None if reads_all else sorted(watchers[1].owned))
        watchers[0].evaluation.stop()
        with pytest.raises(stream.Interrupted) as stop:
            first.result(60)
        assert (stop.value.result.posts, stop.value.result.interrupted) == (500, True)
        go_on()
        result = second.result(60)
    wanted = stream.evaluate(Arrivals(POSTS), line_up(), delay=7_200, forget="20d")
    assert shared(result) == shared(wanted)
    assert [watcher.scored for watcher in watchers] == [500, 500]


def test_worker_restores_its_partitions_from_a_checkpoint_when_the_log_is_gone(
    cluster, topic, tmp_path
):
    job, watcher = partial(work, cluster, topic, ["bll_c", Favourites()]), Watcher()
    with halted_replay(cluster, topic) as (_, threads):
        first = threads.submit(job, observers=[watcher], checkpoint=tmp_path)
        wait_for(lambda: counted(cluster, topic) == 500)
        watcher.evaluation.stop()
        with pytest.raises(stream.Interrupted):
            first.result(60)
        with closing(clients.admin(cluster)) as admin:
            admin.delete_records({TopicPartition(topic, 0): 10})
    with pytest.raises(TagstreamError, match="no longer holds offset 0"):
        job()
    result = job(checkpoint=tmp_path)
    assert shared(result) == shared(stream.evaluate(Arrivals(POSTS), ["bll_c", Favourites()]))


def test_other_peoples_topic_is_split_by_user_whatever_its_keys(cluster, topic):
    posts = Batch.of([*POSTS[:900], POSTS[0]._replace(resource="late"), *POSTS[900:]])
    lines = wire.lines(posts).to_pylist()
    lines[100:100] = [b"not a post"] * 7
    with Topics(cluster) as topics:
        topics.ensure(topic, 3)
    with Publisher(cluster, topic) as sender:
        sender.publish(lines, [b"%d" % number for number in range(len(lines))])
    wanted = stream.evaluate(Topic(cluster, topic, Consuming(stop_at_end=True)), "bll")
    assert (wanted.posts, wanted.late, wanted.rejected) == (1_001, 1, 7)

    # Neither worker reads on until both have their partitions.
    together = threading.Barrier(2, timeout=60)

    class Waiter(stream.Observer):
        def start(self, evaluation):
            if len(evaluation.partition_scores) < 3:
                together.wait()
            else:
                wait_for(lambda: members(cluster, topic) == 2)
                evaluation.hand_over()

    job = partial(work, cluster, topic, "bll", stop_at_end=True, dead_letter_topic=f"{topic}-dead")
    with ThreadPoolExecutor() as threads:
        running = [threads.submit(job, observers=[Waiter()]) for _ in range(2)]
        assert [shared(worker.result(60)) for worker in running] == [shared(wanted)] * 2
    with Topics(cluster) as topics:
        assert topics.ends(f"{topic}-dead", [0]) == {0: 7}


def test_model_slower_than_the_poll_interval_learns_nothing_twice(cluster, topic, monkeypatch):
    class Sleeper:
        learned = 0

        def predict_one(self, x):
            return []

        def learn_one(self, x, y):
            Sleeper.learned += 1
            time.sleep(3 * (Sleeper.learned == 50))

    send(Arrivals(POSTS[:100]), cluster, topic)
    monkeypatch.setenv("TAGSTREAM_CLIENT_MAX_POLL_INTERVAL_MS", "1000")
    watcher = Watcher()

    class Present(stream.Observer):
        def observe(self, step):
            assert members(cluster, topic) == 1

    result = work(cluster, topic, Sleeper(), observers=[watcher, Present()])
    assert (result["Sleeper"]["scored"], Sleeper.learned, watcher.starts) == (100, 100, 1)


def test_a_failed_call_ends_a_worker_since_the_group_would_not_count_it(cluster, topic):
    class Flaky(Favourites):
        def predict_one(self, x):
            if x["resource"] == POSTS[300].resource:
                raise CallFailed("timeout")
            return []

    send(Arrivals(POSTS), cluster, topic)
    with pytest.raises(TagstreamError, match="failed 1 of"):
        work(cluster, topic, Flaky())


def test_worker_that_differs_from_its_group_is_refused(cluster, topic):
    send(Arrivals(POSTS[:100]), cluster, topic)
    job = partial(work, cluster, topic, "bll")
    with pytest.raises(InputError, match="has no results"):
        combine(cluster, topic)
    assert job().posts == 100
    with pytest.raises(InputError, match="started with --top 10, not 5"):
        job(top=5)
    with pytest.raises(InputError, match="not elsewhere"):
        combine(cluster, topic, "elsewhere")
    send(Arrivals(POSTS[:50]), cluster, topic, sending=Sending(append=True))
    with pytest.raises(InputError, match="another replay; name another group"):
        job()


@pytest.mark.parametrize("is_active", [True, False])
def test_another_applications_group_is_left_alone(cluster, topic, is_active):
    send(Arrivals(POSTS[:100]), cluster, topic)
    place = TopicPartition(topic, 0)
    settings = {"bootstrap_servers": cluster.address, "auto_offset_reset": "earliest"}
    with closing(
        KafkaConsumer(topic, group_id=topic, enable_auto_commit=False, **settings)
    ) as theirs:
        assert theirs.poll(30_000)
        if not is_active:
            theirs.commit({place: OffsetAndMetadata(5, "", -1)})
            theirs.close()
        with pytest.raises(InputError, match="belongs to another application"):
            work(cluster, topic, "bll")
    with Topics(cluster) as topics:
        assert topics.describe(f"tagstream-group.{topic}") is None


@pytest.mark.parametrize("option", ["--predictions=out", "--report=out", "--splits", "--intervals"])
def test_what_needs_one_process_is_refused(cluster, option):
    command = ["evaluate", "--kafka", cluster.address, "--topic", "t", "--group", "g", option]
    error = CliRunner().invoke(program, command).exception
    assert isinstance(error, InputError) and option.partition("=")[0] in str(error)
