"""What a statement is about to do that the graph will not repeat: read the clock, draw a number, change the outside.

Python reports no calls into C, and two traces can round the clock to the same float32. So this looks up what the
statement's names stand for just before it runs.
"""

import ast
import functools
import io
from collections import defaultdict
from collections.abc import Callable, Iterator, MutableMapping, MutableSequence, MutableSet
from enum import Enum, auto
from types import BuiltinFunctionType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from graphtool.errors import shorten
from graphtool.run.explain.inspection import UNKNOWN, is_a, peek, truth_of
from graphtool.run.explain.outside import Outside
from graphtool.run.explain.source import Definition, Statement

_CLOCKS = frozenset({"time", "monotonic", "perf_counter", "process_time", "thread_time", "clock_gettime"})
_CALENDARS = frozenset({"now", "utcnow", "today"})
_RANDOM_MODULES = ("numpy.random.", "random.", "_random.", "secrets.")
_RANDOM_FUNCTIONS = frozenset({"urandom", "uuid1", "uuid4"})
_DRAWING_NOTHING = frozenset({"default_rng", "seed", "spawn", "get_state", "set_state", "getstate", "setstate"})
_CONTAINERS = (MutableSequence, MutableMapping, MutableSet)
_CHANGING_METHODS = frozenset(
    {"add", "append", "appendleft", "clear", "discard", "extend", "extendleft", "fill", "insert", "pop", "popitem"}
    | {"popleft", "remove", "reverse", "rotate", "setdefault", "sort", "subtract", "update", "write", "writelines"}
)
_CHANGING_FIRST_ARGUMENT = frozenset({"setattr", "delattr", "next", "heappush", "heappop", "insort_right"})


class Deed(Enum):
    CLOCK = auto()
    RANDOM = auto()
    CHANGE = auto()


class Act(NamedTuple):
    deed: Deed
    subject: str
    """The function that is called or the thing that is changed, as the source spells it."""


class ActingExpression(NamedTuple):
    """An expression that may act."""

    node: ast.AST
    guards: tuple[tuple[ast.expr, bool], ...]
    """The tests within the statement that it runs under, each with the outcome that it needs."""
    is_in_lambda: bool


def sites_of(statement: Statement) -> list[ActingExpression]:
    pending = [ActingExpression(part, (), False) for part in statement.parts()]
    sites = [ActingExpression(clause, (), False) for clause in statement.clauses if isinstance(clause, ast.AugAssign)]
    while pending:
        node, guards, is_in_lambda = site = pending.pop()
        if isinstance(node, (ast.Call, ast.Subscript)) or isinstance(getattr(node, "ctx", None), (ast.Store, ast.Del)):
            sites.append(site)
        for child in ast.iter_child_nodes(node):
            pending.append(
                ActingExpression(child, guards + _guards(node, child), is_in_lambda or isinstance(node, ast.Lambda))
            )
    return sites


def _guards(parent: ast.AST, child: ast.AST) -> tuple[tuple[ast.expr, bool], ...]:
    if isinstance(parent, ast.IfExp) and child is not parent.test:
        return ((parent.test, child is parent.body),)
    if isinstance(parent, ast.BoolOp) and isinstance(child, ast.expr):
        return tuple((each, isinstance(parent.op, ast.And)) for each in parent.values[: parent.values.index(child)])
    return ()


class ActFinder:
    def __init__(self, outside: Outside, was_called: Callable[[Definition], bool]) -> None:
        self._outside = outside
        self._was_called = was_called
        self._sites = functools.cache(sites_of)
        self._declarations = functools.cache(_declarations)

    def acts_of(self, statement: Statement, frame: FrameType) -> Iterator[Act]:
        is_lambda = frame.f_code.co_name == "<lambda>"
        for node, guards, is_in_lambda in self._sites(statement):
            act = self._act(node, statement, frame) if is_in_lambda == is_lambda else None
            if act and all(truth_of(test, frame) in (needed, None) for test, needed in guards):
                yield act

    def _act(self, node: ast.AST, statement: Statement, frame: FrameType) -> Act | None:
        match node:
            case ast.Call():
                return self._call(node, frame)
            case ast.Subscript(container, _, ast.Load()):
                # Looking up a missing key adds it.
                value, key = peek(container, frame), peek(node.slice, frame)
                changes = type(value) is defaultdict and value in self._outside and type(key) in (str, int)
                return _change(container) if changes and key not in value else None
            case ast.Subscript(container) | ast.AugAssign(container):
                return _change(container) if self._is_outside_container(peek(container, frame)) else None
            case ast.Attribute(owner):
                return _change(node) if peek(owner, frame) in self._outside else None
            case ast.Name(name):
                return _change(node) if self._is_outside_variable(name, statement) else None
        return None

    def _call(self, call: ast.Call, frame: FrameType) -> Act | None:
        function = peek(call.func, frame)
        while type(function) is functools.partial:
            function = function.func
        module, name, receiver = _identify(function)
        if function is UNKNOWN and isinstance(call.func, ast.Attribute) and isinstance(call.func.value, ast.Call):
            # A method of what a call returns, as in default_rng().normal(), is from the module of that call.
            module, maker, _ = _identify(peek(call.func.value.func, frame))
            name = call.func.attr if maker in _DRAWING_NOTHING or not maker else ""
        if (module == "time" and name.removesuffix("_ns") in _CLOCKS) or (module == "datetime" and name in _CALENDARS):
            return Act(Deed.CLOCK, _spelled(call.func))
        is_random = f"{module}.".startswith(_RANDOM_MODULES) or name in _RANDOM_FUNCTIONS
        if is_random and name and name not in _DRAWING_NOTHING:
            return Act(Deed.RANDOM, _spelled(call.func))
        if name in _CHANGING_METHODS and self._is_outside_container(receiver):
            return _change(call.func.value if isinstance(call.func, ast.Attribute) else call.func)
        if name in _CHANGING_FIRST_ARGUMENT and type(function) is BuiltinFunctionType and call.args:
            return _change(call.args[0]) if peek(call.args[0], frame) in self._outside else None
        return None

    def _is_outside_container(self, value: Any) -> bool:
        """A ref or a variable of the framework is none: writing to it is an op."""
        is_container = is_a(value, (*_CONTAINERS, io.IOBase)) or type(value).__name__ == "ndarray"
        return is_container and value in self._outside

    def _is_outside_variable(self, name: str, statement: Statement) -> bool:
        for depth, function in enumerate(reversed(statement.functions)):
            kind = self._declarations(function).get(name)
            if kind is ast.Global:
                return True
            if kind is ast.Name:
                return depth > 0 and not self._was_called(function)
        return False


def _declarations(function: Definition) -> dict[str, type]:
    """For each name that a function sets, `ast.Name` if it is the function's own, or else how it is declared."""
    own = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    declared: dict[str, type] = {}
    pending: list[ast.AST] = list(function.body)
    while pending:
        node = pending.pop()
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            declared |= dict.fromkeys(node.names, type(node))
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            own.add(node.id)
        elif not isinstance(node, Definition):
            pending += ast.iter_child_nodes(node)
    return dict.fromkeys(own, ast.Name) | declared


def _identify(function: Any) -> tuple[str, str, Any]:
    """A callable's module, its name and the object that it is bound to. A class has no name here."""
    if is_a(function, type):
        return str(function.__module__), "", None
    is_compiled = type(function).__name__ == "cython_function_or_method"
    if not is_compiled and not is_a(function, (FunctionType, BuiltinFunctionType, MethodType)):
        return "", "", None
    name, receiver = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if receiver is None or is_a(receiver, ModuleType):
        return str(function.__module__), name, None
    return str((receiver if is_a(receiver, type) else type(receiver)).__module__), name, receiver


def _spelled(node: ast.AST) -> str:
    return shorten(ast.unparse(node), 40)


def _change(node: ast.AST) -> Act:
    return Act(Deed.CHANGE, _spelled(node))
