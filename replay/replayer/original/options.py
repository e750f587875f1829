"""What a user can say about a replay of a file's own rows."""

from dataclasses import dataclass

from tagstream.posts.errors import InputError
from tagstream.posts.options import NAME, one_of, option
from tagstream.transport.schemas import Schemas


@dataclass(frozen=True)
class Original(Schemas):
    heading = "Sending a file's own rows"

    original: str | None = option(
        None, one_of("json", "avro"), "Send each row with all its own fields, in this encoding."
    )
    key_field: str | None = option(
        None,
        NAME,
        "The field that is each record's key, or `none`.  [default: the user's]",
        needs="original",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.original != "avro":
            self.refuse("needs --original avro", *Schemas.definitions())
        elif self.schema and self.schema.suffix.lower() == ".proto":
            raise InputError("--schema must be an Avro schema here, such as an .avsc file")
