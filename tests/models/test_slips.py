"""A slip in a user's compiled model is one line that names its place."""

import importlib
import sys

import pytest

from tagstream.posts.errors import TagstreamError

SOURCE = """\
import numpy as np
from tagstream.models import Recommender
from tagstream.models.native import Ref, Vec
from tagstream.models.parts.kernel import Kernel
from tagstream.models.parts.sessions import PreviousPost
from tagstream.models.parts.tables import ByUser

class Slipping(Kernel):
    users: ByUser[PreviousPost]
    {field}

    def row_of(self, user):
        return self.users.get(user)

    def predict(self, query, ranking):
        {predict}

    def learn(self, post):
        {learn}

class Model(Recommender):
    def describe(self):
        return Slipping({described})
"""
SOUND = {"field": "numbers: Vec[int]", "predict": "pass", "learn": "pass", "described": ""}
X = {"user": "u", "resource": "r", "time": 0}
NEXT = "\n        "

SLIPS = [
    ("learn", "self.users.get(post.user).become(post)  # here", "`get` is read-only"),
    ("learn", "self.row_of(post.user).time += 1  # here", "`get` is read-only"),
    (
        "learn",
        f"row = self.users.at(0){NEXT}self.users.at(9){NEXT}row.time = 1  # here",
        "line 20 may have moved",
    ),
    ("learn", f"for n in self.numbers:  # here{NEXT}    self.numbers.append(n)", "may have moved"),
    ("learn", "self.users.rows.append(PreviousPost())  # here", "PreviousPost"),
    ("learn", "self.users.rows[0] = self.users.rows[1]  # here", "cannot be copied"),
    ("learn", "self.numbers.block = 8  # here", "cannot be assigned"),
    ("learn", "self.users.at(post.usr)  # here", "usr"),
    ("learn", "self.numbers[3] = 1  # here", "out of range"),
    ("learn", "self.users.at(-1)  # here", "out of range"),
    ("learn", "self.numbers.append(np.arange(2)[post.user + 5])  # here", "out of bounds"),
    ("predict", "ranking.offer(1_000_000, 1.0)  # here", "not the id of a tag"),
    ("predict", "ranking.offer('tag', 1.0)  # here", "cannot be compiled"),
    ("field", "counts: dict  # here", "Slipping.counts must be"),
    ("field", "counts: dict[int, int]  # here", "Slipping.counts must be"),
    ("field", "counts: Vec  # here", "Slipping.counts must be"),
    ("field", "count: int = 5  # here", "cannot have a default"),
]


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)

    def model_with(**lines):
        (tmp_path / "slip.py").write_text(SOURCE.format(**SOUND | lines))
        importlib.invalidate_caches()
        return importlib.import_module("slip").Model()

    yield model_with
    sys.modules.pop("slip", None)


@pytest.mark.parametrize(("where", "code", "cause"), SLIPS)
def test_slip_is_one_line_with_its_place(where, code, cause, write, tmp_path):
    model, file = write(**{where: code}), tmp_path / "slip.py"
    line = next(n for n, text in enumerate(file.read_text().split("\n"), 1) if "# here" in text)
    with pytest.raises(TagstreamError) as raised:
        model.predict_one(X) if where == "predict" else model.learn_one(X, ["tag"])
    message = str(raised.value)
    assert message.startswith(f"{file}, line {line}") and cause in message
    assert "\n" not in message and len(message) < len(str(file)) + 200


@pytest.mark.parametrize("described", ["number=1", "numbers=[1]", "numbers=Vec(block=8)"])
def test_description_that_does_not_fit_is_refused(described, write):
    with pytest.raises(TagstreamError, match=r"Slipping|Vec"):
        write(described=described).predict_one(X)


def test_rows_fetched_again_and_lists_of_a_missing_row_are_allowed(write):
    learn = [
        "for tag in post.tags:",
        "    row = self.users.at(post.user)",
        "    self.numbers.append(tag)",
        "    row.tags.append(tag)",
        "self.row_of(7).tags.clear()",
    ]
    predict = f"for tag in self.row_of(query.user).tags:{NEXT}    ranking.offer(tag, 1.0)"
    model = write(learn=NEXT.join(learn), predict=predict)
    model.learn_one(X, ["b", "a"])
    assert model.predict_one(X) == ["a", "b"]


def test_rows_past_the_end_are_checked(write):
    """Also where the built-in models' are not."""
    with pytest.raises(TagstreamError, match="line 19: an index is out of range"):
        write(learn="self.users.rows[10**9].time = 1").learn_one(X, ["tag"])
