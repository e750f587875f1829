"""Folders, archives, compression, pipes, and files that are none of these."""

import bz2
import gzip
import io
import lzma
import os
import random
import tarfile
import tempfile
import threading
import zipfile
from contextlib import suppress

import py7zr
import pyarrow as pa
import pytest

from tagstream.posts import InputError, Post
from tagstream.replay.files import read, write

TAGS = b"userId,movieId,tag,timestamp\n1,5,war,1200000000\n"
MOVIES = b"movieId,title,genres\n5,A,Drama\n"
POST = Post("1", "5", 1_200_000_000, ("war",))


def zipped(members):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(members):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return out.getvalue()


def seven_zipped(members):
    with py7zr.SevenZipFile(out := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(content, name)
    return out.getvalue()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_compression_is_known_by_content_and_must_be_whole(file, compress):
    assert list(read(file(compress(TAGS), "data"))) == [POST]
    with pytest.raises(InputError, match=r"cannot read .*data: it is damaged or cut short"):
        read(file(compress(TAGS)[:-9], "data"), skip_bad=True)


@pytest.mark.parametrize("pack", [zipped, tarred, seven_zipped])
def test_an_archive_is_read_as_it_came(file, pack):
    members = {"ml/README.txt": b"x", "ml/movies.csv": MOVIES, "ml/tags.csv": TAGS}
    content = pack(members | {"__MACOSX/ml/._tags.csv": b"x", "ml/ratings.csv": b"x"})
    assert list(read(file(content, "download"))) == [POST._replace(text="A Drama")]
    with pytest.raises(InputError, match="cannot read"):
        read(file(content[: len(content) // 2], "download"))


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_an_archive_writes_nothing(file, tmp_path, monkeypatch, pack):
    path = file(pack({"tags.csv": TAGS, "../out": b"x", f"{tmp_path}/out": b"x"}), "in/archive")
    monkeypatch.chdir(path.parent)
    monkeypatch.setattr(tempfile, "tempdir", str(path.parent))
    assert list(read(path)) == [POST]
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_one_of_several_files_must_be_named(file):
    path = file(zipped({"a.csv": TAGS, "b.csv": TAGS}), "both.zip")
    with pytest.raises(InputError, match=r"2 files that could be meant: .*both.zip/a.csv"):
        read(path)
    assert list(read(path / "b.csv")) == [POST]


@pytest.mark.usefixtures("any_size")
def test_a_name_is_only_a_name(file):
    file(b"other", "it's a1.csv")
    assert list(read(file(TAGS, "it's [a]?*.csv"))) == [POST]


def test_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[gzip.compress(TAGS)], daemon=True).start()
    assert list(read(pipe)) == [POST]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"user,tag,time\n", "it holds no posts"),
        (b"[]", "it holds no posts"),
        (b"<?xml version='1.0'?><users/>", "not the Posts.xml"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\xff\xd8", "text"),
        (zipped({"[Content_Types].xml": b""}), "save it as CSV"),
    ],
    ids=range(6),
)
def test_a_file_without_posts_says_what_it_is(file, content, cause):
    with pytest.raises(InputError, match=f"posts.csv.*{cause}"):
        read(file(content))


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*nothing: No such file"):
        read(tmp_path / "nothing")


@pytest.mark.parametrize("name", ["p.jsonl", "p.txt", "p.parquet", "p.jsonl.gz", "p.csv", "p.zip"])
def test_damage_anywhere_gives_posts_or_an_input_error(file, tmp_path, name):
    if name in ("p.csv", "p.zip"):
        table = TAGS + b'2,6,"a, ""b""",2008-01-10\n' * 3
        file(zipped({"tags.csv": table}) if name == "p.zip" else table, name)
    else:
        write(read([POST, POST._replace(text="é", topics=(("t", 0.5),))]), tmp_path / name)
    whole, rng = (tmp_path / name).read_bytes(), random.Random(name)
    for _ in range(40):
        damaged = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(damaged))
            damaged[at : at + rng.randrange(3)] = [rng.choice(b'\0\n\r",;[]{}9-\xff\xc3')]
        with suppress(InputError):
            for post in read(file(bytes(damaged), name), skip_bad=True):
                assert Post.from_record(post.to_record()) == post
