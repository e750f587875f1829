"""How many of a model's calls may fail."""

from typing import Any

from tagstream.posts.errors import InputError
from tagstream.posts.options import Kind, number, option

MAX_ERRORS = 0.01


def _share(value: Any) -> float:
    is_percentage = str(value).endswith("%")
    try:
        whole = 100 if is_percentage else 1
        return float(number(0, whole).parse(value[:-1] if is_percentage else value) / whole)
    except InputError:
        raise InputError(f"{value!r} is not a share from 0% to 100%") from None


def max_errors_option() -> Any:
    help = "Fail if more of a model's calls than this fail, such as 5%. Each such call scores 0."
    return option(MAX_ERRORS, Kind("SHARE", _share), help, heading="Main options")
