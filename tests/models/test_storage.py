import pytest

from tagstream import models
from tagstream.models.checks import one_by_one, sample_posts
from tagstream.models.registry import spec_of
from tagstream.models.storage import load, save
from tagstream.posts import InputError
from tests.support.outcomes import Favourites


@pytest.mark.parametrize("spec", [*models.builtin_models(), "tim:kappa=0.3,fallback=(bll_c:d=0.2)"])
def test_loaded_model_goes_on_as_the_saved_one_would(spec, tmp_path):
    posts, model = sample_posts(), models.create(spec)
    for post in posts[:150]:
        model.learn_one(post.to_query(), post.tags)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert spec_of(loaded) == spec_of(model)
    answers = one_by_one(loaded, posts[150:])
    assert any(answers) and answers == one_by_one(model, posts[150:])


def test_untrained_model_keeps_its_parameters(tmp_path):
    save(models.BLL(d=0.25), str(tmp_path / "model"))
    assert load(str(tmp_path / "model")).d == 0.25


def test_other_models_and_files_are_refused(tmp_path):
    with pytest.raises(InputError, match="only built-in models"):
        save(Favourites(), tmp_path / "model")
    (tmp_path / "model").write_text("a model")
    with pytest.raises(InputError, match="is not a saved model"):
        load(tmp_path / "model")
