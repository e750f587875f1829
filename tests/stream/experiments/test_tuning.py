import os

import pytest

from tagstream import models, stream
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.source import Arrivals
from tagstream.stream.experiments import Grid, tune
from tagstream.stream.experiments.studies.data import find_cut
from tests.support.scripted import Always, post, random_posts

ALWAYS = "tests.support.scripted.Always"

# `b` is best before time 80, but `c` afterwards and over all.
DRIFTING = [post(f"u{t % 20}", t, "c" if t >= 80 or t % 5 < 2 else "b") for t in range(100)]


@pytest.mark.parametrize(
    ("spec", "candidates", "default"),
    [
        ("bll:d=0.3| 0.8|0.3", ["bll:d=0.3", "bll:d=0.8"], "bll"),
        ("lz:h=1|12h,kernel=uniform", ["lz:h=1,kernel=uniform", "lz:h=12h,kernel=uniform"], None),
        (
            "tim:fallback=mp|(bll_c:d=1|2,beta=1)",
            [f"tim:fallback={m}" for m in ("mp", "(bll_c:d=1,beta=1)", "(bll_c:d=2,beta=1)")],
            "tim",
        ),
        ("bll_c:d=1", [f"bll_c:d=1,beta=0.{n}" for n in (1, 3, 5, 7, 9)], "bll_c:d=1"),
    ],
)
def test_grids(spec, candidates, default):
    grid = Grid.parse(spec)
    assert list(grid.candidates) == candidates
    assert list(grid.defaults) == [default or "lz:kernel=uniform"]
    grid.check()


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("mp", "nothing to try"),
        (ALWAYS, "nothing to try"),
        ("bll:d=|", "has 0 settings"),
        ("bll:d=0.5|-1", "d must be"),
        ("bll:e=1|2", "no parameter 'e'"),
        ("bll:" + ",".join(f"p{n}=1|2" for n in range(60)), "may have 1 to 10,000"),
    ],
    ids=range(6),
)
def test_a_bad_grid_is_refused_before_the_posts_are_read(spec, cause):
    with pytest.raises(InputError, match=cause):
        tune("no such file", spec)


def test_the_cut_keeps_tied_posts_together():
    posts = Arrivals([post("ann", time, "a") for time in (1, 2, 3, 3, 3, 3, 4, 9)], 3)
    cuts = [find_cut(posts, later) for later in ("1%", "40%", "70%", 6)]
    assert cuts == [
        (7, 9),
        (6, 4),
        (2, 3),
        (6, 4),
    ]
    for later in ("9s", "0s", "100%", "x%", "all"):
        with pytest.raises(InputError, match="--score-last"):
            tune(posts, "bll", score_last=later)
    with pytest.raises(InputError, match="share one time"):
        find_cut(Arrivals([post("ann", 1, "a")] * 2), "20%")


def test_an_earlier_period_with_nothing_to_score_is_refused():
    with pytest.raises(InputError, match="no post of the earlier period is scored"):
        tune(DRIFTING, "bll:d=1|2", min_posts=5)


def test_a_users_class_is_tuned_in_other_processes_that_never_meet_the_later_period(tmp_path):
    spec = f"{ALWAYS}:tag=b|c,log={tmp_path}"
    tuning = tune(DRIFTING, spec, metric="precision@1", jobs=2)
    assert [row[1:] for row in tuning.tables()["tuned"].rows] == [
        ["chosen", 0.6, 0],
        ["defaults", 0, 0],
    ]
    assert list(tuning.choices[spec].earlier.values()) == [0.6, 0.4]
    elsewhere = [path for path in tmp_path.iterdir() if path.name[2:] != str(os.getpid())]
    assert [float(path.read_text()) for path in elsewhere] == [79] * 3

    with pytest.raises(TagstreamError, match=r"tag=raise failed in predict_one.*KeyError"):
        tune(DRIFTING, f"{ALWAYS}:tag=raise|b", jobs=2)

    class Local(Always):
        def __init__(self, tag):
            super().__init__(tag)

    choice = tune(DRIFTING, Grid.of(Local, tag=["c", "b"]), jobs=2).choices["Local"]
    assert (choice.best, choice.default) == ("Local:tag=b", None)


@pytest.mark.parametrize("protocol", ["online", "last-post"])
def test_figures_are_those_of_separate_runs(protocol):
    posts = random_posts()
    grids = ["bll:d=0|0.5|3", Grid.of(models.BLL, d=[1.5, 2])]
    tuning = tune(posts, grids, score_last="1d", protocol=protocol, jobs=2)
    earlier = [post for post in posts if post.time < tuning.later_start]
    for choice in tuning.choices.values():
        for spec, figure in choice.earlier.items():
            assert figure == stream.evaluate(earlier, spec, protocol=protocol)[spec]["f1@5"]
        assert choice.earlier[choice.best] == max(choice.earlier.values())
        for spec in (choice.best, choice.default):
            alone = stream.evaluate(posts, spec, protocol=protocol, score_last="1d")
            assert tuning.later[spec]["f1@5"] == alone[spec]["f1@5"]


def test_the_usual_grid_holds_yins_tuned_settings():
    for settings in [(1, 0.001, 0.1), (0.8, 0.0001, 0.3), (0.9, 0.0001, 0.6)]:
        assert "tim:lambda={},epsilon={},kappa={}".format(*settings) in Grid.parse("tim").candidates
    assert {"lz:h=1", "lz:h=5"} <= Grid.parse("lz").candidates.keys()


def test_a_measure_that_is_better_lower_is_lowered():
    [choice] = tune(random_posts(), "mp_ur:beta=0|1", metric="gini@1", jobs=1).choices.values()
    assert (
        choice.earlier[choice.best] == min(choice.earlier.values()) < max(choice.earlier.values())
    )
