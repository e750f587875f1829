"""Refusing users' code that would write to a missing row, or use a row that has moved.

Each variable is traced to the *paths* that it may refer to. A path starts at an argument's number,
or at `BLANK`, and goes on through the names of fields and `ITEM`, which stands for any item of a
`Vec`. What a function returns, writes and moves is summed up in such paths for its callers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from numba import types
from numba.core import ir

from tagstream.models.native.errors import place_of, refusal
from tagstream.models.native.layout import StructType, VecType

BLANK = "the empty row that `get` gives for a missing one"
ITEM = "[]"
_MAX_DEPTH = 24  # of a path, so that tracing a loop comes to an end

Path = tuple[int | str, ...]
Compile = Callable[[Callable[..., Any], tuple[Any, ...]], Any]


@dataclass
class Effects:
    returns: set[Path] = field(default_factory=set)
    writes: set[Path] = field(default_factory=set)
    moves: set[Path] = field(default_factory=set)  # the items beneath these may move or be freed


def check_references(function: Callable[..., Any], version: Any, version_of: Compile) -> None:
    """Raise a refusal at the first line of a compiled `version` that could corrupt memory."""
    trace = _Trace(version, version_of)
    for line, cause in (*trace.bad_writes(), *trace.stale_uses()):
        raise refusal(cause, place_of(function, line))


class _Trace:
    """What each variable of a compiled function refers to."""

    def __init__(self, version: Any, version_of: Compile) -> None:
        typed = version.type_annotation
        self.blocks, self.types, self.signatures = typed.blocks, typed.typemap, typed.calltypes
        self.version_of = version_of
        self.statements = [statement for block in self.blocks.values() for statement in block.body]
        self.paths: dict[str, set[Path]] = defaultdict(set)
        is_growing = True
        while is_growing:
            is_growing = False
            for statement in self.statements:
                if isinstance(statement, ir.Assign) and _refers(self.type(statement.target)):
                    known = self.paths[statement.target.name]
                    found = {p for p in self.effects(statement).returns if len(p) < _MAX_DEPTH}
                    is_growing |= not found <= known
                    known |= found

    def bad_writes(self) -> Iterable[tuple[int, str]]:
        for statement in self.statements:
            line = statement.loc.line
            if any(
                path[0] == BLANK and ITEM not in path for path in self.effects(statement).writes
            ):
                yield line, "a row from `get` is read-only; use `at` for a row to change"
            if isinstance(statement, ir.SetAttr):
                is_row = any(ITEM in path for path in self.of(statement.value))
                if is_row or isinstance(self.type(statement.target), VecType):
                    yield line, f"`{statement.attr}` cannot be assigned this way"

    def stale_uses(self) -> Iterable[tuple[int, str]]:
        """Follow each way through the blocks, with the variables whose rows may have moved."""
        on_entry: dict[int, dict[str, int]] = {label: {} for label in self.blocks}
        waiting = sorted(self.blocks, reverse=True)
        while waiting:
            label = waiting.pop()
            moved_at = dict(on_entry[label])
            for statement in self.blocks[label].body:
                moves = self.effects(statement).moves
                for name, paths in self.paths.items():
                    if any(_is_item_under(path, moved) for path in paths for moved in moves):
                        moved_at[name] = statement.loc.line
                for used in _read_by(statement):
                    if line := moved_at.get(used.name):
                        cause = f"this uses a row or list that line {line} may have moved"
                        yield statement.loc.line, f"{cause}; fetch it again after that"
                if isinstance(statement, ir.Assign):
                    moved_at.pop(statement.target.name, None)
            for following in self.blocks[label].terminator.get_targets():
                if not moved_at.keys() <= on_entry[following].keys():
                    on_entry[following] |= moved_at
                    waiting.append(following)

    def summary(self) -> Effects:
        whole = Effects()
        for statement in self.statements:
            effects = self.effects(statement)
            whole.writes |= {path for path in effects.writes if path[0] != BLANK}
            whole.moves |= effects.moves
            if isinstance(statement, ir.Return):
                whole.returns |= self.of(statement.value)
        return whole

    def type(self, variable: Any) -> Any:
        return self.types[variable.name]

    def of(self, variable: Any, *steps: str) -> set[Path]:
        return {(*path, *steps) for path in self.paths.get(variable.name, ())}

    def within(self, *variables: Any) -> set[Path]:
        """What is reached by indexing any of these, or by looping over it."""
        steps = ([ITEM] * isinstance(self.type(variable), VecType) for variable in variables)
        return set().union(*(self.of(v, *step) for v, step in zip(variables, steps, strict=True)))

    def effects(self, statement: Any) -> Effects:
        """Of one statement. What an assignment "returns" is its value."""
        if isinstance(statement, ir.SetAttr):
            is_block = isinstance(self.type(statement.target), VecType)
            target = self.of(statement.target)
            return Effects(writes=target, moves=target if is_block else set())
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            return Effects(writes=self.within(statement.target))
        if not isinstance(statement, ir.Assign):
            return Effects()
        value = statement.value
        if isinstance(value, ir.Arg):
            return Effects({(value.index,)})
        if isinstance(value, ir.Var):
            return Effects(self.of(value))
        return self._expression(value) if isinstance(value, ir.Expr) else Effects()

    def _expression(self, expression: Any) -> Effects:
        operands = expression.list_vars()
        if expression.op == "call":
            return self._call(expression)
        if expression.op == "getattr" and isinstance(kind := self.type(operands[0]), StructType):
            if expression.attr in kind.fields:
                return Effects(self.of(operands[0], expression.attr))
            if isinstance(member := getattr(kind.cls, expression.attr), property) and member.fget:
                return self._apply(member.fget, (kind,), operands)
        if expression.op in ("getitem", "static_getitem", "getiter"):
            return Effects(self.within(expression.value))
        if expression.op in ("binop", "unary", "arrayexpr"):
            return Effects()
        return Effects(set().union(*map(self.of, operands)))

    def _call(self, call: Any) -> Effects:
        callee, signature = self.type(call.func), self.signatures[call]
        arguments = list(call.args)
        arguments += [call.vararg] * (len(signature.args) - len(arguments)) if call.vararg else []
        is_method = isinstance(callee, types.BoundFunction)
        template = callee.template if is_method else getattr(callee, "templates", [None])[0]
        if function := getattr(template, "compiled_function", None):
            kinds = (signature.recvr,) * is_method + tuple(signature.args)
            return self._apply(function, kinds, [call.func] * is_method + arguments)
        name = getattr(getattr(template, "key", None), "__name__", None)
        if name == "blank_item":
            return Effects({(BLANK,)})
        if name == "erase":
            return Effects(writes=self.of(arguments[0]), moves=self.of(arguments[0]))
        if isinstance(signature.return_type, types.Array) and name not in ("array_view", "floats"):
            return Effects()  # NumPy's functions make new arrays
        return Effects(self.within(*arguments))

    def _apply(self, function: Any, kinds: tuple[Any, ...], arguments: list[Any]) -> Effects:
        """A callee's effects, in this function's paths."""
        version = self.version_of(function, kinds)
        if "effects" not in version.metadata:
            version.metadata["effects"] = _Trace(version, self.version_of).summary()

        def here(paths: set[Any]) -> set[Path]:
            found = ({p} if p[0] == BLANK else self.of(arguments[p[0]], *p[1:]) for p in paths)
            return set().union(*found)

        return Effects(*map(here, vars(version.metadata["effects"]).values()))


def _refers(kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        return any(map(_refers, kind))
    return not isinstance(kind, types.Number | types.Boolean | types.NoneType)


def _is_item_under(path: Path, start: Path) -> bool:
    return path[: len(start)] == start and ITEM in path[len(start) :]


def _read_by(statement: Any) -> list[Any]:
    if not isinstance(statement, ir.Assign):
        return list(statement.list_vars())
    if isinstance(statement.value, ir.Expr):
        return list(statement.value.list_vars())
    return [statement.value] * isinstance(statement.value, ir.Var)
