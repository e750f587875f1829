"""What a user can say about where the parts of a post are, and how they are spelled."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.posts.fields import names
from tagstream.posts.fields.times import PER_SECOND, SPREADSHEET, Clock
from tagstream.posts.options import FLAG, NAME, SPAN, Options, one_of, option, text


def _separator(given: str) -> str:
    if not given:
        raise InputError("it is empty")
    return {"tab": "\t", "\\t": "\t", "space": " ", "\\n": "\n"}.get(given, given)


SEPARATOR = text("TEXT", _separator)


def _field(what: str, *flags: str) -> Any:
    return option(None, NAME, f"The same for {what}.", *flags)


def settle_option() -> Any:
    help = "Score the tags that a post has this much later, and withhold them until then."
    return option(None, SPAN, f"{help} Needs ids or change events.")


@dataclass(frozen=True)
class Fields(Options):
    """`None` means: find out.

    A field is named by its column, or by a path such as `payload.author.id`, in any letter case.
    The name `"none"` says that there is no such field.
    """

    heading = "Fields"

    user_field: str | None = option(
        None, NAME, "Column or nested path of the user, such as payload.author.id, or `none`."
    )
    resource_field: str | None = _field("the resource; `none` makes each post its own")
    time_field: str | None = _field("the time")
    tags_field: str | None = _field("the tags", "--tags-field", "--tag-field")
    text_field: str | None = _field("the title")
    body_field: str | None = _field("the text below the title")
    topics_field: str | None = _field("the topics")
    suggested_field: str | None = _field("the tags that a live system suggested")
    id_field: str | None = _field("the post's id, so that a later version is no new post")
    changed_field: str | None = _field("the time of each version, such as updated_at")
    settle: float | None = settle_option()
    extra_fields: tuple[str, ...] = option(
        (), NAME, "Another field to show to outside models. Repeatable.", "--extra-field", many=True
    )
    tag_separator: str | None = option(
        None, SEPARATOR, "What joins a row's tags: any text, space, list, or none for a row a tag."
    )
    time_unit: str | None = option(
        None, one_of(*PER_SECOND, SPREADSHEET), "Unit of numeric times; days are a spreadsheet's."
    )
    time_format: str | None = option(None, text("FORMAT"), "Form of dates, such as %d.%m.%Y.")
    day_first: bool | None = option(
        None, FLAG, "How to read 03/04/2020.", "--day-first/--month-first"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time_format:
            self.refuse("has no effect beside --time-format", "time_unit")

    @property
    def names_an_id(self) -> bool:
        return self.id_field not in (None, names.NONE)

    def refuse_without_ids(self) -> None:
        """Raise if an option was given that needs the versions of a post to be known as such."""
        self.refuse("needs each post's id: name it with --id-field", "settle", "changed_field")

    @cached_property
    def chosen(self) -> dict[str, str | None]:
        """The name that was given for each field, if any. An extra field is `extra:NAME`."""
        usual = {field: getattr(self, f"{field}_field", None) for field in names.COMMON_NAMES}
        return usual | {names.EXTRA + name: name for name in self.extra_fields}

    @cached_property
    def clock(self) -> Clock:
        return Clock(self.time_unit, self.time_format, self.day_first)
