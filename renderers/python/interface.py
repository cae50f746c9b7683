"""Give the written function the original's parameters, checks of its arguments, and the original's results."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from graphtool.exporters.jax.tracing import is_array, layout_of
from graphtool.renderers.python import runtime
from graphtool.renderers.python.block import Block
from graphtool.renderers.python.definitions import RESERVED
from graphtool.renderers.python.literals import NoSourceError, call, dict_of, spell
from graphtool.renderers.python.trees import PLAIN, TreeWriter
from graphtool.usercode.binding import Argument

_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC = (_Parameter.VAR_POSITIONAL, _Parameter.VAR_KEYWORD)
_LEFT_OUT = "..."
_LONGEST_IN_PLACE = 70


class _PrintedDefault(NamedTuple):
    """A default that a signature prints as it is."""

    text: str

    def __repr__(self) -> str:
        return self.text


class Interface:
    def __init__(self, block: Block, function: Callable[..., Any], arguments: Sequence[Argument]) -> None:
        self._block = block
        self._examples: list[tuple[str, Any]] = []
        self._positions: dict[str, tuple[str, int]] = {}
        """For the path of each leaf of a custom pytree, the parameter that holds it and its position there."""
        self._parameters = _parameters(function)
        self._values = _values(self._parameters, arguments)
        names = [block.reserve(each.name) for each in self._parameters]
        self.locals = {name: block.name(name) if name in RESERVED else name for name in names}
        """A parameter's name in the body, which is its own unless that would hide a module."""
        arrays = {name: self._receive(name) for name in names}
        # The graph takes keyword arguments in the order that they were given, and a dict's leaves are sorted.
        self.arrays = [
            text
            for name, start in map(self._holder, arguments)
            for path, text in arrays[name]
            if path[: len(start)] == start
        ]

    def _holder(self, argument: Argument) -> tuple[str, tuple[Any, ...]]:
        """The parameter that an argument is in, and its path there."""
        kinds = {each.name: each.kind for each in self._parameters}
        name, _, index = argument.name.partition("[")
        if not argument.is_keyword and index:
            return name, (jax.tree_util.SequenceKey(int(index[:-1])),)
        if kinds.get(argument.name, _Parameter.VAR_KEYWORD) in _VARIADIC:
            return self._parameters[-1].name, (jax.tree_util.DictKey(argument.name),)
        return argument.name, ()

    def signature(self) -> str:
        """A static argument defaults to its traced value, wherever Python allows a default."""
        written: list[inspect.Parameter] = []
        is_before_required = False
        for parameter in reversed(self._parameters):
            value, had_default = (
                self._values.get(parameter.name, parameter.default),
                parameter.default is not _Parameter.empty,
            )
            is_positional = parameter.kind in _POSITIONAL
            default: Any = _Parameter.empty
            if parameter.kind not in _VARIADIC:
                if had_default or not (_has_arrays(value) or (is_positional and is_before_required)):
                    default = _PrintedDefault(_default(value))
                is_before_required |= is_positional and default is _Parameter.empty
            written.insert(0, parameter.replace(annotation=_Parameter.empty, default=default))
        return str(inspect.Signature(written))[1:-1]

    def _receive(self, name: str) -> list[tuple[Any, str]]:
        """Writes the check of one parameter, and gives the path and the expression of each of its arrays."""
        block, local = self._block, self.locals[name]
        is_traced = name in self._values
        value = (
            self._values[name] if is_traced else next(each.default for each in self._parameters if each.name == name)
        )
        leaves = jax.tree.leaves_with_path(value)
        if not (is_traced and _has_arrays(value)):
            # What cannot be spelled need not be passed. A default's arrays are constants, which nothing may replace.
            expected = runtime._described(... if _has_arrays(value) else value)
            guard = f"if {local} is not ...: " if _default(value) == _LEFT_OUT else ""
            block.add(call("_checked", repr(name), local, repr(expected)), guard)
            return []
        if not (custom := list(_custom_trees(local, value))):
            expected = TreeWriter(block.definitions).write(
                jax.tree.structure(value), (repr(_described(leaf)) for _, leaf in leaves)
            )
            block.add(call("_checked", repr(name), local, self._set_aside(name, expected)), f"{local} = ")
            return [(path, local + "".join(map(_subscript, path))) for path, leaf in leaves if is_array(leaf)]
        self._examples += custom
        block.definitions.note(f"{name} holds a custom pytree. Pass one like it, or the list of its jax.tree.leaves.")
        keys = [jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in leaves]
        keys = keys if len(set(keys)) == len(keys) else [f"{key}#{at}" for at, key in enumerate(keys)]
        expected = dict_of((key, repr(_described(leaf))) for key, (_, leaf) in zip(keys, leaves, strict=True))
        digest = str(runtime._digest(jax.tree.structure(value)))
        (flat,) = block.assign(
            [f"{local}_leaves"], call("_leaves", repr(name), local, self._set_aside(name, expected), digest)
        )
        self._positions |= {f".{name}{jax.tree_util.keystr(path)}": (local, at) for at, (path, _) in enumerate(leaves)}
        return [(path, f"{flat}[{key!r}]") for key, (path, leaf) in zip(keys, leaves, strict=True) if is_array(leaf)]

    def _set_aside(self, name: str, expected: str) -> str:
        """A model's worth of types would bury the function's first op."""
        if len(expected) <= _LONGEST_IN_PLACE:
            return expected
        return self._block.definitions.define(f"{name.upper()}_TYPES", expected)

    def result(self, structure: Any, outputs: Sequence[str]) -> str:
        """First writes what the original changes in place."""
        layout = layout_of(structure)
        trees = TreeWriter(self._block.definitions, self._examples)
        if not (layout and layout.updated):
            return trees.write(structure, iter(outputs))
        returned, changes = len(outputs) - len(layout.updated), dict[str, list[tuple[int, str]]]()
        for path, text in zip(layout.updated, outputs[returned:], strict=True):
            if path not in self._positions:
                raise NoSourceError(f"the new state {path.lstrip('.')}")
            local, position = self._positions[path]
            changes.setdefault(local, []).append((position, text))
        for local, changed in changes.items():
            self._block.definitions.note(f"It updates the variables of {local} in place, as the original does.")
            self._block.add(call("_update", local, dict_of(changed)))
        return trees.filled(layout, outputs[:returned])


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return [_Parameter("args", _Parameter.VAR_POSITIONAL), _Parameter("kwargs", _Parameter.VAR_KEYWORD)]


def _values(parameters: Sequence[inspect.Parameter], arguments: Sequence[Argument]) -> dict[str, Any]:
    """What each parameter was given, as the function's body sees it."""
    positional = [each.value for each in arguments if not each.is_keyword]
    named = {each.name: each.value for each in arguments if each.is_keyword}
    empty: dict[str, Any] = {
        each.name: {} if each.kind == _Parameter.VAR_KEYWORD else () for each in parameters if each.kind in _VARIADIC
    }
    return empty | inspect.Signature(parameters).bind(*positional, **named).arguments


def _has_arrays(value: Any) -> bool:
    return any(map(is_array, jax.tree.leaves(value)))


def _default(value: Any) -> str:
    try:
        # A dtype or a NumPy number would be read back as a value of another type.
        is_exact = not any(isinstance(each, (np.dtype, np.generic)) for each in jax.tree.leaves(value))
        return spell(value) if is_exact else _LEFT_OUT
    except NoSourceError:
        return _LEFT_OUT


def _described(leaf: Any) -> str:
    if is_array(leaf):
        leaf = jax.ShapeDtypeStruct(leaf.shape, jax.dtypes.canonicalize_dtype(leaf.dtype, allow_extended_dtype=True))
    return runtime._described(leaf)


def _subscript(key: Any) -> str:
    return f"[{spell(key.key if isinstance(key, jax.tree_util.DictKey) else key.idx)}]"


def _custom_trees(text: str, value: Any) -> Iterator[tuple[str, Any]]:
    """The outermost subtrees that are not plain, each after the expression that gives it."""
    for path, node in jax.tree.leaves_with_path(value, is_leaf=lambda node: type(node) not in PLAIN):
        if not jax.tree_util.all_leaves([node]):
            yield text + "".join(map(_subscript, path)), node
