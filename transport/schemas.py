"""How a topic's records are encoded: by a schema registry, a schema file or the user's own code."""

import hashlib
import pkgutil
import re
import sys
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from tagstream.posts.errors import InputError
from tagstream.posts.options import NAME, Kind, Options, option, path
from tagstream.transport.settings import Cluster

if TYPE_CHECKING:
    from tagstream.posts.codecs import Codec
    from tagstream.transport.registry import Registry

# A password may hold a slash or an @, so the login reaches to the last @.
_URL = re.compile(r"(https?://)(?:(.*)@)?((?:[\w.-]+|\[[\da-f:.]+\])(?::\d{1,5})?(?:/[\w./~%-]*)?)")


@dataclass(frozen=True)
class RegistryUrl:
    """One registry's servers. Its login is masked wherever it is shown or stored."""

    servers: tuple[str, ...]
    login: str | None = field(default=None, repr=False)

    @classmethod
    def parse(cls, value: object) -> "RegistryUrl":
        if isinstance(value, RegistryUrl):
            return value
        urls = re.split(r",\s*(?=https?://)", str(value).strip())
        found = [match for url in urls if (match := _URL.fullmatch(url))]
        if len(found) < len(urls) or not "".join(match[3] for match in found).isascii():
            raise InputError("a registry's URL is http[s]://[USER:PASSWORD@]HOST[:PORT][/PATH]")
        servers = tuple(match[1] + match[3].rstrip("/") for match in found)
        return cls(servers, found[0][2] and unquote(found[0][2]))

    def __str__(self) -> str:
        return ",".join(self.servers).replace("://", "://***@", bool(self.login))


@dataclass(frozen=True)
class OwnDecoder:
    """A user's decoder, known by its dotted path. `given` is the object, if there was one."""

    name: str
    given: Any = field(default=None, repr=False)

    @classmethod
    def parse(cls, value: Any) -> "OwnDecoder":
        if isinstance(value, OwnDecoder | str):
            return cls(value) if isinstance(value, str) else value
        named = value if hasattr(value, "__qualname__") else type(value)
        return cls(f"{getattr(named, '__module__', '')}.{named.__qualname__}", value)

    def __str__(self) -> str:
        return self.name

    def load(self) -> Any:
        if self.given is None and "" not in sys.path:
            sys.path.append("")  # so that a module in the current folder is found
        try:
            return pkgutil.resolve_name(self.name) if self.given is None else self.given
        except Exception as error:
            raise InputError(f"--decoder {self.name} cannot be imported: {error}") from error


@dataclass(frozen=True)
class Schemas(Options):
    heading = "Avro and Protobuf"

    schema_registry: RegistryUrl | None = option(
        None, Kind("URL", RegistryUrl.parse), "The registry that has the records' schemas."
    )
    schema: Path | None = option(
        None, path(), "The records' schema: an .avsc, or to read, a .proto or a descriptor set."
    )

    def registry(self, cluster: Cluster) -> "Registry | None":
        """The one that was named, or else that of the client settings."""
        settings = cluster.registry_settings
        if not (url := self.schema_registry or settings.get("url")):
            return None
        from tagstream.transport.registry import Registry

        url = RegistryUrl.parse(url)
        return Registry(url.servers, url.login, settings, cluster.patience)


@dataclass(frozen=True)
class Decoding(Schemas):
    """Without any of these, records are JSON."""

    schema_message: str | None = option(
        None, NAME, "The records' type, if the Protobuf schema has several.", needs="schema"
    )
    decoder: OwnDecoder | None = option(
        None,
        Kind("MODULE.NAME", OwnDecoder.parse),
        "A function of yours that turns a record's bytes into a dict.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.given().keys() - {"schema_message"}) > 1:
            raise InputError("give only one of --schema-registry, --schema and --decoder")

    def identity(self) -> dict[str, Any]:
        """What a resumed run must share with its start. A schema's file is known by its content."""
        own = {"decoder": self.decoder and self.decoder.name, "schema_message": self.schema_message}
        if self.schema and self.schema.is_file():  # or else `codec` says why not
            own["schema"] = f"of digest {hashlib.sha256(self.schema.read_bytes()).hexdigest()[:12]}"
        return own

    def codec(self, cluster: Cluster) -> "Codec":
        from tagstream.posts.codecs.custom import Custom
        from tagstream.posts.codecs.framed import Framed, Unframed
        from tagstream.posts.codecs.schema_file import SchemaFile

        if self.decoder:
            codec: Codec = Custom(self.decoder.load())
        elif self.schema:
            codec = SchemaFile(self.schema, self.schema_message)
        elif self.schema_registry or "url" in cluster.registry_settings:
            registry = cache(partial(self._needed_registry, cluster))
            codec = Framed(lambda schema_id: registry().schema(schema_id))
        else:
            codec = Unframed()
        codec.option = next((self.definitions()[name].flag for name in self.given()), None)
        return codec

    def _needed_registry(self, cluster: Cluster) -> Any:
        """Not before a record is framed: shared client settings may be for other programs."""
        from tagstream.posts.codecs import SetupError

        try:
            return self.registry(cluster)
        except InputError as error:
            raise SetupError(str(error)) from None
