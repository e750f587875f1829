"""`blend` with a sentence encoder, and with another model as its adviser."""

import copy
import json
import random
import shutil
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from tagstream import models, stream
from tagstream.models import Blend, checks
from tagstream.models.answers import CallFailed
from tagstream.models.encoding import encoder, files, vector_cache
from tagstream.models.encoding.vector_cache import VectorCache
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.post import Post
from tagstream.posts.source import Arrivals
from tagstream.stream.serving.suggester import Suggester
from tests.models.test_blend import query, trained
from tests.support.kafka import Listed
from tests.support.outcomes import StopAfter, figures
from tests.support.worded import SUPPLIED, check_on_worded_posts, worded_posts

ENCODER = "Xenova/all-MiniLM-L6-v2"


class Logits:
    def __init__(self):
        self.counts = Counter()

    def learn_one(self, x, y):
        self.counts.update(y)

    def predict_one(self, x):
        words = dict.fromkeys(x.get("text", "").lower().split(), 1.5)
        return words | {tag: -100 / count for tag, count in self.counts.items()}

    def save(self, path):
        Path(path).write_text(json.dumps(self.counts))

    def load(self, path):
        self.counts = Counter(json.loads(Path(path).read_text()))


class Insider:
    """Reads the tag off the resource's name, which `blend` cannot."""

    def learn_one(self, x, y):
        pass

    def predict_one(self, x):
        return ["tag" + x["resource"].partition(":")[2]]


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vectors")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vector_cache, "folder", lambda: folder)
        yield
    encoder.load_encoder.cache_clear()


@pytest.fixture(params=["built-in adviser", "encoder and outside adviser"])
def make(request):
    if request.param == "built-in adviser":
        return lambda: Blend(adviser="bll_c")
    return lambda: Blend(encoder=ENCODER, adviser=Logits())


@pytest.fixture
def folder(tmp_path):
    found = files.find_files(ENCODER)
    (tmp_path / "encoder").mkdir()
    shutil.copy(found.tokenizer, tmp_path / "encoder")
    (tmp_path / "encoder" / "model.onnx").symlink_to(found.graph)
    return tmp_path / "encoder"


@pytest.mark.parametrize("check", checks.CHECKS, ids=lambda check: check.__name__)
def test_checks_hold(check, monkeypatch):
    check_on_worded_posts(check, Blend(encoder=ENCODER, adviser=Logits()), monkeypatch)


def test_encoder_finds_a_tag_that_shares_no_word_with_the_post():
    tags = ["astronomy", "cooking", "football", "music"]
    model = trained(
        (Post(f"u{t}", f"r{t}", 0.0, (t,), "A question") for t in tags), encoder=ENCODER
    )
    for title, tag in [("Telescopes for distant stars", "astronomy"), ("Baking bread", "cooking")]:
        assert next(iter(model.explain(query(text=title), top=1)[tag])) == "meaning"


def test_encoder_reaches_its_target_and_is_noted(data):
    result = stream.evaluate(data / "stackexchange-beer", {"blend": Blend(encoder=ENCODER)})
    assert result["blend"]["f1@5"] >= 0.345
    assert any(ENCODER in note and "later text" in note for note in result.caveats)


def test_explanations_cover_the_supplied_signals():
    posts = worded_posts()
    model = trained(posts, encoder=ENCODER, adviser="bll_c")
    assert {g for why in model.explain(posts[-1].to_query()).values() for g in why} >= {*SUPPLIED}


def test_neither_the_cache_nor_other_texts_change_a_vector():
    texts, loaded = ["Short", "A much longer text about other things", ""], encoder.Encoder(ENCODER)
    alone = [loaded.vectors([text], uses_cache=False)[0] for text in texts]
    assert encoder.Encoder(ENCODER).vectors(texts) == alone
    loaded._recent = None  # so that it cannot encode
    assert loaded.vectors(texts) == alone


def test_cache_is_bounded_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(vector_cache, "folder", lambda: tmp_path)
    monkeypatch.setattr(vector_cache, "MAX_BYTES", 200_000)
    (tmp_path / "vectors.db").write_bytes(b"damaged" * 1_000)
    cache, vector = VectorCache("one"), bytes(384)
    assert cache.read(["0"]) == {}
    for start in range(0, 5_000, 50):
        cache.write({str(number): vector for number in range(start, start + 50)})
    assert cache.read(["0", "4999"]) == {"4999": vector}
    assert VectorCache("another").read(["4999"]) == {}
    cache._database().execute("PRAGMA wal_checkpoint")
    assert (tmp_path / "vectors.db").stat().st_size < 300_000
    cache._database().execute("UPDATE vectors SET vector = zeroblob(388)")
    assert cache.read(["4999"]) == {}


def test_cache_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(vector_cache, "folder", lambda: tmp_path / "file" / "vectors")
    assert len(encoder.Encoder(ENCODER).vectors(["A title"])[0]) == 384


def test_saved_model_needs_the_same_encoder_wherever_it_is(folder, tmp_path):
    model, x = trained(worded_posts(30), encoder=folder), query(text="kaa lob")
    models.save(model, tmp_path / "saved")
    assert models.load(tmp_path / "saved", encoder=ENCODER).score_one(x) == model.score_one(x)
    with (folder / "tokenizer.json").open("a") as tokenizer:
        tokenizer.write("\n")
    encoder.load_encoder.cache_clear()
    with pytest.raises(InputError, match="not those that this blend was trained with"):
        models.load(tmp_path / "saved")


def test_missing_encoder_says_what_to_do(folder, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (folder / "tokenizer.json").write_text("{")
    for name, advice in {
        "someone/not-downloaded": "hf download someone/not-downloaded",
        str(folder / "nothing"): "does not exist",
        str(folder.parent): "name an ONNX export",
        str(folder): "does not work as a sentence encoder",
    }.items():
        with pytest.raises(InputError, match=advice):
            Blend(encoder=name).predict_one(query())
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"pip install 'tagstream\[encoder\]'"):
        Blend(encoder="any").predict_one(query())


@pytest.mark.parametrize("tags", [8, 10**9], ids=["used", "new"])
def test_it_learns_to_trust_a_good_adviser(tags):
    chance = random.Random(0)
    numbers = [chance.randrange(tags) for _ in range(300)]
    posts = [Post("u", f"{n}:{tag}", 60.0 * n, (f"tag{tag}",)) for n, tag in enumerate(numbers)]
    result = stream.evaluate(posts, {"advised": Blend(adviser=Insider()), "plain": Blend()})
    assert result["advised"]["mrr@10"] > 0.9 > 0.5 > result["plain"]["mrr@10"]


def test_advisers_failures_are_counted_or_end_the_run():
    class Failing(Insider):
        def predict_one(self, x):
            if x["time"] == 5:
                raise self.error
            return []

    posts, adviser = [Post("u", "r", float(n), ("tag",)) for n in range(2_000)], Failing()
    adviser.error = CallFailed("timeout")
    assert stream.evaluate(posts, {"m": Blend(adviser=copy.copy(adviser))})["m"]["errors"] == 1
    adviser.error = KeyError("slip")
    with pytest.raises(TagstreamError, match="slip"):
        stream.evaluate(posts, {"m": Blend(adviser=adviser)})


def test_scoring_fewer_posts_changes_nothing_that_is_learned(make):
    posts, every, some = worded_posts(), make(), make()
    stream.evaluate(posts, every, delay="1h")
    stream.evaluate(posts, some, delay="1h", sample=20, top=3)
    assert every.score_one(posts[1].to_query()) == some.score_one(posts[1].to_query())


def test_checkpoint_resumes(make, tmp_path):
    def evaluated(**options):
        source = Listed(worded_posts(), 50, fingerprint="worded")
        return stream.evaluate(source, {"m": make()}, delay="1h", forget="20d", **options)

    with suppress(stream.Interrupted):
        evaluated(checkpoint=tmp_path, observers=[StopAfter(120)])
    assert figures(evaluated(checkpoint=tmp_path)) == figures(evaluated())


def test_saved_and_cloned_models_go_on_and_are_served(make, tmp_path):
    posts, model = worded_posts(), make()
    stream.evaluate(Arrivals(posts[:200]), model)
    models.save(model, tmp_path / "saved")
    loaded = models.load(
        tmp_path / "saved", adviser=f"{__name__}.Logits" if model.encoder else None
    )
    wanted = checks.one_by_one(model, posts[200:])
    for other in (loaded, model.clone(include_attributes=True)):
        assert checks.one_by_one(other, posts[200:]) == wanted
    answer = Suggester(loaded).suggest(posts[200].to_query() | {"reasons": True})
    assert answer["tags"] == wanted[0]


def test_a_file_does_not_choose_code_to_run(tmp_path):
    models.save(Blend(adviser=f"{__name__}.Logits"), tmp_path / "saved")
    with pytest.raises(InputError, match="name it with --adviser"):
        models.load(tmp_path / "saved")
    with pytest.raises(InputError, match="needs save"):
        models.save(Blend(adviser=Insider()), tmp_path / "other")


def test_it_is_not_compiled_into_another_model():
    with pytest.raises(InputError, match="join the two with backoff"):
        models.create("tim:fallback=(blend:adviser=mp)").predict_one(query())
