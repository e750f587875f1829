"""The models on real data, against figures from an independent implementation."""

import pytest

from tagstream import replay, stream


@pytest.mark.parametrize("protocol", ["online", "last-post"])
def test_figures_on_every_dataset(data, expected, protocol):
    for file, facts in expected.items():
        result = stream.evaluate(replay.read(data / file), list(facts[protocol]), protocol=protocol)
        for spec, figures in facts[protocol].items():
            tolerance = 0.003 if result[spec]["scored"] < 2_000 else 0.001
            if spec.startswith(("bll", "tim")) and result[spec]["scored"] >= 2_000:
                assert result[spec]["f1@5"] == pytest.approx(figures["f1@5"], abs=0.0005), spec
            found = {metric: result[spec][metric] for metric in figures}
            assert found == pytest.approx(figures, abs=tolerance), (file, spec)
