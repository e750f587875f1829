"""Results and predictions as tables, and a run in a notebook."""

import sys
import time
from types import SimpleNamespace

import pytest

from tagstream import models, replay, stream
from tagstream.posts import Post
from tagstream.posts.source import Arrivals
from tests.support.outcomes import Favourites
from tests.support.scripted import Previous

POSTS = list(replay.Synthetic(300))


def test_a_result_is_a_table_with_a_row_for_each_model():
    result = stream.evaluate(POSTS, ["bll", "mp"], metrics="recall@3")
    bll, mp = result.to_arrow().to_pylist()
    assert (bll["model"], mp["model"], mp["scored"]) == ("bll", "mp", 300)
    assert (bll["f1@5"], mp["recall@3"]) == (result["bll"]["f1@5"], result["mp"]["recall@3"])
    assert result.predictions is None
    assert stream.evaluate(Arrivals([]), "mp").to_arrow()["f1@5"].type == "double"


def test_predictions_have_each_posts_tags_scores_and_measures():
    line_up = {"bll": models.BLL(), "scores": Favourites(), "list": Previous()}
    options = {"keep_predictions": True, "metrics": "recall@3", "score_last": "50%"}
    result = stream.evaluate(Arrivals(POSTS, 70), line_up, **options)
    frame = result.predictions.to_pandas()
    assert list(frame["model"]) == list(line_up) * 150
    assert list(frame["resource"][::3]) == [post.resource for post in POSTS[150:]]
    for name, rows in frame.groupby("model"):
        for metric in ("f1@5", "recall@3"):
            assert rows[metric].mean() == pytest.approx(result[name][metric])

    twin = models.BLL()
    stream.evaluate(POSTS[:-1], [twin])
    of_bll, of_scores, of_list = result.predictions[-3:].to_pylist()
    wanted = twin.score_one(POSTS[-1].to_query())
    assert dict(zip(of_bll["recommended"], of_bll["scores"], strict=True)) == wanted != {}
    assert of_scores["scores"] == sorted(of_scores["scores"], reverse=True) != []
    assert of_list["scores"] is None


def test_a_notebook_shows_progress_and_then_a_table(monkeypatch):
    shown = []
    handle = SimpleNamespace(update=lambda content: shown.append(content.data))
    ipython = pytest.importorskip("IPython")
    monkeypatch.setattr(ipython, "get_ipython", lambda: SimpleNamespace(kernel=object()))
    monkeypatch.setattr(
        sys.modules["IPython.display"], "display", lambda c, **_: handle.update(c) or handle
    )

    class Slow(Previous):
        def learn_one(self, x, y):
            time.sleep(0.002)

    result = stream.evaluate(POSTS, {"<b>slow</b>": Slow()})
    assert '<progress value="300" max="300">' in shown[-2] and shown[-1] == ""
    page = result._repr_html_()
    assert "<th>F1@5</th>" in page and "&lt;b&gt;slow" in page and "<b>slow" not in page


@pytest.mark.parametrize("model", ["lhkm", "blend", "reader"])
def test_no_model_is_shown_a_hashtag_unless_asked(model):
    class Reader(Previous):
        def predict_one(self, x):
            return [word.lstrip("#") for word in reversed(x["text"].split())]

    def recall(spell, **options):
        posts = [
            Post(f"u{n}", f"r{n}", n, (tag,), f"so true {spell(tag)}")
            for n, tag in enumerate(f"tag{chr(97 + n * n % 26)}" for n in range(400))
        ]
        result = stream.evaluate(posts, {"m": Reader() if model == "reader" else model}, **options)
        return result.metric("m", "recall@1"), result.caveats

    assert recall(lambda tag: f"#{tag}") == recall(lambda tag: "")
    found, [caveat] = recall(lambda tag: f"#{tag}", keep_hashtags=True)
    assert found > 0.8 and "hashtags" in caveat
