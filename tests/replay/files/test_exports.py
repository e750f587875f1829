"""Made-up files in the shape of well-known exports, and datasets of several files."""

import json
import shlex
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from click.testing import CliRunner

from tagstream.cli.main import program
from tagstream.posts import InputError, Post
from tagstream.replay.files import read, write

T, ISO = 1_700_000_000, "2023-11-14T22:13:20Z"
RECORD = {"user": "u", "url": "r", "time": T, "tags": ["a", "b"]}
POST = Post("u", "r", T, ("a", "b"))
ALONE = POST._replace(user="user")


def parts(posts):
    return [(post.user, post.tags) for post in posts]


@pytest.mark.parametrize("role", ["user", "author", "owner"])
@pytest.mark.parametrize("key", ["username", "login", "screen_name", "id"])
def test_a_person_is_known_by_what_no_two_share(role, key):
    record = {role: {"name": "Same Name", key: "u"}, "url": "r", "time": T, "tags": ["a", "b"]}
    assert list(read([record])) == [POST]


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    "content",
    [
        json.dumps({"errors": [], "links": [{"url": "x"}], "items": [RECORD] * 9, "more": False}),
        json.dumps({"timestamp": T, "data": [RECORD] * 9}, indent=2),
        json.dumps({"hits": {"total": 1.5, "hits": [{"_id": 1, "_source": RECORD}] * 9}}),
        json.dumps([{"data": {"children": [{"data": RECORD}] * 3}}] * 3),
        (json.dumps({"page": 1, "results": [RECORD] * 3}) + "\n") * 3,
        f"var saved = {json.dumps([RECORD] * 9)};",
    ],
    ids=range(6),
)
def test_records_are_found_wherever_a_document_keeps_them(file, content):
    assert list(read(file(content, "export"))) == [POST] * 9


def test_the_records_can_be_named(file):
    path = file(json.dumps({"drafts": [RECORD], "done": {"posts": [RECORD] * 2}}))
    assert len(read(path, records="done.posts")) == 2
    with pytest.raises(InputError, match=r"no array of records under 'dne'"):
        read(path, records="dne")
    with pytest.raises(InputError, match="cut short"):
        read(file(json.dumps({"items": [RECORD]})[:-1]))


def test_an_outbox_of_one_long_line(file):
    tags = [{"type": "Hashtag", "name": "#A"}, {"type": "Hashtag", "name": "#b"}]
    tags += [{"type": "Mention", "name": "@v"}, {"type": "Emoji", "name": ":x:"}]
    note = {
        "id": "r",
        "content": '<p>Hi <a href="x">#<span>A</span></a> &amp; all</p>',
        "tag": tags,
    }
    boost = {"type": "Announce", "actor": "u", "published": ISO, "object": "elsewhere"}
    items = [boost | {"padding": "x" * 600_000}] * 3 + [boost | {"type": "Create", "object": note}]
    posts = read(file(json.dumps({"@context": ["x", {}], "orderedItems": items}), "outbox.json"))
    assert (list(posts), posts.causes) == ([POST._replace(text="Hi #A & all")], {"no tags": 3})


@pytest.mark.parametrize("wrap", [lambda tweet: {"tweet": tweet}, dict])
def test_a_twitter_archive(file, wrap):
    tweet = {"id_str": "r", "created_at": "Tue Nov 14 22:13:20 +0000 2023", "full_text": "A &gt; B"}
    tweets = [
        wrap(
            tweet | {"entities": {"urls": [{"url": "x"}], "hashtags": [{"text": t} for t in tags]}}
        )
        for tags in ("", "aB")
    ]
    path = file(f"window.YTD.tweets.part0 = {json.dumps(tweets, indent=1)}", "data/tweets.js")
    file("x", "data/like.js")
    assert list(read(path.parent)) == [ALONE._replace(text="A > B")]


@pytest.mark.usefixtures("any_size")
def test_bookmarks(file):
    mark = f'<DT><A HREF="r" ADD_DATE="{T}" TAGS="a,b">Q &amp; A</A>\n<DD>A note\n'
    folder = f'<DT><H3 ADD_DATE="{T}">Folder</H3>\n<DD>Its own note\n<DL><p>\n'
    untagged = f'<DT><A HREF="s" ADD_DATE="{T}">None</A>\n</DL><p>\n'
    posts = read(file(f"<!DOCTYPE NETSCAPE-Bookmark-file-1>\n{(mark + folder) * 9}{untagged}"))
    assert list(posts) == [ALONE._replace(text="Q & A", body="A note")] * 9
    assert posts.causes == {"no tags": 1}


def test_zotero(file):
    header = "Key,Author,Url,Date,Date Added,Abstract Note,Manual Tags,Automatic Tags\n"
    path = file(header + f'r,"Doe, J.",,1999,{ISO},About it,"a, or not; b",c\n')
    assert list(read(path)) == [ALONE._replace(tags=("a, or not", "b"), body="About it")]


@pytest.mark.parametrize(
    "names", ["Labels,Labels,Labels", "Labels,Labels.1,Labels.2", "tag1,tag2,tag3"]
)
def test_a_column_for_each_tag(file, names):
    header = f"Summary,Issue key,Assignee,Reporter,Created,{names},Description\n"
    path = file(header + "Fix,r,v,u,14/Nov/23 10:13:20 PM,b,,a,Soon\nNone,s,v,u,14/Nov/23,,,,\n")
    assert list(read(path)) == [POST._replace(text="Fix", body="Soon")]


def test_a_repeated_column_is_named_by_its_number(file):
    path = file(f"Id,Tags,CreationDate,Body,Id\nr,<a><b>,{ISO},<p>One</p><p>Two &lt;</p>,u\n")
    assert list(read(path, user_field="Id#2", resource_field="Id#1")) == [
        POST._replace(body="One\nTwo <")
    ]
    with pytest.raises(InputError, match="--user-field 'Id#1' or --user-field 'Id#2'"):
        read(path, user_field="Id")


def test_a_placeholder_is_no_tag_and_a_tag_string_is_split(file):
    posts = read(file(f"uploader,time,tag_string\nu,{T},a b\nv,{T},[none]\n"))
    assert (parts(posts), posts.causes) == (parts([POST]), {"no tags": 1})


def test_columns_between_spaces(file):
    path = file(f'u a r {T}\n  u   "b" r {T} \n', "site.txt")
    assert list(read(path, columns="user,tag,resource,time")) == [POST]


def test_a_post_without_a_link_is_its_own_resource(file):
    path = file(f"user,url,tag,time\nu,,a,{T}\nu,,b,{T}\nu,,c,{T + 1}\nu,r,d,{T + 2}\n")
    posts = list(read(path))
    assert [post.tags for post in posts] == [("a", "b"), ("c",), ("d",)]
    assert len({post.resource for post in posts}) == 3


def test_a_file_a_day(file, tmp_path):
    file(f"user,item,tag,time\nu,r,a,{T - 1}\n", "days/2023-11-13.csv")
    file("", "days/2023-11-15.csv")
    second = file(f"time;tag;item;user\n{T};b;r;u\n", "days/2023-11-14.csv")
    for path in (tmp_path / "days", tmp_path / "days" / "*.csv", tmp_path / "**" / "2023*"):
        assert list(read(path)) == [POST]
        with pytest.raises(InputError, match="is the input"):
            write(read(path), second, "jsonl")
    second.write_text("user,item,tag,time\nu,r,b,soon\n")
    with pytest.raises(InputError, match=r"days/2023-11-14.csv, line 2"):
        read(tmp_path / "days")
    second.write_text(f"user,tag,time\nu,b,{T}\n")
    with pytest.raises(InputError, match=r"14.csv: its fields are not those of .*13.csv"):
        read(tmp_path / "days")


def test_pages_of_an_api_of_which_some_are_empty(file, tmp_path):
    for number, count in enumerate([0, 2, 1, 0]):
        file(json.dumps({"items": [RECORD] * count, "more": True}), f"page{number}.json")
    assert list(read(tmp_path)) == [POST] * 3


def test_sparks_output_with_a_column_in_the_folders_names(tmp_path):
    table = pa.Table.from_pylist([RECORD, RECORD | {"user": "v w"}])
    pq.write_to_dataset(table, tmp_path, ["user"])
    pq.write_table(table[:0], tmp_path / "part-0.parquet")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".part-0.crc").write_bytes(b"\0")
    assert list(read(tmp_path)) == [POST, POST._replace(user="v w")]


def test_a_workbook(tmp_path):
    def save(*names):
        with xlsxwriter.Workbook(
            tmp_path / "p.xlsx", {"default_date_format": "d/m/yy h:mm"}
        ) as book:
            book.add_worksheet("Notes").write("A1", "Read me")
            for name in names:
                sheet = book.add_worksheet(name)
                sheet.write_row("B3", ["User", "Item", "Tags", "Created"])
                when = datetime.fromtimestamp(T, UTC).replace(tzinfo=None)
                sheet.write_row("B4", [7, "007", "a, b", when])
        return tmp_path / "p.xlsx"

    post = POST._replace(user="7", resource="007")
    assert list(read(save("Posts"))) == list(read(save("One", "Two"), sheet="Two")) == [post]
    with pytest.raises(InputError, match="name one with --sheet"):
        read(tmp_path / "p.xlsx")


@pytest.mark.parametrize(
    ("content", "users"),
    [
        (f"n,Sent by,Seen on,Kinds\n1,u,{ISO},a|b\n2,v,{ISO},c|d\n", 2),
        (json.dumps({"page": [{"at": T * 1000, "about": {"kinds": ["a"]}}]}), 1),
    ],
    ids=["csv", "json"],
)
def test_one_error_lists_all_that_is_missing_and_a_command_that_works(file, content, users):
    with pytest.raises(InputError, match="no user field and no time field and no tags") as caught:
        read(file(content, "my export"), text_field="titel")
    assert "--user-field none" in str(caught.value)
    command = shlex.split(str(caught.value).partition("tagstream ")[2])
    result = CliRunner().invoke(program, [*command, "--json"])
    assert json.loads(result.stdout)["users"] == users


RUSSIAN = (
    f"user,tag,time,title\nиван,новости,{T},Привет мир\nпётр,погода,{T + 1},Сегодня идёт дождь\n"  # noqa: RUF001
)


@pytest.mark.parametrize("ascii_rows", [0, 500])
@pytest.mark.parametrize("repeats", [1, 100])
def test_a_code_page_is_recognised(file, ascii_rows, repeats):
    header, rows = RUSSIAN.split("\n", 1)
    content = f"{header}\n" + f"u,a,{T},Plain words\n" * ascii_rows + rows * repeats
    assert list(read(file(content.encode("cp1251")))) == list(read(file(content)))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("Привет", "cp1251"), ("Gęślą jaźń, żółć", "cp1250"), ("今日はいい天気です", "cp932")],
)
def test_an_unclear_code_page_is_not_guessed(file, text, encoding):
    path = file(f"user\ttag\ttime\ttitle\nu\ta\t{T}\t{text}\n".encode(encoding))
    with pytest.raises(InputError, match="unclear: give --encoding"):
        read(path)
    assert [post.text for post in read(path, encoding=encoding)] == [text]


@pytest.mark.parametrize("text", ["Não é ação", "Größe", "It’s “fine”", "£5 ©"])
def test_western_text(file, text):
    (post,) = read(file(f"user,tag,time,title\nu,a,{T},{text}\n".encode("cp1252")))
    assert post.text == text


@pytest.mark.parametrize("content", [RUSSIAN, f"user,tag,time,title\nJosé,a,{T},\n"])
def test_a_stray_byte_does_not_garble_the_rest(file, content):
    path = file(content.encode() + b"u,caf\xe9,%d,\n" % T)
    with pytest.raises(InputError, match=r"line \d: it is not utf-8 text: check --encoding"):
        read(path)
    assert list(read(path, skip_bad=True)) == list(read(file(content)))
