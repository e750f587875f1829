"""MovieLens and HetRec 2011, which keep titles and tag names in files beside the main one."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatch

import numpy as np
import pyarrow.compute as pc

from tagstream.posts.errors import InputError
from tagstream.posts.fields import Fields
from tagstream.posts.fields.names import plain
from tagstream.replay.files.formats import delimited
from tagstream.replay.files.formats.splitting import Lookup, a_tag_a_row, lines_of, split
from tagstream.replay.files.lines import Text
from tagstream.replay.files.rows import Blocks, Rows, Table
from tagstream.replay.options import ReadOptions

_MOVIE = {"id": 0, "text": 1, "genres": 2}
_HETREC_HEADER = re.compile(r"\s*userID\t\w+ID\ttagID\t(\w*timestamp|date_day)", re.IGNORECASE)
_HETREC_TITLES = ("artists.dat", "movies.dat", "bookmarks.dat")


def is_movielens(header: delimited.Header) -> bool:
    return sorted(map(plain, header.names)) == ["movieid", "tag", "timestamp", "userid"]


def is_hetrec(text: Text) -> bool:
    return fnmatch(text.file.name.lower(), "*user_tagged*.dat*") or bool(
        _HETREC_HEADER.match(text.head) and text.file.beside("tags.dat")
    )


def movielens(text: Text, options: ReadOptions) -> Table:
    def movies(side: Text) -> Iterator[Rows]:
        first = side.head.partition("\n")[0]
        header = delimited.Header([*_MOVIE], max(",;\t", key=first.count), line=1)
        return map(_with_genres, delimited.parse(side, header, _MOVIE))

    table = delimited.table(text, replace(options, fields=Fields()))
    return _titled(
        "MovieLens", table.blocks, text, options, "movies.csv", movies, table.layout.names
    )


def movielens_10m(text: Text, options: ReadOptions) -> Table:
    """`user::movie::tag::seconds`. A tag may hold colons, so the time is split off from the end."""
    if text.file.name.lower().endswith("ratings.dat"):
        raise InputError("it holds ratings, not tags: read tags.dat")

    def parse(rows: Rows) -> Rows:
        split(rows, "::", {"user": 0, "resource": 1, "line": 2}, width=3)
        return split(rows, "::", {"tags": 0, "time": 1}, width=2, from_end=True)

    def movies(side: Text) -> Iterator[Rows]:
        return (_with_genres(split(rows, "::", _MOVIE)) for rows in lines_of(side))

    def blocks() -> Iterator[Rows]:
        return map(parse, lines_of(text))

    return _titled("MovieLens 10M", blocks, text, options, "movies.dat", movies)


def hetrec(text: Text, options: ReadOptions) -> Table:
    """User, resource, tag id and milliseconds. The header's names vary, so go by position."""
    header = text.head.lstrip().partition("\n")[0]
    if header.count("\t") > 3 and "day" in header:
        raise InputError("it has no timestamps: read the -timestamps.dat file beside it")
    names_file = text.file.beside("tags.dat")
    if names_file is None:
        raise InputError("tags.dat is not beside it: to take ids for tags, give --format tsv")
    names_text = Text(names_file, options.encoding, is_western=True)
    names = Lookup.of((split(r, "\t", {"id": 0, "tag": 1}, 2) for r in lines_of(names_text)), "tag")

    def blocks() -> Iterator[Rows]:
        for position, rows in enumerate(lines_of(text)):
            if position == 0 and not header[:1].isdigit():
                rows.keep(np.arange(len(rows)) > 0)
            split(rows, "\t", {"user": 0, "resource": 1, "tags": 2, "time": 3})
            rows["tags"] = names.find(rows["tags"])["tag"]
            rows.reject(rows["tags"].is_null(), "unknown tag id", "its tag id is not in tags.dat")
            yield rows

    def titles(side: Text) -> Iterator[Rows]:
        columns = [plain(name) for name in side.head.partition("\n")[0].split("\t")]
        title = columns.index("title") if "title" in columns else 1
        return (split(rows, "\t", {"id": 0, "text": title}) for rows in lines_of(side))

    side = next((name for name in _HETREC_TITLES if text.file.beside(name)), "a file of titles")
    return _titled("HetRec 2011", blocks, text, options, side, titles)


def _with_genres(movies: Rows) -> Rows:
    genres = pc.replace_substring(movies["genres"], "(no genres listed)", "")
    words = pc.binary_join_element_wise(movies["text"], pc.replace_substring(genres, "|", " "), " ")
    movies["text"] = pc.utf8_trim_whitespace(words)
    return movies


def _titled(
    description: str,
    blocks: Blocks,
    text: Text,
    options: ReadOptions,
    name: str,
    parse: Callable[[Text], Iterator[Rows]],
    names: Mapping[str, str] | None = None,
) -> Table:
    """The rows with each resource's title from the file of this name, if it is there."""
    side, fields = text.file.beside(name), a_tag_a_row(options)
    if side is None:
        return Table.fixed(
            f"{description} (without {name}, so no text)", blocks, fields, names=names
        )
    titles = Lookup.of(parse(Text(side, is_western=True)), "text")

    def with_titles() -> Iterator[Rows]:
        for rows in blocks():
            rows["text"] = titles.find(rows["resource"])["text"]
            yield rows

    return Table.fixed(
        f"{description} (text from {name})", with_titles, fields, "text", names=names
    )
