"""A user's own decoder: a function from a message's bytes to a dict, or an object with `parse`."""

from collections.abc import Mapping
from typing import Any

from tagstream.posts.codecs import Codec
from tagstream.posts.errors import InputError, TagstreamError
from tagstream.posts.records import Record


class Custom(Codec):
    """Whatever the decoder raises rejects that message alone. A class is called once, bare."""

    def __init__(self, decoder: Any) -> None:
        try:
            decoder = decoder() if isinstance(decoder, type) else decoder
        except Exception as error:
            raise InputError(f"--decoder cannot be made: {error!r}") from error
        self._parse: Any = getattr(decoder, "parse", decoder)
        if not callable(self._parse):
            raise InputError("--decoder must be a function of bytes, or have a method `parse`")

    def parse(self, message: bytes) -> Record:
        try:
            record = self._parse(message)
        except TagstreamError:
            raise
        except Exception as error:
            raise InputError(f"the decoder raised {type(error).__name__}: {error}") from None
        if not isinstance(record, Mapping):
            raise InputError(f"the decoder returned {type(record).__name__}, not a dict")
        return dict(record)
