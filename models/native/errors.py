"""A slip in compiled code, as one line that names the file and line of the user's own code."""

import re
import sys
import threading
from collections.abc import Callable
from typing import Any

from numba.core.errors import TypingError

from tagstream.models.native.fingerprint import is_ours
from tagstream.posts.errors import TagstreamError

# Numba passes an error up through the callers only as text within a longer one, hence the marks.
_MARKED = re.compile(r"⟦(?P<place>.*?)⟧⟦(?P<cause>.*?)⟧")
_PREAMBLE = re.compile(r"Failed in nopython mode|- Resolution failure|\s*$")
_STYLE_OR_TYPE_DIGEST = re.compile(r"\x1b\[\d+m|_[0-9a-f]{12}\b")

_failure = threading.local()


def refusal(cause: str, place: str = "") -> Exception:
    """What to raise, while compiling, for code that is not allowed."""
    return TypingError(f"⟦{place}⟧⟦{cause}⟧")  # type: ignore[no-any-return]


def place_of(function: Callable[..., Any], line: int | None = None) -> str:
    return f"{function.__code__.co_filename}, line {line or function.__code__.co_firstlineno}"


def shortened(error: Exception, function: Callable[..., Any]) -> Exception:
    """The cause of an error in compiling `function`, placed in the innermost code of a user."""
    place, cause = _place_and_cause(error)
    at = getattr(error, "loc", None)
    if not place and not is_ours(function):
        file = re.escape(function.__code__.co_filename)
        lines = re.findall(rf'{file}(?: \(|", line )(\d+)', f"{at} {error}")
        place = place_of(function, int(lines[0]) if lines else None)
    elif not place and not _MARKED.search(str(error)):
        cause += f" (in {function.__qualname__}, line {getattr(at, 'line', 'unknown')})"
    return refusal(cause, place)


def compile_error(error: Exception) -> TagstreamError:
    place, cause = _place_and_cause(error)
    return TagstreamError(f"{place or 'a model'} cannot be compiled: {cause}")


def _place_and_cause(error: Exception) -> tuple[str, str]:
    text = _STYLE_OR_TYPE_DIGEST.sub("", str(error))
    if marked := _MARKED.search(text):
        return marked["place"], marked["cause"]
    if call := re.search(r">>> (.*)", text):
        return "", f"compiled code has no {call[1]}"
    if isinstance(error, RecursionError):
        return "", "compiled functions cannot call themselves"
    lines = (line for line in text.splitlines() if not _PREAMBLE.match(line))
    return "", next(lines, type(error).__name__).strip()


def note_line(module: str, line: int) -> None:
    """A user's compiled function calls this as an error leaves it. The innermost one counts."""
    vars(_failure).setdefault("line", (module, line))


def explaining(run: Callable[..., Any]) -> Callable[..., Any]:
    """`run`, a compiled function with checks, made to say where one failed."""

    def explained(*arguments: Any) -> Any:
        try:
            return run(*arguments)
        except Exception as error:
            if noted := vars(_failure).pop("line", None):
                module, line = noted
                file = getattr(sys.modules.get(module), "__file__", module)
                cause = str(error) or type(error).__name__
                raise TagstreamError(f"{file}, line {line}: {cause}") from None
            if isinstance(error, IndexError):
                raise TagstreamError(f"a model's state is inconsistent: {error}") from error
            raise

    return explained
