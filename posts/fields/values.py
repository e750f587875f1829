"""Single values as JSON, Python, NumPy and pandas give them."""

from decimal import Decimal
from typing import Any
from uuid import UUID

from tagstream.posts.errors import InputError
from tagstream.posts.post import clean_name

EXACT_WHOLE = 2**53
"""Below this, a float holds every whole number, so an id that NaN made a float is intact."""


def present(value: Any) -> Any:
    """The value in a plain Python type, or `None` if it stands for a missing one."""
    kind = type(value)
    if value is None or kind in (str, list, int):
        return value
    if kind.__module__ == "numpy":
        value = (value.astype("datetime64[us]") if value.dtype.kind == "M" else value).tolist()
    if (isinstance(value, float) and value != value) or kind.__name__ in ("NAType", "NaTType"):
        return None
    return str(value) if isinstance(value, Decimal | UUID) else value


def read_text(value: object, field: str) -> str:
    """Text as it is, a whole number spelled out, and a missing value as empty."""
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        if abs(value) >= EXACT_WHOLE:
            raise InputError(f"{field} {value!r} has lost digits as a float: give it as text")
        return str(int(value))
    try:
        if isinstance(value, bytes):
            return value.decode()
        if isinstance(value, str):
            return value if value.isascii() else value.encode().decode()
    except UnicodeError:
        raise InputError(f"{field} is not valid Unicode") from None
    return clean_name(value, field)
