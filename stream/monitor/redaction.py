"""Keeping secrets in parameters, and users' posts in errors, out of labels, pages and reports."""

import re
from collections.abc import Iterable

_PARAMETER = re.compile(
    r"((?:password|passwd|secret|token|[_-]key|apikey|credentials?)=)[^,]*", re.I
)
_QUERY = re.compile(r"""([?&][\w.-]+=)(?:(?!,\w+=)[^&)\s'"])*""")
_LOGIN = re.compile(r"(?<=://)[^/@\s]*@")
_POST = re.compile(r" on the post of user .*? at time \S+(?=: )", re.DOTALL)
_QUOTED = re.compile(r"""(?<!\w)('|")(?:\\.|(?!\1)[^\\])*\1""", re.DOTALL)


def redacted(text: str) -> str:
    """`my.Model:api_key=abc` becomes `my.Model:api_key=***`. A URL loses its login and query."""
    return _LOGIN.sub("***@", _PARAMETER.sub(r"\1***", _QUERY.sub(r"\1***", text)))


def without_posts(error: str) -> str:
    """An error without the post that it names, and without whatever it quotes."""
    return _QUOTED.sub("'…'", _POST.sub("", error))


def public_names(names: Iterable[str]) -> dict[str, str]:
    """What to call each model. Those that differ only in a secret are numbered."""
    public: dict[str, str] = {}
    for number, name in enumerate(names, 1):
        shown = redacted(name)
        public[name] = f"{shown} #{number}" if shown in public.values() else shown
    return public
