"""The publishers' formats, on made-up files with each one's quirks, and on the real ones."""

import bz2
import json

import pytest

from tagstream.posts import InputError, Post
from tagstream.replay.files import read
from tagstream.replay.files.summary import summarize

T = 1_200_000_000


def test_real_datasets_give_the_expected_counts(data, expected):
    for name, counts in expected.items():
        summary = summarize(read(data / name))
        for key in ("posts", "users", "resources", "tags", "assignments"):
            assert summary[key] == counts[key], (name, key)


def test_tagrec(file):
    path = file(
        f'"3";"77";"{T}";"travel,Maps";"networks_0.68,topic_5"\r\n'
        f'"3";"77";"{T + 1}";"a "b,c;d";"";"0";"";""\r\n'
        f'"3";"78";"{T + 2}";"";""\r\n'
        f'"4";"77";"{T + 3}";"x"\r\n',
        "sample.txt",
    )
    posts = read(path)
    assert list(posts) == [
        Post("3", "77", T, ("maps", "travel")),
        Post("3", "77", T + 1, ('a "b', "c;d")),
        Post("4", "77", T + 3, ("x",)),
    ]
    assert (posts.causes, posts.caveats) == ({"no tags": 1}, ())

    posts = read(path, use_topics=True)
    assert [post.topics for post in posts] == [(("networks", 0.68), ("topic_5", 1.0)), (), ()]
    assert "leak" in posts.caveats[0]


@pytest.mark.parametrize("line", ['"3";"77"', "3;77;1;a", '"', '"3";"77";"";"a";""'])
def test_a_bad_tagrec_line(file, line):
    with pytest.raises(InputError, match="line 2"):
        read(file(f'"3";"77";"{T}";"a";""\n{line}\n'))


def test_a_quoted_table_with_a_header_is_not_tagrec(file):
    path = file(f'"item";"user";"time";"tag"\n"r";"u";"{T}";"a,b"\n')
    assert list(read(path)) == [Post("u", "r", T, ("a,b",))]


def test_movielens(file):
    file(
        'movieId,title,genres\n5,"Way, The (1999)",Drama|War\n6,B,(no genres listed)\n',
        "movies.csv",
    )
    rows = f'1,5,"slow, dark",{T}\n1,5,War,{T + 9}\n1,6,"a,b",{T + 10}\n1,7,"c,d",{T + 11}\n'
    path = file("userId,movieId,tag,timestamp\n" + rows, "tags.csv")
    assert list(read(path.parent)) == [
        Post("1", "5", T + 9, ("slow, dark", "war"), "Way, The (1999) Drama War"),
        Post("1", "6", T + 10, ("a,b",), "B"),
        Post("1", "7", T + 11, ("c,d",)),
    ]


def test_movielens_10m(file):
    file("55::Été: A Film (1999)::Drama|War\n", "movies.dat")
    tags = [":-)", '"quoted', "a::b", "end:", "\xa0"]
    path = file("".join(f"9::55::{tag}::{T}\n" for tag in tags), "tags.dat")
    posts = read(path.parent)
    text = "Été: A Film (1999) Drama War"
    assert list(posts) == [Post("9", "55", T, ('"quoted', ":-)", "a::b", "end:"), text)]
    assert posts.causes == {"no tags": 1}
    with pytest.raises(InputError, match="ratings, not tags"):
        read(file(f"9::55::4.5::{T}\n", "ratings.dat"))


@pytest.mark.parametrize(
    ("kind", "titles"),
    [
        ("artists", "id\tname\turl\n52\tBjörk\tx\n"),
        ("bookmarks", "id\tmd5\ttitle\turl\r\n52\tff\tBjörk\tx\r\n"),
    ],
)
def test_hetrec(file, kind, titles):
    rows = f"any\tnames\tat\tall\r\n2\t52\t1\t{T}000\r\n2\t52\t2\t{T}000\r\n2\t53\t1\t-5000\r\n"
    path = file(rows, f"user_tagged{kind}-timestamps.dat")
    with pytest.raises(InputError, match=r"tags.dat is not beside it"):
        read(path)
    file('tagID\ttagValue\r\n1\tCafé\r\n2\t"x\r\n'.encode("latin-1"), "tags.dat")
    file(titles, f"{kind}.dat")
    assert list(read(path.parent)) == [
        Post("2", "53", -5, ("café",)),
        Post("2", "52", T, ('"x', "café"), "Björk"),
    ]
    with pytest.raises(InputError, match=r"line 5: its tag id is not in tags.dat"):
        read(file(rows + f"2\t52\t3\t{T}000\n", path.name))


def question(owner='OwnerUserId="7"', tags="|a|b|", title="Why?", kind=1):
    return (
        f'  <row Id="1" PostTypeId="{kind}" CreationDate="2008-01-10T21:20:00.250" ParentId="9" '
        f'Body="&lt;p&gt; Title=&quot;no&quot;&#xA;" {owner} Title="{title}" Tags="{tags}" />\r\n'
    )


def dump(*rows, above=""):
    return (
        f'\ufeff<?xml version="1.0" encoding="utf-8"?>\r\n{above}<posts>\r\n{"".join(rows)}</posts>'
    )


@pytest.mark.parametrize("tags", ["|c++|b|", "&lt;c++&gt;&lt;b&gt;"])
@pytest.mark.parametrize("above", ["", "<!--\r\n  Licence\r\n-->\r\n"])
@pytest.mark.parametrize(
    ("title", "text"), [("&amp;lt; &quot;", '&lt; "'), ("&#233;&amp;#9;", "é&#9;")]
)
def test_stack_exchange(file, tags, above, title, text):
    ownerless = question(owner=""), question(owner='OwnerUserId="-1"')
    content = dump(question(tags=tags, title=title), question(kind=2), *ownerless, above=above)
    posts = read(file(content, "Posts.xml"))
    assert list(posts) == [Post("7", "1", T + 0.25, ("b", "c++"), text, body='Title="no"')]
    assert posts.causes == {"no owner": 2}


def test_xml_entities_are_never_expanded(file):
    secret = file("secret", "secret.txt")
    entities = f'<!DOCTYPE posts [<!ENTITY a "aaa"><!ENTITY b SYSTEM "{secret.as_uri()}">]>\n'
    path = file(dump(question(title="&a;"), question(title="&b;"), question(), above=entities))
    with pytest.raises(InputError, match="line 2"):
        read(path)
    assert [post.text for post in read(path, skip_bad=True)] == ["Why?"]


def test_pinboard(file):
    marks = [
        {"href": "b", "description": "B", "time": "2008-01-10T21:20:01Z", "tags": "x,y z"},
        {"href": "c", "description": "C", "time": "2008-01-10T21:20:01Z", "tags": ""},
        {"href": "a", "description": "A", "time": "2008-01-10T21:20:00Z", "tags": "x"},
    ]
    posts = read(file(json.dumps(marks), "pinboard_export"))
    assert list(posts) == [
        Post("user", "a", T, ("x",), "A"),
        Post("user", "b", T + 1, ("x,y", "z"), "B"),
    ]
    assert posts.causes == {"no tags": 1}


@pytest.mark.usefixtures("any_size")
def test_bibsonomy(file):
    long = "line\\\n" * 100
    file(
        f"1\thash\turl\tA\\\ttitle\\\non C:\\\\\t{long}\tdate\n2\thash\turl\t\\N\t\\N\td\n",
        "bookmark",
    )
    paper = ["3", *[r"\N"] * 34]
    paper[28], paper[31] = "shared", "A paper"
    file("\t".join(paper) + "\n", "bibtex")
    path = file(
        "7\tweb\t1\t1\t2008-01-10 21:20:00\n7\tImported\t1\t1\t2008-01-10 21:20:00\n"
        "8\tweb\t2\t1\t2008-01-10 21:20:01\n8\tlogic\t3\t2\t1815-12-10 00:00:00\n",
        "tas",
    )
    posts = read(path.parent)
    assert list(posts) == [
        Post("8", "shared", -4_861_728_000, ("logic",), "A paper"),
        Post("7", "hash", T, ("web",), "A title on C:\\"),
        Post("8", "hash", T + 1, ("web",)),
    ]
    assert posts.causes == {"machine-made tag": 1}


MACHINE_MADE = ["no-tag", "bibtex-import", "x-export", "imported", "sys:a", "system:unfiled"]


@pytest.mark.parametrize(
    ("row", "time"),
    [
        ("123|ab9|2008-01-10 21:20:00.789+00|{}\n", T + 0.789),
        ("2008-01-10 21:20:00\t9\t123\t{}\n", T),
    ],
    ids=["citeulike", "pints"],
)
def test_crawls_lose_their_machine_made_tags(file, row, time):
    content = "".join(map(row.format, ["a|b", "no-tags", *MACHINE_MADE]))
    posts = read(file(bz2.compress(content.encode()), "current.bz2"))
    assert [post[1:4] for post in posts] == [("123", time, ("a|b", "no-tags"))]
    assert posts.causes == {"machine-made tag": 6}


def test_other_formats_keep_such_tags(file):
    (post,) = read(file("user,tag,time\n" + "".join(f"u,{tag},{T}\n" for tag in MACHINE_MADE)))
    assert post.tags == tuple(sorted(MACHINE_MADE))
