"""Call a function's simplified graph as the function itself is called."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

import jax
import numpy as np

from graphtool.control_flow import faults
from graphtool.control_flow.limits import require_held
from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.simplifying import simplified
from graphtool.exporters.jax.tracing import is_array, require_visible
from graphtool.usercode.reach import attributes_of, contents_of

# Python numbers are traced, as under jit. A function that needs their values gets its ints static, and then all.
_TRACED_NUMBERS = ((int, float, complex), (float, complex), ())
_NEEDS_VALUES = (TypeError, IndexError, ValueError, OverflowError, GraphtoolError)
_STATE_DEPTH = 6
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class _MayBeFlagError(Exception):
    """jit has traced what may be a Python bool, which has to stay one for `is True` to hold."""


class _StrongIdentity:
    """Equal only for the same object, which it keeps alive."""

    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _StrongIdentity) and self._value is other._value

    def __hash__(self) -> int:
        return id(self._value)


def _state(value: Any, depth: int = _STATE_DEPTH) -> Hashable:
    """It changes when the object does, so that a changed object is traced again."""
    if type(value) in (bool, int, float, complex, str, bytes):
        return type(value).__name__, repr(value)
    if not depth or is_array(value) or inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        return _StrongIdentity(value)
    parts = (
        value.items()
        if isinstance(value, dict)
        else enumerate(value)
        if isinstance(value, (list, tuple))
        else attributes_of(value).items()
    )
    return _StrongIdentity(value), *((key, _state(each, depth - 1)) for key, each in parts)


@dataclasses.dataclass(frozen=True)
class _HeldState:
    state: Hashable
    value: Any = dataclasses.field(compare=False)


@jax.tree_util.register_pytree_node_class
class _StaticLeaf:
    """A leaf that is no array. It passes a jit's boundary in the tree's structure, and is itself again beyond it."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def tree_flatten(self) -> tuple[tuple[()], _HeldState]:
        return (), _HeldState(_state(self._value), self._value)

    @classmethod
    def tree_unflatten(cls, held: _HeldState, _: object) -> Any:
        return held.value


def _sealed(tree: Any, numbers: tuple[type, ...]) -> Any:
    return jax.tree.map(lambda leaf: leaf if is_array(leaf) or type(leaf) in numbers else _StaticLeaf(leaf), tree)


def _holds_tracers(leaf: Any) -> bool:
    held = jax.tree.leaves(
        [attributes_of(leaf), [contents_of(cell) for cell in getattr(leaf, "__closure__", None) or ()]]
    )
    return not is_array(leaf) and any(isinstance(each, jax.core.Tracer) for each in held)


def _with_arrays(leaves: list[Any], arrays: Iterable[Any]) -> list[Any]:
    given = iter(arrays)
    return [next(given) if is_array(leaf) else leaf for leaf in leaves]


def as_graph(function: Callable[..., Any], autograph: bool) -> Callable[..., Any]:
    call = _converted(function) if autograph else _compiled(function, gives_fault=False)
    return functools.update_wrapper(call, function, updated=())


def _converted(function: Callable[..., Any]) -> Callable[..., Any]:
    """jit forgets which arrays were NumPy's, and the order of each dict. Python's result can depend on both."""
    from graphtool.control_flow import functions

    @functools.cache
    def graph_for(numpy_types: frozenset[Any], orders: tuple[tuple[Any, ...], ...]) -> Callable[..., Any]:
        converted = functions.autograph(function, numpy_types=numpy_types)

        @functools.wraps(function, updated=())
        def in_order(*args: Any, **kwargs: Any) -> Any:
            keys = iter(orders)
            for table in _dicts_in([*args, kwargs]):
                for key in next(keys):
                    table[key] = table.pop(key)
            result = converted(*args, **kwargs)
            require_held("the result", jax.tree.leaves(result))
            return result

        return _compiled(in_order, gives_fault=True)

    def call(*args: Any, **kwargs: Any) -> Any:
        numpy_types = set()
        for leaf in jax.tree.leaves((args, kwargs)):
            if isinstance(leaf, (np.ndarray, np.generic)):
                numpy_types.add(leaf.dtype)
                require_held("an argument", [leaf])
            elif type(leaf) is float and abs(leaf) > _LARGEST_FLOAT32:
                require_held("an argument", [np.float64(leaf)])
        orders = tuple(map(tuple, _dicts_in([*args, kwargs])))
        result, fault = graph_for(frozenset(numpy_types), orders)(*args, **kwargs)
        return faults.after_all([fault.check()], result) if fault else result

    return call


def _dicts_in(values: Iterable[Any]) -> Iterator[dict[Any, Any]]:
    """Each is looked into only after it has been given, and so in the order that it has by then."""
    for value in values:
        if type(value) is dict:
            yield value
            yield from _dicts_in(value.values())
        elif isinstance(value, (list, tuple)):
            yield from _dicts_in(value)


def _compiled(function: Callable[..., Any], gives_fault: bool) -> Callable[..., Any]:
    """With `gives_fault` the result comes in a pair with what its checks found, so that it needs no callback."""

    def program(*args: Any, **kwargs: Any) -> Any:
        leaves, structure = jax.tree.flatten((args, kwargs))
        inputs, results = [leaf for leaf in leaves if is_array(leaf)], []
        if is_plain and any(each.dtype == bool and not each.shape for each in inputs):
            raise _MayBeFlagError

        def of_arrays(*arrays: Any) -> list[Any]:
            given = _with_arrays(leaves, arrays)
            positional, named = arguments = jax.tree.unflatten(structure, given)
            results.append(jax.tree.flatten(function(*positional, **named)))
            if list(map(id, jax.tree.leaves(arguments))) != list(map(id, given)):
                problem = "the function changes an argument in place, which a graph cannot hand back"
                raise GraphtoolError(problem, "Return the new value, or keep it in a jax.new_ref.")
            require_visible([leaf for leaf in results[0][0] if _holds_tracers(leaf)])
            return [leaf for leaf in results[0][0] if is_array(leaf)]

        try:
            if gives_fault:
                outputs, fault = simplified(lambda *arrays: faults.gathered(of_arrays, *arrays))(*inputs)
            else:
                outputs = simplified(of_arrays)(*inputs)
        except jax.errors.TracerBoolConversionError as error:
            error.add_note("trace_graph(fn, autograph=True) converts a branch on a traced value.")
            raise
        returned, shape = results[0]
        result = _sealed(jax.tree.unflatten(shape, _with_arrays(returned, outputs)), ())
        return (result, fault) if gives_fault else result

    program.__name__ = program.__qualname__ = getattr(function, "__name__", "function")
    jitted = jax.jit(program)
    # While every call has had only arrays and traced numbers, jit alone does the work.
    is_plain = True
    levels: dict[Any, int] = {}

    def call(*args: Any, **kwargs: Any) -> Any:
        nonlocal is_plain
        if is_plain:
            try:
                return jitted(*args, **kwargs)
            except _MayBeFlagError:
                is_plain = False
            except _NEEDS_VALUES:
                if all(map(is_array, jax.tree.leaves((args, kwargs)))):
                    raise
                is_plain = False
        return with_statics(args, kwargs)

    def with_statics(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        leaves, structure = jax.tree.flatten((args, kwargs))
        key = structure, tuple(map(type, leaves))
        while True:
            numbers = _TRACED_NUMBERS[levels.setdefault(key, 0)]
            positional, named = _sealed((args, kwargs), numbers)
            try:
                return jitted(*positional, **named)
            except _NEEDS_VALUES:
                if not any(type(leaf) in numbers for leaf in leaves):
                    raise
                levels[key] += 1

    return call
