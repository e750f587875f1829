import csv
import os
import random

import pytest

from tagstream.posts import InputError, Post
from tagstream.posts.batch import Batch
from tagstream.posts.source import Source
from tagstream.replay.files import read, write

T = 1_600_000_000
AWKWARD = ["na", "null", "007", "1.10", ":-)", "c++", 'a "b', "=1+1", "<b>x</b>"]


def random_records(seed, letters):
    rng = random.Random(seed)

    def word():
        return "x" * rng.randrange(2) + "".join(rng.choices(letters, k=rng.randint(1, 4)))

    return [
        {
            "user": word(),
            "resource": word(),
            "time": rng.choice([T, rng.uniform(0, 2e9), -rng.randrange(10**9)]),
            "tags": ["t" + word(), *rng.sample(AWKWARD, 2), word()],
            "text": rng.choice(["", word()]),
            "topics": {f"t{word()}t": rng.random() ** 20 for _ in range(rng.randrange(3))},
            "suggested": [word() for _ in range(rng.randrange(3))],
        }
        for _ in range(150)
    ]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["p.jsonl", "p.jsonl.gz", "p.ndjson.xz", "p.parquet"])
def test_a_round_trip_loses_nothing(tmp_path, seed, name):
    posts = read(random_records(seed, 'aZ0 ,;|"\\\n\r\t\0é😀\u2028'))
    assert write(posts, tmp_path / name) == 150
    again = read(tmp_path / name)
    assert list(again) == list(posts)
    assert again.fingerprint == posts.fingerprint


@pytest.mark.parametrize("seed", range(3))
def test_tagrec_loses_only_text_and_fractions(tmp_path, seed):
    letters = "aZ0 |_\\\té😀" + '";'[seed % 2]
    posts = list(read(random_records(seed, letters)))
    write(read(posts), tmp_path / "p.txt")
    held = read(post._replace(time=post.time // 1, text="") for post in posts)
    assert list(read(tmp_path / "p.txt", use_topics=True)) == list(held)


def test_tagrec_keeps_a_tag_with_a_comma_in_one_piece_and_says_so(tmp_path, notices):
    write(read([Post("u\n", 'r";"', T + 0.5, ("a,b",))]), tmp_path / "p.txt")
    assert list(read(tmp_path / "p.txt")) == [Post("u%0A", 'r%22%3B"', T, ("a%2cb",))]
    assert "in 3 names" in notices.text
    assert "1 times were rounded down" in notices.text


@pytest.mark.parametrize("name", ["p.jsonl", "p.parquet", "p.txt"])
def test_awkward_tags_stay_text_from_a_table_to_every_output(tmp_path, name):
    with (tmp_path / "in.csv").open("w", newline="") as table:
        rows = [["NA", "null", tag.upper(), T] for tag in AWKWARD]
        csv.writer(table).writerows([["user", "item", "tag", "time"], *rows])
    write(read(tmp_path / "in.csv"), tmp_path / name)
    assert list(read(tmp_path / name)) == [Post("NA", "null", T, tuple(sorted(AWKWARD)))]


def test_no_input_is_written_over(file, tmp_path):
    movies = file("movieId,title,genres\n", "movies.csv")
    tags = file(content := f"userId,movieId,tag,timestamp\n1,5,a,{T}\n", "tags.csv")
    (tmp_path / "link").symlink_to(tags)
    for target in (tags, movies, tmp_path / "link"):
        with pytest.raises(InputError, match="is the input"):
            write(read(tmp_path), target, "jsonl")
        with pytest.raises(InputError, match="is the input"):
            read(tags, save_bad=target)
    assert tags.read_text() == content


@pytest.mark.parametrize("name", ["p.jsonl.gz", "p.parquet"])
def test_an_interrupted_write_leaves_the_old_file(file, tmp_path, name):
    class Interrupted(Source):
        def batches(self):
            yield Batch.of([Post("u", "r", T, ("a",))])
            raise KeyboardInterrupt

    path = file("old", name)
    with pytest.raises(KeyboardInterrupt):
        write(Interrupted(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_where_and_how_to_write_must_be_clear(tmp_path):
    posts = read([Post("u", "r", T, ("a",))])
    with pytest.raises(InputError, match="cannot tell how to write"):
        write(posts, tmp_path / "p.csv")
    with pytest.raises(InputError, match=r"cannot write .*No such file"):
        write(posts, tmp_path / "nowhere" / "p.jsonl")
    assert write(posts, os.devnull) == 1
