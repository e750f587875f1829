import logging
import math
import warnings
from xml.etree import ElementTree

import matplotlib
import pytest

from tagstream import stream
from tagstream.posts.durations import DAY
from tagstream.posts.errors import InputError
from tagstream.stream.experiments import analyze
from tagstream.stream.experiments.analysis.figures import FIGURES
from tests.support.scripted import Previous, post, random_posts

POSTS = [
    post("ann", 0, "a b"),
    post("bob", 1 * DAY, "c"),
    post("ann", 2 * DAY, "a"),
    post("bob", 3 * DAY, "d"),
    post("ann", 6 * DAY, "a"),
]


def rows(figure, posts=POSTS, **options):
    return [list(row) for row in analyze(posts, figure, **options)[figure].rows]


def test_users_and_their_lifetimes():
    assert rows("users") == [["ann", 3, 2, 4], ["bob", 2, 2, 2]]
    assert rows("lifetimes") == [["ann", 2, 3.0], ["bob", 2, 0.0]]


def test_similarity_by_lag_with_given_and_fitted_topics():
    tags = [[1, 2, 0.5], [2, 1, pytest.approx(math.sqrt(0.5))]]
    assert rows("similarity", topics=[1]) == [[*row, 1.0] for row in tags]
    topics = [{"x": 0.6, "y": 0.8}, {"x": 1}, {"y": 1}, {"x": 2}, {"x": 1}]
    given = [p._replace(topics=tuple(t.items())) for p, t in zip(POSTS, topics, strict=True)]
    assert rows("similarity", given) == [[*tags[0], 0.5], [*tags[1], pytest.approx(0.6)]]


def test_interests_follow_the_papers_equation_and_use_only_the_past():
    found = rows("interests", epsilons=[10])
    now = 7
    mean_lifetime = 6 / 4
    sigma = {"a": 0.9 * 6 + 0.1 * mean_lifetime + 10, "b": 0.1 * mean_lifetime + 10}
    a = sum(math.exp(-(now - day) / sigma["a"]) for day in (0, 2, 6))
    b = math.exp(-now / sigma["b"])
    assert found[-2:] == [
        ["a", 10, now * DAY, pytest.approx(a / (a + b))],
        ["b", 10, now * DAY, pytest.approx(b / (a + b))],
    ]
    assert all(share == pytest.approx(0.5) for *_, time, share in found if time <= 2 * DAY)
    assert {row[0] for row in rows("interests", user="bob")} == {"c", "d"}
    with pytest.raises(InputError, match="no user 'cy'"):
        rows("interests", user="cy")


def test_one_wrong_date_does_not_stretch_the_interests():
    posts = [post("ann", day * DAY, "a") for day in (0, *range(15_000, 15_100))]
    assert rows("interests", posts)[0][2] == 15_000 * DAY + 1


def test_accuracy_figures_are_those_of_runs():
    posts = random_posts()
    windows = {days: figures for days, *figures in rows("window", posts)}
    for days, spec in [(1, "window:days=1"), (math.inf, "mp_u")]:
        figures = stream.evaluate(posts, spec)[spec]
        assert windows[days] == [figures["f1_breakeven"], figures["f1@5"]]

    curves = rows("precision-recall", posts, models=[Previous()])
    for curve, min_posts in [(curves[:10], 1), (curves[10:], 20)]:
        run = stream.evaluate(posts, Previous(), protocol="last-post", min_posts=min_posts)
        assert [row[2:] for row in curve] == [
            [k, run.metric("Previous", f"recall@{k}"), run.metric("Previous", f"precision@{k}")]
            for k in range(1, 11)
        ]


@pytest.mark.filterwarnings("error")
def test_one_post_with_odd_names_is_drawn_and_they_stay_text(tmp_path):
    odd = ["$\\frac$", "<b>x</b>", "_a"]
    analysis = analyze([post("$u^$", 5, " ".join(odd))], models={"_$m^$": Previous()}, topics=[2])
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        paths = analysis.save(tmp_path, "svg")
    assert {path.name for path in tmp_path.iterdir()} == {
        f"{figure}.{suffix}" for figure in FIGURES for suffix in ("csv", "svg")
    }
    texts = {text for path in paths for text in ElementTree.parse(path).getroot().itertext()}
    assert {*odd, "_$m^$", "P(tag) over time for the user $u^$"} <= texts


def test_labels_are_told_apart_and_a_missing_font_is_one_notice(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("tagstream"), "propagate", True)
    names = [f"{'日本語 𒀀𒀁' * 9}{number}{'x' * 60}" for number in (1, 2)]
    line_up = {name: Previous() for name in names}
    found = analyze(random_posts(100), "precision-recall", line_up, titles=False)
    with warnings.catch_warnings(action="error"):
        found.save(tmp_path)
    assert len({id(r) for r in caplog.records if r.levelname == "WARNING"}) <= 1
    figure = found.plot("precision-recall")
    assert len({text.get_text() for text in figure.legends[0].get_texts()}) == 2
    assert figure.get_suptitle() == ""
