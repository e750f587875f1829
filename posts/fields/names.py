"""Finding the parts of a post among a table's columns or a record's keys."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tagstream.posts.errors import InputError

KeyPath = tuple[str, ...]

NONE = "none"
"""In place of a field's name: the data has no such field."""

REQUIRED = ("user", "tags", "time")

# Most telling first. Case, spaces and punctuation are ignored, so `userid` is also `user.id`.
_COMMON = {
    "user": """user userid uid username userlogin author authorid authorname owner ownerid
        owneruserid tagger creator createdby member memberid account accountid""",
    "resource": """resource resourceid resourceurl item itemid itemurl url uri href link movieid
        movie artistid artist bookmarkid articleid article documentid document docid doc photoid
        productid bookid trackid videoid contentid objectid questionid postid""",
    "time": """time timestamp createdat created creationdate createdutc createdon datetime ts
        eventtime taggedat postedat publishedat unixtime unixtimestamp timestampms timems epoch
        date""",
    "tags": """tags tag tagname tagnames tagvalue taglist labels label keywords keyword hashtags
        hashtag tagsname labelsname tagid""",
    "text": "text title headline subject description",
    "topics": "topics",
    "suggested": "suggested suggestedtags suggestions",
}
COMMON_NAMES = {field: names.split() for field, names in _COMMON.items()}

MISSING: Any = object()
_DEEPEST = 8


def plain(name: str) -> str:
    """A name without case, spaces or punctuation."""
    return re.sub(r"[\W_]", "", name.casefold())


def holds_one_tag(name: str) -> bool:
    """Whether a field's name, such as `tag` and unlike `tags`, promises a single tag."""
    return not plain(name).endswith(("s", "list"))


def locate(names: Sequence[str], chosen: Mapping[str, str | None]) -> dict[str, int]:
    """Each field's position in `names`: that of its `chosen` name, or else of a common one."""
    simple = [plain(name) for name in names]
    found: dict[str, int] = {}
    for field, name in chosen.items():
        if name and name in names:
            found[field] = _only(name, names, names)
        elif name and plain(name) and plain(name) in simple:
            found[field] = _only(plain(name), simple, names)
    for field, common in COMMON_NAMES.items():
        if chosen[field] is None:
            free = (n for n in common if n in simple and simple.index(n) not in found.values())
            if name := next(free, None):
                found[field] = _only(name, simple, names)
    return found


def check_found(
    found: Mapping[str, int], names: Sequence[str], chosen: Mapping[str, str | None]
) -> None:
    """Refuse data that lacks a field which every post needs."""
    for field in REQUIRED:
        if field not in found and not (field == "user" and chosen[field] == NONE):
            raise not_found(field, names, chosen[field])


def not_found(field: str, names: Sequence[str], chosen: str | None) -> InputError:
    listed = ", ".join(repr(name[:40]) for name in names[:20]) + (", …" if names[20:] else "")
    wanted = f"field {chosen!r}" if chosen else f"{field} field"
    return InputError(f"there is no {wanted} among [{listed}]: name it with --{field}-field")


def _only(name: str, among: Sequence[str], names: Sequence[str]) -> int:
    position = among.index(name)
    if among.count(name) > 1:
        raise InputError(f"more than one field is called {names[position]!r}")
    return position


def key_paths(record: Mapping[str, Any], whole: str, above: KeyPath = ()) -> Iterator[KeyPath]:
    """The path to each value of a nested record. An object named `whole` counts as one value."""
    for key, value in record.items():
        path = (*above, key)
        inner = value[0] if type(value) is list and value else value
        if type(inner) is dict and len(path) < _DEEPEST and plain("".join(path)) != whole:
            yield from key_paths(inner, whole, path)
        else:
            yield path


def pick(value: Any, path: KeyPath) -> Any:
    """The value at a path, or `MISSING`. A path through a list of objects gives a list."""
    for depth, key in enumerate(path):
        if type(value) is list:
            return [pick(item, path[depth:]) if type(item) is dict else None for item in value]
        if type(value) is not dict or key not in value:
            return MISSING
        value = value[key]
    return value
