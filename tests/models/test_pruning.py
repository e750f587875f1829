import numpy as np
import pytest

from tagstream import models
from tagstream.models.checks import one_by_one, sample_posts
from tagstream.models.native import State, Struct, Vec, entry
from tagstream.models.parts.ids import ResourceId, UserId
from tagstream.models.parts.tables import ByUser, Keyed, Map
from tagstream.models.pruning import Pruning


class Friend(Keyed):
    key: UserId
    gifts: Vec[int]


class Person(Struct):
    friends: Map[Friend]
    latest: ResourceId


class Town(Struct):
    people: ByUser[Person]
    visits: Vec[ResourceId]


@entry
def befriend(town, user, friend):
    town.people.at(user).friends.at(friend).gifts.append(100 * user + friend)
    town.people.at(user).latest = user
    town.visits.append(friend)


@entry
def gift(town, user, friend):
    return town.people.get(user).friends.get(friend).gifts.get(0)


def test_rows_go_ids_close_up_and_maps_find_what_is_left():
    town, users = State(Town()), np.arange(30) % 3 > 0
    for user in range(30):
        for friend in range(user):
            befriend(town, user, friend)
    Pruning({"user": users, "resource": np.arange(30) >= 27}).apply(town)
    old = np.flatnonzero(users).tolist()
    for user, was in enumerate(old):
        wanted = [100 * was + friend if friend < was else 0 for friend in old]
        assert [gift(town, user, friend) for friend in range(20)] == wanted
    assert town["people.rows"]["latest"].tolist() == [-1] * 18 + [1, 2]
    assert town["visits"].tolist() == [0, 0, 1]


def taught(name, posts, unlearned=()):
    """A model whose vocabulary also holds, between the others, names that it never learned."""
    model, other = models.create(name), models.MP()
    other.vocabulary = model.vocabulary
    for number, post in enumerate(posts):
        if number in unlearned:
            other.learn_one({"user": f"?{number}", "resource": f"?{number}", "time": 0}, ["?"])
        model.learn_one(post.to_query(), post.tags)
    return model


def prune(model, stays):
    kept = {}
    for what in ("user", "resource"):
        text, ends = (model.vocabulary.state[f"{what}s.{part}"] for part in ("text", "ends"))
        kept[what] = np.array([stays(bytes(name).decode()) for name in np.split(text, ends[:-1])])
    Pruning(kept).apply_to_names(model.vocabulary.state)
    Pruning(kept).apply(model.state)


@pytest.mark.parametrize("name", models.builtin_models())
def test_renumbering_alone_changes_no_answer(name):
    """This fails for a model that holds an id without saying so."""
    posts = sample_posts()
    model = taught(name, posts[:150], range(0, 150, 2))
    before = one_by_one(model, posts[150:])
    prune(model, lambda text: not text.startswith("?"))
    assert one_by_one(model, posts[150:]) == before


@pytest.mark.parametrize("name", models.builtin_models())
def test_model_goes_on_without_those_removed_and_takes_them_for_strangers(name):
    posts = sample_posts()
    model, gone = taught(name, posts[:150]), posts[149]
    names = {text for post in posts[146:150] for text in (post.user, post.resource)}
    prune(model, lambda text: text not in names)
    assert len(model.vocabulary.state["users.ends"]) == len({p.user for p in posts[:150]} - names)
    assert any(one_by_one(model, posts[150:]))
    if model.scope == "user":
        assert model.predict_one(gone.to_query()) == []
    prune(model, lambda text: False)
    assert any(one_by_one(model, posts[150:]))
