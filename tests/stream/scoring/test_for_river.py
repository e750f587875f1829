import pytest
from river import evaluate, metrics, utils

from tagstream import models, stream
from tagstream.models.checks import sample_posts


def progressive(model, metric, **timing):
    pairs = [(post.to_query(), post.tags) for post in sample_posts(400)]
    return evaluate.progressive_val_score(pairs, model, metric, **timing).get()


@pytest.mark.parametrize("spec", ["bll_c", "tim"])
@pytest.mark.parametrize(("metric", "name"), [(stream.F1, "f1@5"), (stream.MRR, "mrr@10")])
def test_progressive_validation_equals_evaluate(spec, metric, name):
    expected = stream.evaluate(sample_posts(400), spec)[spec][name]
    found = progressive(models.create(spec), metric(), moment="time", delay=1e-3)
    assert found == pytest.approx(expected, abs=1e-12)


def test_without_a_delay_river_lets_ties_see_each_other():
    leaky = stream.evaluate(sample_posts(400), "bll", ties="sequential")["bll"]["f1@5"]
    assert progressive(models.BLL(), stream.F1()) == pytest.approx(leaky, abs=1e-12)
    assert leaky > stream.evaluate(sample_posts(400), "bll")["bll"]["f1@5"]


def test_metric_rolls_and_clones():
    rolling = utils.Rolling(stream.F1, window_size=1, k=1)
    rolling.update(["a"], ["b"])
    rolling.update(["a"], ["a"])
    assert rolling.get() == 1
    assert stream.RankingMetric("ndcg@3").clone().name == "ndcg@3"


def test_metrics_add_up_as_rivers_own_do():
    pairs = [(post.to_query(), post.tags) for post in sample_posts()]
    alone = [
        evaluate.progressive_val_score(pairs, models.BLL(), metric).get()
        for metric in (stream.F1(), stream.MRR())
    ]
    for both in (stream.F1() + stream.MRR(), metrics.base.Metrics([stream.F1(), stream.MRR()])):
        assert evaluate.progressive_val_score(pairs, models.BLL(), both).get() == alone


def test_a_weight_counts_as_so_many_posts():
    metric = stream.MRR()
    metric.update(["a"], ["a"], 3)
    metric.update(["a"], ["b"], w=1)
    assert metric.get() == 0.75
