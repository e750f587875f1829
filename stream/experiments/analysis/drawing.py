"""The look that all figures share, and labels that can be read in any script."""

import io
import logging
import textwrap
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from tagstream.stream.findings.table import visible

LABEL_WIDTH = 36
LABEL_LINES = 3

_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "date.converter": "concise",
    "grid.color": "0.92",
    "legend.frameon": False,
    "text.parse_math": False,  # a tag may hold dollar signs
    "text.usetex": False,
}
_MARKERS = "osD^vP*X<>"
_LINES = ("-", "--", ":", "-.")

log = logging.getLogger(__name__)


@contextmanager
def styled_figure(width: float, height: float) -> Iterator[Figure]:
    """A figure of that many inches. Draw on it within the block."""
    with mpl.rc_context(_STYLE):
        yield (figure := Figure((width, height), layout="constrained"))
        _find_fonts(figure)


def line_style(place: int) -> dict[str, Any]:
    """Lines differ in more than colour, so that they can be told apart in print."""
    marker, line = _MARKERS[(place + place // 10) % 10], _LINES[place // 10 % 4]
    return {"marker": marker, "markersize": 3.5, "linestyle": line, "linewidth": 1}


def legend(figure: Figure, lines: Mapping[str, Any]) -> None:
    """Long names are wrapped. One that is still too long loses its middle, and gets a number."""
    labels = []
    for number, name in enumerate(map(visible, lines), 1):
        parts = textwrap.wrap(name, LABEL_WIDTH)
        if len(parts) > LABEL_LINES:
            parts = [parts[0], f"…{name[-LABEL_WIDTH:]}", f"(number {number} in the data)"]
        labels.append("\n".join(parts))
    figure.legend(list(lines.values()), labels, loc="outside right center")


def image(figure: Figure, form: str) -> bytes:
    content = io.BytesIO()
    with warnings.catch_warnings(), mpl.rc_context({"pdf.fonttype": 42}):  # as journals ask
        warnings.filterwarnings("ignore", "Glyph .* missing|.* does not support .* natively")
        figure.savefig(content, format=form, dpi=150)
    return content.getvalue()


def _find_fonts(figure: Figure) -> None:
    """Fall back on installed fonts for the characters that the usual one lacks."""
    texts = figure.findobj(Text)
    usual = font_manager.findfont(font_manager.FontProperties())
    lacking = {mark for text in texts for mark in text.get_text() if not mark.isspace()}
    lacking -= _characters(usual)
    families = list(mpl.rcParams["font.family"])
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
        is_real = "lastresort" not in font.name.lower().replace(" ", "")  # that one has only boxes
        if lacking and is_real and (found := lacking & _characters(font.fname)):
            families.append(font.name)
            lacking -= found
    for text in texts:
        text.set_fontfamily(families)
    if lacking:
        log.warning(
            f"No installed font has {len(lacking)} of a figure's characters, such as "
            f"{min(lacking)}, so they are boxes. Install one, such as Noto Sans, or see the CSV."
        )


def _characters(file: str) -> set[str]:
    with suppress(OSError, RuntimeError):  # it may have been removed since it was listed
        return set(map(chr, font_manager.get_font(file).get_charmap()))
    return set()
