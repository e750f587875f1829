"""Fetching the publishers' files into the user's cache."""

import logging
import re
import urllib.request
import zipfile
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

import platformdirs

from tagstream.posts.errors import InputError, TagstreamError
from tagstream.replay.files.output import replacing

logger = logging.getLogger(__name__)

_GROUPLENS = "https://files.grouplens.org"
_MOVIELENS_TERMS = (
    "For research, with acknowledgement (Harper and Konstan, 2015). Commercial use needs "
    "GroupLens's permission. The full terms are in the README inside the archive."
)
_HETREC_TERMS = (
    "For non-commercial use, with acknowledgement of {} and of HetRec 2011 (Cantador, Brusilovsky "
    "and Kuflik). The full terms are in readme.txt inside the archive."
)
_STACK_EXCHANGE = "stackexchange:"
_SIGNATURES = {".zip": b"PK\3\4", ".7z": b"7z\xbc\xaf\x27\x1c"}
_TIMEOUT = 30


class Publication(NamedTuple):
    host: str
    path: str
    terms: str


def _stack_exchange(site: str) -> Publication:
    terms = (
        "CC BY-SA, each post by its author. Attribution is required. This address has not been "
        "updated since 2024: later dumps come from the site itself, and are read as they are."
    )
    return Publication("https://archive.org", f"download/stackexchange/{site}.7z", terms)


CATALOGUE = {
    **{
        name: Publication(_GROUPLENS, f"datasets/movielens/{name}.zip", _MOVIELENS_TERMS)
        for name in ("ml-latest-small", "ml-10m", "ml-20m")
    },
    **{
        f"hetrec-{name}-2k": Publication(
            _GROUPLENS, f"datasets/hetrec2011/hetrec2011-{name}-2k.zip", _HETREC_TERMS.format(site)
        )
        for name, site in {"lastfm": "Last.fm", "delicious": "Delicious"}.items()
    },
    _STACK_EXCHANGE + "SITE": _stack_exchange("SITE"),
}


def find(name: str) -> Publication:
    """A dataset of the catalogue, or a Stack Exchange site such as `stackexchange:beer`."""
    if name.startswith(_STACK_EXCHANGE):
        site = name.removeprefix(_STACK_EXCHANGE)
        if not re.fullmatch(r"[a-z0-9]+([.-][a-z0-9]+)*", site):
            raise InputError(f"{site!r} is not a site: write it like beer or askubuntu.com")
        if site == "stackoverflow.com":  # the one site that comes as an archive for each table
            return _stack_exchange("stackoverflow.com-Posts")
        return _stack_exchange(
            site + ("" if site.endswith((".com", ".net")) else ".stackexchange.com")
        )
    if name == "bibsonomy":
        raise InputError("BibSonomy's dumps need a signed agreement with its publisher")
    if name not in CATALOGUE:
        raise InputError(f"there is no dataset {name!r}: choose from {', '.join(CATALOGUE)}")
    return CATALOGUE[name]


def download(
    name: str,
    folder: Path | None = None,
    mirror: str | None = None,
    progress: Callable[[int, int | None], object] | None = None,
) -> Path:
    """The path of a dataset's archive, which `read` takes as it is. It is fetched only once.

    `mirror` replaces the publisher's host. `progress` is told the bytes so far and in all.
    """
    host, path, terms = find(name)
    if mirror and not mirror.startswith(("http://", "https://")):
        raise InputError(f"the mirror {mirror!r} does not start with http:// or https://")
    logger.info("Terms of %s: %s", name, terms)
    target = (folder or platformdirs.user_cache_path("tagstream") / "datasets") / Path(path).name
    if target.exists():
        logger.info("It was downloaded before.")
        return target
    url = f"{(mirror or host).rstrip('/')}/{path}"
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _fetch(url, target, progress or (lambda done, size: None))
    except InputError:
        raise
    except (OSError, HTTPException, ValueError) as error:
        cause = error if hasattr(error, "code") else getattr(error, "reason", error)
        raise TagstreamError(f"cannot download {url}: {cause}") from None
    return target


def _fetch(url: str, target: Path, progress: Callable[[int, int | None], object]) -> None:
    with urllib.request.urlopen(url, timeout=_TIMEOUT) as response, replacing(target) as file:
        size, done = response.length, 0
        while piece := response.read(1 << 16):
            if not done and not piece.startswith(_SIGNATURES[target.suffix]):
                raise ValueError(f"the server sent something other than a {target.suffix} archive")
            done += file.write(piece)
            progress(done, size)
        file.flush()
        is_whole = target.suffix != ".zip" or zipfile.is_zipfile(file.name)
        if not done or done < (size or 0) or not is_whole:
            raise ValueError(f"it was cut short after {done:,} bytes")
