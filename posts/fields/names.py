"""Finding the parts of a post among a table's columns or a record's keys, by their names."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache

from tagstream.posts.errors import InputError

NONE = "none"
"""In place of a field's name: the data has no such field."""

REQUIRED = ("user", "time", "tags")
EXTRA = "extra:"


def _person(role: str) -> str:
    """Names for someone in a role. Two people may share a name, so that comes last."""
    keys = ("", "id", "userid", "accountid", "username", "login", "screenname", "handle", "name")
    return " ".join(role + key for key in keys)


# Most telling first. Case, spaces and punctuation are ignored, so `userid` is also `user.id`.
_COMMON = {
    "user": f"""user userid uid {_person("user")} {_person("author")} {_person("owner")} tagger
        creator createdby member memberid account accountid {_person("creator")}
        {_person("uploader")} {_person("reporter")} {_person("submitter")} screenname postedby""",
    "resource": """resource resourceid resourceurl item itemid itemurl url uri href link movieid
        movie artistid artist bookmarkid articleid article documentid document docid doc photoid
        productid bookid trackid videoid contentid objectid questionid postid""",
    "time": """time timestamp createdat created creationdate createdutc createdon datetime ts
        eventtime taggedat postedat publishedat unixtime unixtimestamp timestampms timems epoch
        date dateadded timeadded addedat adddate datecreated createddate createdtime creationtime
        published publishtime publishdate pubdate uploadedat uploaddate datetimeindex""",
    "tags": """tags tag tagname tagnames tagvalue taglist labels label keywords keyword hashtags
        hashtag tagid tagstring entitieshashtags labelsnodes tagsnodes""",
    "text": "text title headline subject description",
    "body": """body bodytext bodymarkdown selftext description content abstract bodyhtml
        contenthtml fulltext""",
    "topics": "topics",
    "suggested": "suggested suggestedtags suggestions",
    "extra_fields": "extrafields",
    "id": "",
    "changed": "",
}
COMMON_NAMES = {field: [*dict.fromkeys(names.split())] for field, names in _COMMON.items()}

_REPEAT = re.compile(r"#\d+$")
_NUMBERED = re.compile(r"(?:[#._ ]|_duplicated_)?\d\d?$")  # as we, pandas and Polars do it


@lru_cache(maxsize=1 << 12)
def plain(name: str) -> str:
    """A name without case, spaces, punctuation or the number of its repeat."""
    return re.sub(r"[\W_]", "", _REPEAT.sub("", name).casefold())


def flag_of(field: str) -> str:
    return f"--{field.partition(':')[0]}-field"


def holds_one_tag(name: str) -> bool:
    """Whether a field's name, such as `tag` and unlike `tags`, promises a single tag."""
    return not plain(name).endswith(("s", "list", "string"))


def is_link(name: str) -> bool:
    """Whether a resource of this name may well be absent, so that the post is its own."""
    return plain(name).endswith(("url", "uri", "href", "link"))


def with_repeats_numbered(names: Sequence[str]) -> list[str]:
    """Columns that share a name become `Id#1` and `Id#2`."""
    if len(set(names)) == len(names):
        return list(names)
    counts, seen, distinct = Counter(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        distinct.append(f"{name}#{seen[name]}" if name and counts[name] > 1 else name)
    return distinct


def locate(names: Sequence[str], chosen: Mapping[str, str | None]) -> dict[str, int]:
    """Each field's position in `names`: that of its `chosen` name, or else of a common one.

    Further columns of tags are the fields `tags#2`, `tags#3` and so on.
    """
    simple = [plain(name) for name in names]
    found: dict[str, int] = {}

    def take(field: str, name: str) -> None:
        same = [position for position, other in enumerate(simple) if other == name]
        if field == "tags" and len(columns := _tag_columns(name, names)) > 1:
            found.update({f"tags#{n}" if n > 1 else "tags": at for n, at in enumerate(columns, 1)})
        elif len(same) > 1 and field != "body":
            choices = " or ".join(f"{flag_of(field)} {names[at]!r}" for at in same[:3])
            called = _REPEAT.sub("", names[same[0]])
            raise InputError(f"more than one field is called {called!r}: give {choices}")
        elif same:
            found[field] = same[0]

    def is_free(position: int) -> bool:
        """An id or an extra field may be another part of the post as well."""
        return all(f.startswith((EXTRA, "id")) for f, at in found.items() if at == position)

    for field, name in chosen.items():
        if not name or name == NONE:
            continue
        is_repeated = field == "tags" and len(_tag_columns(plain(name), names)) > 1
        if name in names and (_REPEAT.search(name) or not is_repeated):
            found[field] = names.index(name)
        elif plain(name) and not _REPEAT.search(name):
            take(field, plain(name))
    for field, common in COMMON_NAMES.items():
        for name in common if chosen[field] is None else ():
            if field not in found and name in simple and is_free(simple.index(name)):
                take(field, name)
    for name in ("tag", "label", "keyword"):  # as in `tag1`, `tag2`
        if "tags" not in found and chosen["tags"] is None:
            take("tags", name)
    return found


def _tag_columns(name: str, names: Sequence[str]) -> list[int]:
    """The columns that repeat a name exactly, but for a number at its end."""
    stems = [_NUMBERED.sub("", other) for other in names]
    columns = [position for position, stem in enumerate(stems) if plain(stem) == name]
    return columns if len({stems[position] for position in columns}) == 1 else []
