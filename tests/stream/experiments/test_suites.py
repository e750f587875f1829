import pytest

from tagstream import models
from tagstream.posts.durations import DAY
from tagstream.stream.experiments import Study, run_suite, tables
from tagstream.stream.specs.suites import SUITES
from tests.support.scripted import Always, Previous, post, random_posts


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_a_suites_models_exist_and_its_tests_are_among_them(suite):
    assert all(isinstance(models.create(spec), models.Recommender) for spec in suite.models)
    assert {name for pair in suite.pairs for name in pair} <= suite.models.keys()


def test_kowald_joins_all_of_a_users_tags_for_a_resource(tmp_path):
    rows = ["ann,r1,a,1500000000", "ann,r2,a,1500100000", "ann,r2,b,1500200000"]
    (path := tmp_path / "tags.csv").write_text("\n".join(["user,resource,tag,time", *rows]))
    table = tables(run_suite("kowald", path, {"bll_c": Previous()}))["results"]
    assert table.title == "tags.csv: 2 posts, 1 scored"
    assert table.header[2:6] == ["F1@5", "MRR@10", "MAP@10", "F1@5 20+"]
    assert table.rows == [["bll_c", "BLL+C", 2 / 7, 0.5, 0.5, None, None, None]]
    assert "later posts" in table.notes[-1]


def test_yin_scores_the_last_30_days_at_break_even_unless_told_otherwise():
    posts = [post("ann", day * DAY, tags) for day, tags in [(0, "a"), (20, "a b"), (40, "c")]]
    found = tables(run_suite("yin", posts, Previous()))
    assert list(found) == ["results", "sessions"]
    assert found["results"].title.endswith("2 scored in the last 30d")
    assert found["results"].records()[0]["Break-even F1"] == 0.25
    assert run_suite("yin", posts, Previous(), score_last=None)["Previous"]["scored"] == 3


def test_a_suite_makes_the_papers_tests_unless_others_are_asked_for():
    def tested(study):
        line_up = {"3lt_tag": Previous(), "bll_c": Always(), "mine": Always("b")}
        result = run_suite("kowald", random_posts(), line_up, study)
        return [row[:3] for row in tables(result)["differences"].rows]

    assert tested(None) == [["3lt_tag", "bll_c", m] for m in ("F1@5", "MRR@10", "MAP@10")]
    assert tested(Study(metrics="recall@3", against="mine")) == [
        ["3lt_tag", "mine", "Recall@3"],
        ["bll_c", "mine", "Recall@3"],
    ]


def test_kowald_tests_the_users_with_20_posts_too():
    posts, line_up = random_posts(900, 25), lambda: {"3lt_tag": Previous(), "bll_c": Always()}
    result = run_suite("kowald", posts, line_up())
    alone = run_suite("kowald", posts, line_up(), min_posts=20)
    assert 10 < result.extras["significance_b_min"]["users"] < 25
    assert tables(result)["tests_20"].rows == tables(alone)["tests"].rows
    assert tables(result)["differences_20"].rows == tables(alone)["differences"].rows


def test_a_label_says_where_a_model_is_smaller_than_kowalds():
    labels = SUITES["kowald"].models
    for name in ("fm", "pitf"):
        assert labels[name].endswith(f"({models.create(name).factors} factors)")
    for name in ("3l", "3lt_topic", "3lt_tag"):
        assert labels[name].endswith(f"({models.create(name).topics} topics)")
    assert models.create("lda").topics == 1000


def test_yins_tim_is_unfilled_also_beside_lhkm():
    made = {label: models.create(name) for name, label in SUITES["yin"].models.items()}
    assert [made[label].fill for label in ("TIM", "User-tag TIM", "LHKM w. TIM")] == [False] * 3


@pytest.mark.parametrize("text", ["", "a title"])
def test_a_content_model_is_not_crowned_without_text(text):
    posts = [post("ann", 1, "b")._replace(text=text), post("ann", 2, "a"), post("ann", 3, "a")]
    table = tables(run_suite("yin", posts, {"lhkm": Always(), "mp_u": Previous()}))["results"]
    marked = ["LHKM", "**0.6667**"] if text else ["LHKM (no text)", "0.6667"]
    assert table.spelled(bold="**%s**")[0][1:3] == marked
