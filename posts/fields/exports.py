"""Well-known exports in which the common names would find the wrong fields, or none."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from tagstream.posts.fields.names import NONE


class Export(NamedTuple):
    name: str
    signature: str
    """The plain names that it has, and after a minus those that it has not."""
    fields: Mapping[str, str] = {}
    tag_separator: str | None = None
    html: tuple[str, ...] = ()
    """The fields that are written in HTML."""


PINBOARD = Export(
    "a Pinboard export of one user",
    "href description time tags -user -userid -username -author -owner",
    {"user": NONE, "text": "description", "body": "extended"},
    tag_separator=" ",
)

_EXPORTS = (
    PINBOARD,
    Export(
        "a Zotero library of one user",
        "key dateadded manualtags",
        {
            "user": NONE,
            "resource": "Key",
            "time": "Date Added",
            "tags": "Manual Tags",
            "body": "Abstract Note",
        },
        tag_separator=";",
    ),
    Export(
        "Jira's issues",
        "issuekey reporter summary",
        {"user": "Reporter", "resource": "Issue key", "text": "Summary"},
    ),
    Export(
        "a Twitter archive of one user",
        "fulltext entitieshashtags -userid -userscreenname",
        {"user": NONE, "resource": "id_str", "text": "full_text"},
        html=("text",),
    ),
    Export(
        "an ActivityPub outbox",
        "actor published objecttag",
        {"user": "actor", "resource": "object.id", "tags": "object.tag", "text": "object.content"},
        html=("text",),
    ),
    Export("Mastodon's statuses", "spoilertext content accountid", html=("body",)),
    Export("Stack Exchange's questions", "body tags creationdate", html=("body",)),
)
_UNKNOWN = Export("", "")


def recognise(plain_names: Collection[str]) -> Export:
    """The export that has these names, or else one that fixes nothing."""
    for export in _EXPORTS:
        marks = export.signature.split()
        if all((mark.lstrip("-") in plain_names) != mark.startswith("-") for mark in marks):
            return export
    return _UNKNOWN
