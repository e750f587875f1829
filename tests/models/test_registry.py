import pytest
from river.checks import common

from tagstream import models
from tagstream.models import registry
from tagstream.posts import InputError

NAMES = list(models.builtin_models())


@pytest.mark.parametrize(
    "spec",
    [*NAMES, "bll_c:d=0.3,beta=1", "tim:lambda=1,fill=false", "tim:fallback=(bll_c:d=0.3,beta=1)"],
)
def test_description_survives_making_and_cloning(spec):
    assert registry.spec_of(models.create(spec).clone()) == spec


@pytest.mark.parametrize("name", NAMES)
def test_built_in_model_is_an_exported_river_estimator(name):
    model = models.create(name)
    assert getattr(models, type(model).__name__) is type(model)
    common.check_repr(model)
    common.check_doc(model)
    common.check_clone_same_class(model)
    common.check_clone_is_idempotent(model)


def test_dotted_path_with_parameters():
    assert models.create("tests.support.plain.PlainBLL:d=0.25").d == 0.25


def test_entry_point(tmp_path, monkeypatch):
    (tmp_path / "plug-1.dist-info").mkdir()
    (tmp_path / "plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
    points = "[tagstream.models]\nmine = tests.support.plain:PlainBLL\n"
    (tmp_path / "plug-1.dist-info/entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    assert models.create("mine:d=2").d == 2


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("bllc", "did you mean bll_c"),
        ("bll:beta=1", "no parameter 'beta'; its parameters are: d"),
        ("bll:d", "key=value"),
        ("bll:d=1,d=2", "once"),
        ("bll:d=-1", "d must be a number from 0 to 10"),
        ("bll:d=nan", "d must be a number"),
        ("bll:d=half", "d must be a number"),
        ("lz:h=0", "above 0"),
        ("lz:kernel=round", "triangular or uniform"),
        ("tim:fallback=(mp", "not closed"),
        ("yxhd:prior=logged", "must be a built-in model"),
        ("tim:fallback=logged", "cannot be part of another"),
        ("no.such.Class", "cannot load no.such.Class"),
        ("sub/mine.py", "dotted path"),
        ("mine:Recent", "dotted path"),
        ("bll:d=0.5,0.9", "`tune` takes"),
        ("collections.Counter", "no learn_one method"),
    ],
)
def test_bad_description(spec, message):
    with pytest.raises(InputError, match=message):
        models.create(spec)
