"""Merging, ordering and filters, against their definitions written plainly."""

import math
import random
from collections import Counter, defaultdict

import pytest

from tagstream.posts import InputError, Post
from tagstream.replay.files import ReadOptions, read, write
from tagstream.replay.files.summary import summarize

T = 1_600_000_000


def table(rows):
    return "user,item,time,tag,title\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def plainly_merged(rows, gap):
    runs = defaultdict(list)
    for user, resource, time, tag, text in sorted(rows):
        own = runs[user, resource]
        if not own or time - own[-1][-1][0] > gap:
            own.append([])
        own[-1].append((time, text, tag))
    return in_order(
        Post(
            *key,
            run[-1][0],
            tuple(sorted({tag for *_, tag in run})),
            max(((time, text) for time, text, _ in run if text), default=(0, ""))[1],
        )
        for key, own in runs.items()
        for run in own
    )


def in_order(posts):
    return sorted(posts, key=lambda post: (post.time, post))


def random_posts(seed, count=200):
    rng = random.Random(seed)
    return [
        Post(
            rng.choice(["a", "B", "é", "\uffff", "😀", "10", "9"]),
            f"r{int(rng.paretovariate(0.6))}",
            T + rng.randrange(12) / 2,
            tuple(sorted({f"t{int(rng.paretovariate(0.6))}" for _ in range(rng.randint(1, 3))})),
            rng.choice(["", "x", "y"]),
            rng.choice([(), (("k", 0.5),), (("k", 1.0),)]),
        )
        for _ in range(count)
    ]


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("gap", [None, 0, "30m", "all"])
def test_rows_join_into_posts_whatever_their_order(file, gap):
    rng = random.Random(str(gap))
    rows = [
        (*rng.choices("abc", k=2), T + 900 * rng.randrange(150), *rng.choices(["x", "y", "z"], k=2))
        for _ in range(300)
    ]
    rows = [(*row[:4], rng.choice(["", row[4]])) for row in rows]
    seconds = {None: 3600, 0: 0, "30m": 1800, "all": math.inf}[gap]
    for arranged in (rows, sorted(rows, key=lambda row: row[2])):
        assert list(read(file(table(arranged)), merge_within=gap)) == plainly_merged(rows, seconds)


def test_a_gap_of_exactly_an_hour_joins(file):
    start = 2**30 - 1000.003  # floats get coarser within the hour
    times = [start, f"{start + 3600:.3f}", f"{start + 7200.001:.3f}"]
    posts = read(
        file(table(("u", "r", time, tag, "") for time, tag in zip(times, "abc", strict=True)))
    )
    assert [post.tags for post in posts] == [("a", "b"), ("c",)]


def test_rows_that_are_whole_posts_join_only_for_all(file):
    path = file(f"user,item,tags,time,title\nu,r,a|b,{T},One\nu,r,c,{T + 1},\nu,s,c,{T},\n")
    assert read(path).total == 3
    joined = [Post("u", "s", T, ("c",)), Post("u", "r", T + 1, ("a", "b", "c"), "One")]
    assert list(read(path, merge_within="all")) == joined
    with pytest.raises(InputError, match="--merge-within can only be `all`"):
        read(path, merge_within="1h")


@pytest.mark.usefixtures("any_size")
def test_converted_rows_give_the_same_post_for_each_user_and_resource(file, tmp_path):
    rng = random.Random(3)
    rows = [
        (*rng.choices("abcde", k=2), T + 4000 * n, f"t{rng.randrange(30)}", "") for n in range(200)
    ]
    posts = read(file(table(rows)))
    write(posts, tmp_path / "posts.parquet")
    for source in (tmp_path / "posts.parquet", posts, list(posts)):
        assert list(read(source, merge_within="all")) == plainly_merged(rows, math.inf)


def test_without_a_resource_rows_of_one_day_join_by_their_text(file):
    rows = ["u,2020-01-01,One,a", "u,2020-01-01,Two,c", "u,2020-01-01,One,b", "u,2020-01-01,3,d"]
    posts = read(file("\n".join(["user,date,title,tag", *rows])))
    assert [(p.text, p.tags) for p in posts] == [
        ("One", ("a", "b")),
        ("Two", ("c",)),
        ("3", ("d",)),
    ]


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("seed", range(3))
def test_stream_order_is_total(seed):
    posts = random_posts(seed)
    dataset = read(posts)
    assert list(dataset) == list(dataset) == in_order(posts)
    assert (dataset.total, dataset.first_time, dataset.last_time) == (200, T, T + 5.5)


@pytest.mark.usefixtures("any_size")
def test_the_fingerprint_depends_on_the_posts_alone(file):
    rows = [("u", f"r{n}", T + n, "a", "") for n in range(50)]
    posts = plainly_merged(rows, 0)
    assert read(file(table(rows))).fingerprint == read(posts[::-1]).fingerprint
    changes = [{}, {"user": "v"}, {"time": T + 0.5}, {"tags": ("a", "b")}, {"text": "x"}]
    changes += [{"topics": (("k", 1.0),)}, {"topics": (("k", 0.5),)}]
    prints = {read([posts[0]._replace(**change), *posts[1:]]).fingerprint for change in changes}
    assert len(prints) == len(changes)


def test_a_time_range_includes_its_start_and_not_its_end():
    posts = random_posts(1)
    kept = read(posts, since=T + 1, until="2020-09-13T12:26:43Z")
    assert list(kept) == in_order(post for post in posts if T + 1 <= post.time < T + 3)
    assert read(posts, since="2020", until="2020-10").total == len(posts)
    with pytest.raises(InputError, match="the filters leave no post"):
        read(posts, since="2021")


def test_a_sample_keeps_whole_users_and_follows_the_seed():
    posts = [Post(f"u{n % 50}", "r", T + n, ("a",)) for n in range(200)]

    def users(posts, size, seed):
        return Counter(post.user for post in read(posts, sample_users=size, seed=seed))

    assert users(posts, 0.2, 1) == users(posts[::-1], 10, 1) != users(posts, 10, 2)
    assert list(users(posts, 10, 1).values()) == [4] * 10
    assert users(posts, 10, 1) < users(posts, 20, 1)


def test_dropped_tags_leave_no_trace(file):
    rows = [("u", "r", T, "a", ""), ("u", "r", T + 9, "TODO", ""), ("v", "r", T, "todo", "")]
    posts = [Post("u", "r", T, ("a", "todo")), Post("v", "r", T, ("todo",))]
    for source in (file(table(rows)), posts):
        kept = read(source, drop_tags=["ToDo"])
        assert (list(kept), kept.rejected) == ([Post("u", "r", T, ("a",))], 0)


@pytest.mark.parametrize("least", [2, 3, 6])
def test_the_core_is_pruned_until_nothing_changes(least):
    posts, before = random_posts(least), None
    dataset = read(posts, core=least)
    while posts != before:
        before = posts
        users, resources = Counter(p.user for p in posts), Counter(p.resource for p in posts)
        tags = Counter(tag for post in posts for tag in post.tags)
        posts = [p._replace(tags=tuple(t for t in p.tags if tags[t] >= least)) for p in posts]
        posts = [p for p in posts if p.tags and min(users[p.user], resources[p.resource]) >= least]
    assert list(dataset) == in_order(posts)
    assert 0 < len(posts) < 200
    assert f"{least}-core" in dataset.caveats[0]


@pytest.mark.parametrize(
    "options",
    [
        {"sample_users": 1.5},
        {"since": "2021", "until": "2020"},
        {"merge_within": "soon"},
        {"core": 0},
    ],
)
def test_senseless_options_are_refused(options):
    with pytest.raises(InputError):
        ReadOptions(**options)


def test_the_summary_of_a_worked_example():
    day = 86_400
    posts = [
        Post("a", "r", 20_000 * day, ("x",)),
        Post("a", "s", 20_000 * day, ("x", "y")),
        Post("b", "r", 20_040 * day, ("x", "z")),
        Post("a", "r", 20_041 * day, ("z",)),
    ]
    summary = summarize(read(posts))
    assert (
        summary
        | {
            "posts": 4,
            "users": 2,
            "resources": 2,
            "tags": 3,
            "assignments": 6,
            "resolution": "day",
            "tied_share": 0.5,
            "largest_tie": 2,
            "new": {"users": 3 / 4, "resources": 2 / 4, "tags": 4 / 6},
            "new_in_last_30_days": {"users": 1 / 2, "resources": 0, "tags": 1 / 3},
            "heaviest_users": [{"user": "a", "posts": 3}, {"user": "b", "posts": 1}],
        }
        == summary
    )
