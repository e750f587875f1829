"""The functions and methods beneath an `entry`, which only compiled code calls."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from numba import types
from numba.core import codegen, compiler, imputils
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global

from tagstream.models.native.errors import place_of, refusal, shortened
from tagstream.models.native.fingerprint import fingerprint, is_ours
from tagstream.models.native.lines import CompilerWithLines
from tagstream.models.native.references import check_references

_checks = ContextVar("checks", default=False)

_Function = TypeVar("_Function", bound=Callable[..., Any])


def fastmath(function: _Function) -> _Function:
    """Let the compiler reorder this function's arithmetic, so that its sums are vectorised."""
    vars(function)["fastmath"] = {"reassoc", "contract", "nsz", "arcp"}
    return function


def compiled(function: _Function) -> _Function:
    """Make a plain function callable from compiled code. Methods of a `Struct` need no mark."""
    infer_global(function, types.Function(template_of(function)))
    return function


@contextmanager
def checking(is_checked: bool) -> Iterator[None]:
    """Say whether all that is compiled in this block checks its indexes."""
    token = _checks.set(is_checked)
    try:
        yield
    finally:
        _checks.reset(token)


def options_of(function: Callable[..., Any], is_checked: bool) -> dict[str, Any]:
    fastmath = vars(function).get("fastmath", False)
    return {"error_model": "numpy", "fastmath": fastmath, "boundscheck": is_checked}


def template_of(function: Callable[..., Any], *bound: Any) -> type:
    """What tells Numba the type of a call. For a method, `bound` is the type of `self`."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = _lowered(function)
        compiled_function = function

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if keywords:
                raise refusal(f"{function.__qualname__} takes positional arguments only")
            signature = version_of(function, (*bound, *arguments)).signature
            signature = signature.replace(pysig=inspect.signature(function))
            return signature.as_method() if bound else signature

    return Template


def version_of(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """The function, compiled for these types."""
    edition = None if is_ours(function) else fingerprint(function)  # a notebook's may have changed
    return _version(function, tuple(map(types.unliteral, arguments)), _checks.get(), edition)


def emit_call(context: Any, builder: Any, version: Any, values: Any) -> Any:
    context.add_linking_libs([version.library])
    return context.call_internal(builder, version.fndesc, version.signature, values)


@cache
def _lowered(function: Callable[..., Any]) -> Any:
    """The key under which Numba finds how to emit a call."""
    key = (_lowered, function)

    @imputils.lower_builtin(key, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit_call(context, builder, version_of(function, signature.args), values)

    return key


@cache
def _version(function: Any, arguments: tuple[Any, ...], is_checked: bool, _edition: object) -> Any:
    name, expected = function.__qualname__, function.__code__.co_argcount
    if len(arguments) != expected:
        cause = f"{name}{inspect.signature(function)} is called with {len(arguments)} arguments"
        raise refusal(cause, "" if is_ours(function) else place_of(function))
    flags = compiler.Flags()
    cpu_target.options.parse_as_flags(flags, {"nopython": True, **options_of(function, is_checked)})
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Linkable(target.codegen(), name)
    pipeline = compiler.Compiler if is_ours(function) else CompilerWithLines
    try:
        version = compiler.compile_extra(
            typing, target, function, arguments, None, flags, {}, library, pipeline
        )
    except Exception as error:
        raise shortened(error, function) from error
    if not is_ours(function):
        check_references(function, version, version_of)
    return version


class _Linkable(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Code that waits for an entry to link it in, and to optimise and assemble all of it at once.

    Numba would do both for each function, and again for each of its callers.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
