"""People's own CSV and TSV exports."""

import csv
import io
import json
import random
import sys

import pyarrow as pa
import pytest

from tagstream.posts import InputError, Post
from tagstream.posts.fields.list_columns import normalize
from tagstream.posts.post import MAX_LINE_BYTES, normalize_tag
from tagstream.replay.files import read

T = 1_600_000_000
CLEAN = f"user,item,tags,time,title\nJosé,r1,b|Café,{T},One\n007,r2,c,{T + 60},Two\n"
POSTS = [
    Post("José", "r1", T, ("b", "café"), "One"),
    Post("007", "r2", T + 60, ("c",), "Two"),
]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("|", ";"),
        CLEAN.replace("|", " "),
        CLEAN.replace("b|Café", '"b, Café"'),
        CLEAN.replace("b|Café", "\"['b', 'Café']\"").replace(",c,", ",['c'],"),
        CLEAN.replace("b|Café", '"[""b"",""Café""]"').replace(",c,", ',"[""c""]",'),
        CLEAN.replace("b|Café", '"{b,Café}"').replace(",c,", ",{c},"),
        CLEAN.replace("b|Café", "<b><Café>").replace(",c,", ",<c>,"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,,,\n \n"),
        CLEAN.replace("user,item,tags,time,title", "Author,URL,TAGS,Created At,Title"),
        "Our export\n\n" + CLEAN,
        "Our export,,,,\n,,,,\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        *(CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")),
    ],
)
def test_a_table_saved_another_way_gives_the_same_posts(file, content):
    assert list(read(file(content))) == POSTS


def test_what_was_understood_is_stated_in_one_line(file, notices):
    read(file(CLEAN.encode("cp1252")))
    (line,) = notices.messages
    for fact in ("CSV", "cp1252", "resource='item'", "split at '|'", "seconds"):
        assert fact in line


def test_options_name_what_is_not_common(file):
    path = file("люди:ящик:ярлык:день\nя:r:ж+я:31/12/2020\n".encode("cp1251"))
    names = {"user_field": "ЛЮДИ", "resource_field": "ящик", "tags_field": "ярлык"}
    options = {"encoding": "cp1251", "delimiter": ":", "tag_separator": "+", **names}
    posts = read(path, **options, time_field="день", time_format="%d/%m/%Y")
    assert list(posts) == [Post("я", "r", 1_609_372_800, ("ж", "я"))]
    with pytest.raises(InputError, match=r"no time field .* --time-field"):
        read(path, **options)


def test_a_table_without_a_header_needs_names(file):
    path = file(f"u;a;{T}\n")
    with pytest.raises(InputError, match="--columns"):
        read(path)
    assert [post.tags for post in read(path, columns=("user", "tag", "time"))] == [("a",)]


def test_without_a_resource_each_post_is_its_own(file):
    rows = [f"u,a,{T}", f"u,b,{T}", f"u,c,{T + 1}", f"v,a,{T}"]
    posts = list(read(file("\n".join(["user,tag,time", *rows]))))
    assert [(post.user, post.tags) for post in posts] == [
        ("u", ("a", "b")),
        ("v", ("a",)),
        ("u", ("c",)),
    ]
    assert len({post.resource for post in posts}) == 3
    assert list(read(file("\n".join(["user,tag,time", *rows[::-1]])))) == posts


@pytest.mark.parametrize(
    ("name", "cells"),
    [("tags", ["a|b", "c,d"]), ("tag", ["a|b", "c|d", "e|f"]), ("tags", ["a b"] * 20 + ["c,d"])],
)
def test_an_unclear_tag_separator_is_not_guessed(file, name, cells):
    rows = "".join(f'u,r{n},"{cell}",{T}\n' for n, cell in enumerate(cells))
    path = file(f"user,item,{name},time\n{rows}")
    with pytest.raises(InputError, match="--tag-separator"):
        read(path)
    assert read(path, tag_separator="|").total == len(cells)


def test_a_tag_a_row_is_never_split(file):
    path = file(f'user,item,tag,time\nu,r,"slow, dark",{T}\nu,r,new york,{T}\n')
    assert [post.tags for post in read(path)] == [("new york", "slow, dark")]
    path = file(f"user,item,tag,time\nu,r,[wip],{T}\nu,r,<b>,{T}\n")
    assert [post.tags for post in read(path)] == [("<b>", "[wip]")]


def test_a_repeated_column_is_refused(file):
    with pytest.raises(InputError, match="more than one field is called 'tag'"):
        read(file(f"user,tag,Tag,time\nu,a,b,{T}\n"))


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"u,r,a", "4 fields are expected, but it has 3"),
        (b"u,r,a,b,1600000000", "4 fields are expected, but it has 5"),
        (b'u,r,"a,1600000000', "stray quote"),
        (b'u,r,"a" b,1600000000', "stray quote"),
        (b",r,a,1600000000", "the user is empty"),
        (b"u,,a,1600000000", "the resource is empty"),
        (b"u,r,a,", "the time is empty"),
        (b"u,r,a,soon", "'soon' is not a time"),
        (b"u,r,a,nan", "'nan' is not a time"),
        (b"u,r,a,1.6E+09", "rounded by a spreadsheet"),
        (b"u,r,\xff,1600000000", "not utf-8 text"),
        (b"u,r," + b"x" * 1001 + b",1600000000", "limit of 1,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_row_stops_the_run_or_is_counted_and_saved(file, tmp_path, row, cause):
    good = b"".join(b"u,r%d,a,1600000000\n" % n for n in range(30))
    above = b'user,item,tag,time\n\n"two\nlines",r,a,1600000000\n' + good
    path = file(above + row + b"\n" + good.replace(b"u,", b"v,"))
    with pytest.raises(InputError, match=f"posts.csv, line 35: .*{cause}"):
        read(path, encoding="utf-8")

    posts = read(path, encoding="utf-8", save_bad=tmp_path / "bad.jsonl")
    assert (posts.total, posts.rejected) == (61, 1)
    saved = json.loads((tmp_path / "bad.jsonl").read_text())
    assert (saved["line"], saved["source"]) == (35, row.decode(errors="backslashreplace"))


def test_two_stray_quotes_do_not_swallow_the_rows_between_them(file):
    content = f'user,item,tag,time\nu,1,"a,{T}\nu,2,b,{T}\nu,3,c",{T}\n'
    with pytest.raises(InputError, match=r"line 2: .*stray quote"):
        read(file(content))
    tabs = read(file(content.replace(",", "\t")))
    assert [post.tags for post in tabs] == [('"a',), ("b",), ('c"',)]


def test_quotes_that_never_close_are_followed_only_once(file):
    posts = read(file(CLEAN + 'a","b\n' * 20_000), skip_bad=True)
    assert (list(posts), posts.rejected) == (POSTS, 20_000)


def test_a_date_and_a_time_of_day_in_two_columns(file):
    (post,) = read(file("user,tag,Date,Time\nu,a,13/09/2020,12:26:40\n"))
    assert post.time == T


def test_rows_without_tags_are_counted_but_stop_nothing(file):
    posts = read(file(CLEAN + f"u,r, | ,{T},Three\n"))
    assert (list(posts), posts.causes) == (POSTS, {"no tags": 1})


def test_limits(file):
    with pytest.raises(InputError, match=r"line 4: .*limit of 1,000,000 bytes"):
        read(path := file(CLEAN + "x" * 5 * MAX_LINE_BYTES + f"\nu,r,a,{T},\n"))
    assert read(path, skip_bad=True).total == 3
    tags = [f"t{n}" for n in range(1001)]
    with pytest.raises(InputError, match="line 4: the post has 1,001 tags"):
        read(file(CLEAN + f"u,r,{'|'.join(tags)},{T},\n"))
    assert read(file(CLEAN + f"u,r,{'|'.join(tags[1:] * 2)},{T},\n")).total == 3
    with pytest.raises(InputError, match=r"user 'u' .* has 1,001 tags"):
        read(file("user,item,tag,time\n" + "".join(f"u,r,{tag},{T}\n" for tag in tags)))


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("seed", range(4))
def test_whatever_the_csv_module_writes_is_read_back(file, seed):
    rng = random.Random(seed)

    def text():
        return "x" + "".join(rng.choices('ab ,;"\n\ré', k=rng.randrange(6))) + "x"

    posts = [Post(text(), f"r{n}", T + n, (text(),), text()) for n in range(80)]
    out = io.StringIO()
    quoting = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    writer = csv.writer(out, delimiter=rng.choice(",;\t"), quoting=quoting)
    writer.writerow(["user", "resource", "time", "tag", "text"])
    writer.writerows([*post[:3], *post.tags, post.text] for post in posts)
    assert list(read(file(out.getvalue()), tag_separator="none")) == posts


def test_columns_of_tags_are_normalised_exactly_like_single_tags():
    spaces = [c for c in map(chr, range(0x3001)) if c.isspace()]
    tags = ["İSTANBUL", "ΟΔΟΣ", "e\u0301", "ẞ", "\u212a", "", "A\0"]
    tags += [f"{space}A{space}" for space in spaces]
    tags += [chr(c) for c in range(0, sys.maxunicode, 7) if not 0xD800 <= c < 0xE000]
    tags += map(chr, range(128))
    assert normalize(pa.array(tags)).to_pylist() == [normalize_tag(tag) for tag in tags]


@pytest.mark.parametrize(("early", "late"), [("new york", "new york,b"), ("a,b", "a|b")])
def test_later_rows_that_split_their_tags_otherwise_are_refused(file, early, late):
    rows = [f'u{n},r{n},"{early if n < 50_000 else late}",{T}\n' for n in range(100_000)]
    with pytest.raises(InputError, match="--tag-separator"):
        read(file("user,item,tags,time\n" + "".join(rows)))


def test_windows_text_whose_first_accent_comes_late(file):
    rows = [f"u,r{n},a|b,{T}\n" for n in range(100_000)] + [f"u,r,café|b,{T + 1}\n"]
    *_, last = read(file(("user,item,tags,time\n" + "".join(rows)).encode("cp1252")))
    assert last.tags == ("b", "café")
