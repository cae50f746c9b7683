"""What is known of a call of a jitted function, from the moment that JAX traces it."""

import contextlib
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any

import jax
from jax.extend.core import Var

from graphtool.exporters import private
from graphtool.exporters.jax.declarations import Declarations
from graphtool.exporters.jax.watching.facts import Fact, facts_of, static_fact
from graphtool.exporters.op_names import tidy_path
from graphtool.usercode.frames import FrameMaker

_ARGUMENTS = private.Feature("the arguments of jitted functions")


@dataclass
class WatchedCall:
    function: Fact
    arguments: dict[str, Fact] | None
    """None where they could not be read."""
    home: tuple[str, int, str] | None = None
    """Where the user's function is written, if a library's wrapper stands before it."""
    names: dict[Any, str] = field(default_factory=dict)
    """The user's own names for the inputs, by their variables, where a wrapper has flattened them."""
    trees: dict[str, Any] = field(default_factory=dict)
    """The arguments that are not static, until tracing ends."""
    roles: dict[str, str] = field(default_factory=dict)


def call_of(jit: private.JitCall) -> WatchedCall:
    call = WatchedCall(static_fact(jit.function), None)
    with _ARGUMENTS:
        call.arguments = _arguments_of(jit, call.trees)
    return call


def _arguments_of(jit: private.JitCall, trees: dict[str, Any]) -> dict[str, Fact]:
    function, args, kwargs, numbers, names, _ = jit
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        parameters = []
    named = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
    given = [
        (named[i] if i < len(named) else f"{rest}[{i - len(named)}]", value, i in numbers or i - len(args) in numbers)
        for i, value in enumerate(args)
    ]
    given += [(name, value, name in names) for name, value in kwargs.items()]
    trees |= {name: value for name, value, is_static in given if not is_static}
    facts: dict[str, Fact] = {}
    for name, value, is_static in given:
        facts |= {name: static_fact(value)} if is_static else dict(facts_of(name, value, lambda leaf: True))
    for each in parameters:
        if each.default is not each.empty and each.name not in kwargs and each.name not in named[: len(args)]:
            facts[each.name] = Fact(f"{static_fact(each.default).text} (by default)", is_default=True)
    return facts


def read_roles(call: WatchedCall, declarations: Declarations) -> None:
    """Once it is traced. The arguments are let go, so that the script can free them."""
    with _ARGUMENTS:
        call.roles = declarations.roles(call.trees)
    call.trees = {}


@contextlib.contextmanager
def seeing_through_wrapper(call: WatchedCall, function: Any, frames: FrameMaker) -> Iterator[None]:
    """`nnx.jit` and `eqx.filter_jit` hand JAX lists. The user's function then gets its own trees back, of tracers."""
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    place = frames.frame(code.co_filename, 0) if isinstance(code, CodeType) else None
    if not (place and place.library) or sys.getprofile():
        yield
        return
    name = getattr(function, "__name__", "")

    def on_call(frame: FrameType, event: str, _: object) -> None:
        if event == "call" and frame.f_code.co_name == name:
            with _ARGUMENTS:
                if frames.is_users(frame.f_code.co_filename):
                    sys.setprofile(None)
                    _read_arguments(call, frame)

    sys.setprofile(on_call)
    try:
        yield
    finally:
        if sys.getprofile() is on_call:
            sys.setprofile(None)


def _read_arguments(call: WatchedCall, frame: FrameType) -> None:
    found = inspect.getargvalues(frame)
    given = {name: found.locals[name] for name in filter(None, [*found.args, found.varargs, found.keywords])}
    facts: dict[str, Fact] = {}
    for name, value in given.items():
        facts |= dict(facts_of(name, value, lambda leaf: isinstance(leaf, jax.core.Tracer)))
        for path, leaf in jax.tree.leaves_with_path(value):
            if isinstance(leaf, jax.core.Tracer) and isinstance(variable := getattr(leaf, "val", None), Var):
                call.names.setdefault(variable, tidy_path(name + jax.tree_util.keystr(path)))
    call.trees = given
    call.arguments, call.home = facts, (frame.f_code.co_filename, frame.f_code.co_firstlineno, frame.f_code.co_name)
