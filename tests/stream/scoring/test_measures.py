"""Each measure against a direct computation from what `--predictions` wrote."""

import json
import math
import random
import socket
from collections import Counter, defaultdict
from statistics import fmean

import pytest

from tagstream import replay, stream
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.source import Arrivals
from tagstream.stream.experiments import Significance, tables
from tests.support.programs import printed_json
from tests.support.scripted import Always, Previous, post

MODELS = ["mp_u", "mp"]
OWN = "tests.support.scripted.rarest_hit"
OF_POSTS = ["novelty@3", "head_recall@5", "tail_recall@5", "unseen_recall@5", OWN, "recall@2"]
MEASURES = [*OF_POSTS, "vocabulary_coverage@3", "gini@3", "f1_of_means@5"]


@pytest.fixture(scope="module")
def posts():
    chance = random.Random(1)

    def tags(user):
        return " ".join({f"t{int(60 * chance.random() ** 3) + user % 3}" for _ in range(3)})

    users = [int(40 * chance.random() ** 2) for _ in range(300)]
    return list(replay.read([post(f"u{u}", chance.randrange(120) * 60, tags(u)) for u in users]))


def directly(lines, model, seen_by, average="post", kept=bool):
    """`seen_by(line)` is the posts that its prediction could see."""
    values, exposure = defaultdict(lambda: defaultdict(list)), Counter()
    for line in lines:
        seen, true, ranked = seen_by(line), set(line["tags"]), line["recommended"][model]
        past = Counter(tag for earlier in seen for tag in earlier.tags)
        if not kept(line):
            continue
        head = {t for t in past if 5 * sum(n >= past[t] for n in past.values()) <= len(past)}
        bits = [-math.log2((past[tag] + 1) / (len(seen) + 1)) for tag in ranked[:3]]
        found = {"recall@2": len(true & {*ranked[:2]}) / len(true)}
        found |= {"novelty@3": fmean(bits)} if bits else {}
        found["p"] = len(true & {*ranked[:5]}) / 5
        for name, part in [
            ("head_recall@5", true & head),
            ("tail_recall@5", true & past.keys() - head),
            ("unseen_recall@5", true - past.keys()),
            ("r", true),
        ]:
            found |= {name: len(part & {*ranked[:5]}) / len(part)} if part else {}
        found |= {OWN: min(past[tag] for tag in true & {*ranked})} if true & {*ranked} else {}
        for name, value in found.items():
            values[name][line["user"] if average == "user" else ""].append(value)
        exposure.update(ranked[:3])
    means = {name: fmean(map(fmean, users.values())) for name, users in values.items()}
    shown = [exposure[tag] for tag in past]
    return {name: means.get(name) for name in OF_POSTS} | {
        "f1_of_means@5": 2 * means["p"] * means["r"] / (means["p"] + means["r"]),
        "vocabulary_coverage@3": sum(map(bool, shown)) / len(shown),
        "gini@3": sum(abs(a - b) for a in shown for b in shown) / (2 * len(shown) * sum(shown)),
    }


def run(tmp_path, source, models=MODELS, **options):
    out = tmp_path / "out.jsonl"
    result = stream.evaluate(source, models, predictions=out, **{"metrics": MEASURES} | options)
    times = {(p.user, p.resource): p.time for p in source}
    lines = map(json.loads, out.read_text().splitlines())
    return result, [line | {"time": times[line["user"], line["resource"]]} for line in lines]


def before(posts, delay=0):
    return lambda line: [p for p in posts if line["time"] - p.time > delay]


def chosen(figures):
    return {name: figures[name] for name in MEASURES}


@pytest.mark.parametrize(
    "options",
    [{}, {"delay": 600}, {"average": "user"}, {"score_last": "30%", "forget": "10m"}],
    ids=str,
)
def test_measures_see_what_the_prediction_saw_wherever_batches_are_cut(posts, tmp_path, options):
    result, lines = run(tmp_path, Arrivals(posts, 7), **options)
    uncut = stream.evaluate(posts, MODELS, metrics=MEASURES, **options)
    for model in MODELS:
        seen_by = before(posts, options.get("delay", 0))
        expected = directly(lines, model, seen_by, options.get("average"))
        assert chosen(result[model]) == pytest.approx(expected, rel=1e-12)
        assert chosen(result[model]) == chosen(uncut[model])


def test_under_last_post_the_past_is_every_post_that_is_not_held_out(posts, tmp_path):
    result, lines = run(tmp_path, posts, protocol="last-post")
    last = {p.user: place for place, p in enumerate(posts)}
    learned = [p for place, p in enumerate(posts) if place != last[p.user]]
    assert chosen(result["mp"]) == pytest.approx(directly(lines, "mp", lambda _: learned))


def test_a_warm_start_is_part_of_the_past(posts, tmp_path):
    replay.write(replay.read([p for p in posts if p.time < 3_000]), tmp_path / "old.jsonl")
    later = [p for p in posts if p.time >= 3_000]
    result, lines = run(tmp_path, later, warm_start=tmp_path / "old.jsonl")
    assert chosen(result["mp_u"]) == pytest.approx(directly(lines, "mp_u", before(posts)))


@pytest.mark.parametrize("average", ["post", "user"])
def test_splits_and_tests_have_the_same_figures(posts, tmp_path, average):
    result, lines = run(tmp_path, posts, splits=True, against="mp", average=average)

    def is_known(line):
        return any(p.user == line["user"] for p in before(posts)(line))

    known = result.extras["splits"]["user"]["known"]["models"]["mp_u"]
    assert chosen(known) == pytest.approx(directly(lines, "mp_u", before(posts), average, is_known))
    found = {c["metric"]: c for c in result.extras["significance"]["comparisons"]}
    for name, comparison in found.items():
        assert comparison["difference"] == pytest.approx(result["mp_u"][name] - result["mp"][name])
        assert comparison["low"] <= comparison["difference"] <= comparison["high"]
    assert found["gini@3"]["high"] < 0
    assert {found[name]["verdict"] for name in ("gini@3", "vocabulary_coverage@3")} == {"better"}
    assert found["unseen_recall@5"]["verdict"] == "same"
    printed = tables(result)
    assert f"**{result['mp_u']['gini@3']:.4f}**" in printed["results"].markdown()
    assert len(printed["differences"].spelled()) == len(MEASURES)


def test_each_posts_values_are_among_the_predictions(posts):
    result = stream.evaluate(posts, "mp_u", metrics=MEASURES, keep_predictions=True)
    for name in OF_POSTS:
        values = result.predictions[name].drop_null().to_pylist()
        assert fmean(values) == pytest.approx(result["mp_u"][name])
    assert result.predictions["unseen_recall@5"].null_count > 0


def test_a_resumed_run_has_the_figures_of_an_unbroken_one(posts, tmp_path):
    class Stopper(stream.Observer):
        def start(self, evaluation):
            self.evaluation = evaluation

        def observe(self, step):
            if self.evaluation.posts > 50:
                self.evaluation.stop()

    def findings(**more):
        options = {"delay": 600, "average": "user", "splits": True, "against": "mp", "by_tag": True}
        options |= {"metrics": MEASURES, "disagreements": 4, "resamples": 100}
        result = stream.evaluate(posts, MODELS, **options | more)
        return result.extras, [chosen(result[model]) for model in MODELS]

    with pytest.raises(stream.Interrupted) as stop:
        findings(checkpoint=tmp_path, observers=[Stopper()])
    assert stop.value.result.posts < len(posts)
    assert findings(checkpoint=tmp_path) == findings()


def test_a_measure_cannot_join_a_run_whose_past_was_not_counted(posts, tmp_path):
    stream.evaluate(posts, "mp", checkpoint=tmp_path)
    with pytest.raises(InputError, match="without the past's tag counts"):
        stream.evaluate(posts, "mp", checkpoint=tmp_path, metrics="novelty@5")


def test_the_usual_figures_are_averaged_by_user_from_the_command(tmp_path):
    few = [post("ann", 1, "a"), post("ann", 2, "a"), post("ann", 3, "a"), post("bob", 4, "b")]
    replay.write(replay.read(few), tmp_path / "few.jsonl")
    model = "tests.support.scripted.Always"
    found = printed_json("run", tmp_path / "few.jsonl", "-m", model, "--average", "user")
    assert (found["models"][model]["recall@5"], found["settings"]["average"]) == (0.5, "user")
    with pytest.raises(InputError, match="name it before the run"):
        stream.evaluate(few, Always(), average="user").metric("Always", "recall@3")


def test_a_function_is_a_measure_also_for_an_observer(posts):
    def length(recommended, tags, past):
        return len(recommended)

    length.lower_is_better = True
    test = Significance("Previous", length)
    result = stream.evaluate(posts, [Always(), Previous()], metrics=length, observers=[test])
    assert json.loads(json.dumps(result.to_dict()))["models"]["Always"]["length"] == 1
    assert result.spec["metrics"] == ["<length object>"]
    assert test.compare("Always", "Previous")["verdict"] == "better"


@pytest.mark.parametrize(
    ("metrics", "cause"),
    [
        (lambda *_: 1 / 0, "failed on the post of user .*ZeroDivisionError"),
        (lambda *_: "high", "TypeError"),
        (lambda *_: math.inf, "it gave inf"),
        ([lambda *_: 0, lambda *_: 1], "two measures are called"),
        ("novelty", "novelty@K"),
        ("gini@20", "give --top 20"),
        ("nowhere.measure", "cannot load"),
    ],
)
def test_a_bad_measure_is_named(posts, metrics, cause):
    with pytest.raises(TagstreamError, match=cause):
        stream.evaluate(posts, Always(), metrics=metrics)


@pytest.mark.parametrize(
    "options", [{"metrics": "gini@5"}, {"average": "user"}, {"by_tag": True}, {"disagreements": 3}]
)
def test_a_group_refuses_what_needs_every_post(options):
    with socket.create_server(("127.0.0.1", 0)) as own:
        kafka = f"127.0.0.1:{own.getsockname()[1]}"
        with pytest.raises(InputError, match="not with --group"):
            stream.evaluate(None, MODELS, kafka=kafka, topic="t", group="g", **options)


def test_a_challenger_joins_a_run_with_measures_of_the_past(posts, tmp_path):
    options = {"metrics": MEASURES, "average": "user", "by_tag": True, "splits": True}
    before = stream.evaluate(posts, MODELS, checkpoint=tmp_path, intervals=True, **options)
    after = stream.evaluate(posts, [*MODELS, "bll"], checkpoint=tmp_path, intervals=True, **options)
    assert chosen(after["mp"]) == chosen(before["mp"])
    assert after["bll"]["novelty@3"] is None
    assert tables(after)["tags"] == tables(before)["tags"]


def test_tags_and_disagreements(posts, tmp_path):
    result, lines = run(
        tmp_path, Arrivals(posts, 11), metrics="recall@2", by_tag=True, disagreements=5
    )

    def hits(line, model):
        return {*line["recommended"][model][:2]} & {*line["tags"]}

    found = {model: Counter(t for line in lines for t in hits(line, model)) for model in MODELS}
    shown = Counter(tag for line in lines for tag in line["recommended"]["mp_u"][:2])
    used = Counter(tag for line in lines for tag in line["tags"])
    assert [row[:4] for row in tables(result)["tags"].rows] == [
        [t, used[t], found["mp_u"][t] / shown[t] if shown[t] else None, found["mp_u"][t] / used[t]]
        for t in sorted(used, key=lambda tag: (-used[tag], tag))
    ]
    assert len(tables(result)["tags"].spelled()) == 20

    def gap(line):
        return abs(
            len(hits(line, "mp_u")) / len(line["tags"]) - len(hits(line, "mp")) / len(line["tags"])
        )

    [pair] = result.extras["disagreements"]
    widest = sorted(lines, key=gap, reverse=True)[:5]
    assert [(p["resource"], p["recommended"]) for p in pair["posts"]] == [
        (line["resource"], line["recommended"]) for line in widest
    ]
    tags = sorted(used, key=lambda tag: (-abs(found["mp_u"][tag] - found["mp"][tag]), tag))
    assert [row[2] for row in tables(result)["differing_tags"].rows] == tags[:5]
