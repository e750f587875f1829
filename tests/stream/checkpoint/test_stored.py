"""Files that version 1 of the format wrote, which every later release must open.

They were made by `store` and `store_every_model`. Never make them again: when the format or a
layout changes, teach the reader the old one, and store new files beside these.
"""

import shutil
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from tagstream import models, stream
from tagstream.models.checks import one_by_one
from tagstream.models.storage import load, save
from tagstream.posts import Post
from tests.support.kafka import Listed
from tests.support.outcomes import Favourites, StopAfter, figures

STORED = Path(__file__).parent / "stored"
POSTS = [
    Post(f"u{n * n % 7}", f"r{n % 23}", 1e9 + n // 2 * 900, (f"a{n % 5}", f"b{n * n % 11}"))
    for n in range(120)
]


def evaluated(**options):
    source = Listed(POSTS, 50, fingerprint="stored")
    line_up = ["mp_ur", "bll_c", "tim", Favourites()]
    return stream.evaluate(source, line_up, delay="1h", forget="3h", window=20, **options)


def trained():
    model = models.TIM(kappa=0.2, fallback="bll_c:d=0.3")
    for post in POSTS[:60]:
        model.learn_one(post.to_query(), post.tags)
    return model


def store(folder):
    with suppress(stream.Interrupted):
        evaluated(checkpoint=folder, observers=[StopAfter(70)])
    save(trained(), folder / "model.zip")
    for name, file in {
        "checkpoint": max(folder.glob("checkpoint-*")),
        "model": folder / "model.zip",
    }.items():
        with (
            zipfile.ZipFile(file) as old,
            zipfile.ZipFile(STORED / f"{name}-1.zip", "x", zipfile.ZIP_DEFLATED) as new,
        ):
            for member in old.namelist():
                new.writestr(member, old.read(member))


def store_every_model(folder):
    """One archive of saved models, so that a change to any model's layout is noticed."""
    with zipfile.ZipFile(STORED / "models-1.zip", "x", zipfile.ZIP_LZMA) as stored:
        for name in models.builtin_models():
            save(briefly_trained(name), folder / name)
            stored.write(folder / name, name)


def briefly_trained(name):
    model = models.create(f"{name}:factors=4" if name in ("pitf", "fm") else name)
    stream.evaluate([post._replace(text=f"On {post.tags[0]}") for post in POSTS[:20]], [model])
    return model


@pytest.mark.parametrize("name", zipfile.ZipFile(STORED / "models-1.zip").namelist())
def test_every_stored_model_opens_whole(name, tmp_path):
    with zipfile.ZipFile(STORED / "models-1.zip") as stored:
        model = load(stored.extract(name, tmp_path))
    found, wanted = (stream.evaluate(POSTS[20:], {name: m}) for m in (model, briefly_trained(name)))
    assert found[name]["f1@5"] == pytest.approx(wanted[name]["f1@5"], abs=0.02)


def test_stored_checkpoint_resumes(tmp_path):
    class Seen(stream.Observer):
        def start(self, evaluation):
            assert 70 <= evaluation.posts < 120

    shutil.copy(STORED / "checkpoint-1.zip", tmp_path)
    assert figures(evaluated(checkpoint=tmp_path, observers=[Seen()])) == figures(evaluated())


def test_stored_model_goes_on():
    assert one_by_one(load(STORED / "model-1.zip"), POSTS[60:]) == one_by_one(trained(), POSTS[60:])
