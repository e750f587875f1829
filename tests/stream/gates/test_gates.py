"""Saved results, their comparison, and thresholds."""

import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from tagstream import replay, stream
from tagstream.cli.main import program
from tagstream.posts import InputError, TagstreamError
from tagstream.stream.latency import load_test
from tests.support.outcomes import Favourites, StopAfter
from tests.support.programs import printed_json, tagstream

POSTS = replay.Synthetic(1_500)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gates")
    replay.write(POSTS, folder / "posts.jsonl")
    return folder


@pytest.fixture(scope="module")
def saved(folder):
    def save(name, models, posts=folder / "posts.jsonl", **options):
        stream.evaluate(posts, models, save_result=folder / f"{name}.json", **options)
        return folder / f"{name}.json"

    return save


@pytest.fixture(scope="module")
def good(saved):
    return saved("good", ["bll_c"])


@pytest.fixture(scope="module")
def poor(saved):
    return saved("poor", {"<poor|model>": Favourites()})


def edited(file, name, **changes):
    file.with_name(name).write_text(json.dumps(json.loads(file.read_text()) | changes))
    return file.with_name(name)


def test_two_runs_give_the_paired_test_of_one(folder, good, poor):
    both = {"poor": Favourites(), "bll_c": "bll_c"}
    together = stream.evaluate(folder / "posts.jsonl", both, against="bll_c", metrics="mrr@10")
    (wanted,) = together.extras["significance"]["comparisons"]
    (check,) = stream.compare(good, poor, metrics="mrr@10").checks
    assert (check.passed, check.verdict) == (False, "worse")
    found = check.difference, check.low, check.high
    assert found == pytest.approx((wanted["difference"], wanted["low"], wanted["high"]))
    assert check.old == pytest.approx(together["bll_c"]["mrr@10"])


def length(recommended, tags, past):
    return len(recommended)


length.lower_is_better = True


def test_other_measures_and_averages_are_tested_as_in_one_run(folder, saved):
    options = {"metrics": ["tail_recall@5", length, "gini@5"], "average": "user"}
    old, new = (saved(name, [name], **options) for name in ("mp_r", "bll_c"))
    together = stream.evaluate(folder / "posts.jsonl", ["bll_c"], against="mp_r", **options)
    *wanted, _ = together.extras["significance"]["comparisons"]
    checks = stream.compare(old, new, metrics=[one["metric"] for one in wanted]).checks
    assert [check.passed for check in checks] == [True, False]
    for check, one in zip(checks, wanted, strict=True):
        assert check.verdict == one["verdict"]
        assert (check.difference, check.low) == pytest.approx((one["difference"], one["low"]))
    with pytest.raises(InputError, match="no mean over posts"):
        stream.compare(old, new, metrics="gini@5")


def test_only_a_real_drop_beyond_the_tolerance_fails(saved, good, poor):
    drop = -stream.compare(good, poor).checks[0].difference
    assert stream.compare(poor, good).passed
    assert stream.compare(good, good).checks[0].verdict == "same"
    assert stream.compare(good, poor, tolerance=drop * 1.01).passed
    assert not stream.compare(good, poor, tolerance=drop * 0.99).passed
    assert stream.compare(good, poor, tolerance="100%").passed
    alike = saved("alike", ["bll_c:d=0.49"])
    assert stream.compare(good, alike).passed and stream.compare(alike, good).passed


def test_with_too_few_users_for_a_test_the_drop_decides(saved):
    posts = [{"user": "u", "resource": f"r{n}", "time": n, "tags": ["a"]} for n in range(9)]
    verdict = stream.compare(saved("few", ["bll_c"], posts), saved("fewer", ["mp_r"], posts))
    assert (verdict.passed, verdict.checks[0].verdict) == (False, "too few users")


def test_several_models_are_paired_by_name(saved, good, poor):
    both = saved("both", ["mp_r", "bll_c"])
    verdict = stream.compare(both, good)
    assert [check.model for check in verdict.checks] == ["bll_c"]
    assert "mp_r" in verdict.markdown().replace("\\", "")
    with pytest.raises(InputError, match="share no model"):
        stream.compare(both, poor)
    assert not stream.compare(both, both, old_model="bll_c", new_model="mp_r").passed


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"posts": replay.Synthetic(1_500, seed=1)}, "fingerprint"),
        ({"ties": "sequential"}, "--ties is together"),
        ({"delay": "1h"}, "--delay"),
        ({"average": "user"}, "--average"),
        ({"top": 5}, "--top"),
        ({"protocol": "last-post"}, "--protocol"),
        ({"sample": 500}, "--sample"),
        ({"keep_hashtags": True}, "--keep-hashtags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_data_or_protocols_are_refused(saved, good, options, cause):
    with pytest.raises(InputError, match=f"cannot be compared.*{cause}"):
        stream.compare(good, saved("other", ["bll_c"], **options))


def test_another_sample_is_refused(saved):
    files = [saved(f"sample{seed}", ["bll_c"], sample=500, seed=seed) for seed in (1, 2)]
    with pytest.raises(InputError, match="cannot be compared"):
        stream.compare(*files)


def test_unsound_results_are_refused(folder, saved, good):
    with pytest.raises(stream.Interrupted):
        saved("short", ["bll_c"], observers=[StopAfter(10)])
    (folder / "list.json").write_text("[]")
    plain = printed_json("run", folder / "posts.jsonl", "-m", "bll_c")
    (folder / "plain.json").write_text(json.dumps(plain))
    for file, cause in {
        folder / "short.json": "cut short",
        edited(good, "failed.json", error="the model broke"): "cut short: the model broke",
        folder / "list.json": "not a result",
        folder / "posts.jsonl": "not JSON",
        folder / "missing.json": "cannot read",
        folder / "plain.json": "use --save-result",
        edited(good, "damaged.json", by_user=3): "not as --save-result wrote it",
        edited(good, "unknown.json", fingerprint=None): "no fingerprint",
        edited(good, "load.json", kind="latency"): "the kind",
    }.items():
        with pytest.raises(InputError, match=cause):
            stream.compare(good, file)
    with pytest.raises(InputError, match="would overwrite"):
        stream.compare(good, good, junit=good)


def test_saved_result_names_no_user_and_repeats_its_run(good):
    before = good.read_text()
    assert not any(post.user in before for post in POSTS)
    again = printed_json("run", "--config", good, "-m", "mp_r")
    assert again["fingerprint"] == json.loads(before)["fingerprint"]
    assert good.read_text() == before


def test_resumed_run_saves_the_same_sums(folder, saved, good):
    with pytest.raises(stream.Interrupted):
        saved("resumed", ["bll_c"], checkpoint=folder / "state", observers=[StopAfter(300)])
    resumed = saved("resumed", ["bll_c"], checkpoint=folder / "state")
    assert json.loads(resumed.read_text())["by_user"] == json.loads(good.read_text())["by_user"]


def test_the_command_prints_markdown_and_writes_junit_and_a_report(folder, good, poor):
    outputs = "--junit", folder / "gates.xml", "--report", folder / "gates.html"
    words = "compare", good, poor, "--at-least", "coverage=0.5", "--table", "markdown", *outputs
    done = tagstream(*words, "--log-format", "json", code=1)
    assert "Failed 1 of 2 checks" in done.stdout
    assert r"| FAIL | \<poor\|model\> (was bll_c) | f1@5 |" in done.stdout
    assert json.loads(done.stderr)["level"] == "error"
    cases = ElementTree.parse(folder / "gates.xml").findall("testsuite/testcase")
    assert [len(case.findall("failure")) for case in cases] == [1, 0]
    assert "&lt;poor|model&gt;" in (folder / "gates.html").read_text()
    assert printed_json("compare", poor, good)["passed"]


def test_thresholds_judge_a_run(folder):
    models, junit = ["bll_c:d=0.4", "mp_r"], folder / "run.xml"
    bounds = {
        "at_least": ["bll_c:d=0.4:f1@5=0.05", "recall@3=0"],
        "at_most": ["rejected=0", "errors=0"],
    }
    assert len(stream.evaluate(POSTS, models, **bounds).extras["gates"]["checks"]) == 6
    with pytest.raises(TagstreamError, match=r"f1@5 of mp_r is .* at least 0.9") as failure:
        stream.evaluate(POSTS, models, at_least="mp_r:f1@5=0.9", junit=junit)
    assert (failure.value.exit_code, failure.value.result.posts) == (1, POSTS.total)
    assert ElementTree.parse(junit).getroot().get("failures") == "1"


def test_a_failed_run_still_prints_its_result(folder):
    words = ["run", str(folder / "posts.jsonl"), "-m", "mp_r", "--at-least", "f1@5=1", "--json"]
    done = CliRunner().invoke(program, words)
    assert isinstance(done.exception, TagstreamError)
    assert json.loads(done.stdout)["gates"]["passed"] is False


@pytest.mark.parametrize("bound", ["f1=0.2", "f1@99=0.2", "other:f1@5=0.2", "f1@5", "f1@5=nan"])
def test_bad_thresholds_are_refused_before_any_post(bound):
    with pytest.raises(InputError):
        stream.evaluate(POSTS, ["mp_r"], at_least=bound, observers=[StopAfter(1)])


def test_latency(folder):
    load = "--rate", 2_000, "--duration", "50ms", "--warm-up", 0
    old = folder / "fast.json"
    found = printed_json(
        "latency", folder / "posts.jsonl", "-m", "bll_c", *load, "--save-result", old
    )
    p99 = found["end_to_end"]["p99"]
    slow = edited(old, "slow.json", end_to_end=found["end_to_end"] | {"p99": p99 * 1.5})
    assert [check.passed for check in stream.compare(old, slow).checks] == [True, False]
    assert stream.compare(old, slow, tolerance="60%").passed
    assert stream.compare(slow, old, metrics=["p99", "predict.p50", "achieved_rate"]).passed
    assert not stream.compare(old, at_most=f"p99={p99 * 500}ms").passed
    assert not stream.compare(old, edited(old, "behind.json", unscored=5)).passed
    failing = {"too_many_errors": "yes", "models": {"m": found["models"]["bll_c"] | {"errors": 9}}}
    assert "errors of m is 9" in stream.compare(old, edited(old, "failing.json", **failing)).failure
    for name, value in {"rate": 5, "arrivals": "poisson", "kafka": "local"}.items():
        with pytest.raises(InputError, match=f"--{name}"):
            stream.compare(old, edited(old, "other.json", spec=found["spec"] | {name: value}))
    searches = [edited(old, f"{rate}.json", highest_rate=rate) for rate in (900, 500, None)]
    assert [stream.compare(searches[0], new).passed for new in searches] == [True, False, False]


def test_results_in_memory_compare_as_their_files_do(folder, good, poor):
    posts = folder / "posts.jsonl"
    old = stream.evaluate(posts, "bll_c", keep_predictions=True)
    new = stream.evaluate(posts, {"<poor|model>": Favourites()}, keep_predictions=True)
    wanted = stream.compare(good, poor).checks
    assert stream.compare(old, new).checks == stream.compare(good, new).checks == wanted
    assert "by_user" not in old.to_dict()
    plain = stream.evaluate(posts, "bll_c")
    assert stream.compare(plain, at_least="f1@5=0.01").passed
    with pytest.raises(InputError, match=r"the new result lacks .* keep_predictions=True"):
        stream.compare(old, plain)
    test = load_test(POSTS, "mp", rate=1_000, duration=0.05, warm_up=0)
    assert [check.verdict for check in stream.compare(test, test).checks] == ["alike"] * 2
