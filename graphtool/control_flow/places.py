"""Item assignment. `ag.place(lambda: state).counts[i] += 1` remembers the way to the array, to put a new one there.

Whatever is not a traced array, or a NumPy array that something traced touches, is assigned to as Python would.
"""

import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import source_info_util

from graphtool.control_flow import item_updates
from graphtool.control_flow.branches import is_traced
from graphtool.control_flow.conversion import current
from graphtool.control_flow.item_updates import Operator, holds_traced, in_graph, refuse
from graphtool.control_flow.other_names import name_of_real, name_outside_trace
from graphtool.control_flow.variables import ATTRIBUTE, ITEM, MISSING, Variable
from graphtool.control_flow.views import OPERATORS, REMEDY, is_basic, is_integer, require_current, watcher

_SEEN = "an array is changed in place while "
source_info_util.register_exclusion(__file__)


class _Augmented(NamedTuple):
    combine: Operator
    value: Any


@dataclass
class _Access:
    """A value, and how it was come by."""

    known: Any
    """MISSING for a part of an array that is in the graph, since reading it may be a needless op."""
    parent: "_Access | None" = None
    kind: str = ""
    key: Any = None

    @property
    def value(self) -> Any:
        if self.known is MISSING and self.parent:
            self.known = item(self.parent.value, self.key)
        return self.known

    @property
    def is_part(self) -> bool:
        return self.kind == ITEM and self.parent is not None and self.parent.is_array

    @property
    def is_array(self) -> bool:
        if type(self.known) in (list, dict):
            return False
        is_jax = isinstance(self.known, jax.Array) and not isinstance(self.known, jax.Ref)
        return self.known is MISSING or is_jax or _is_numeric(self.known)

    @property
    def whole(self) -> "_Access":
        return self.parent.whole if self.parent and self.is_part else self

    def needs_graph(self, *operands: Any) -> bool:
        if not self.is_array:
            return False
        if not isinstance(self.known, np.ndarray) or holds_traced(operands):
            return True
        # Changing it for real would change it for the other branch too.
        return any(id(self.whole.known) in each for each in current().under_condition)

    def variable(self) -> Variable | None:
        """Where it is stored. A property or a `__getitem__` of the user's does not tell."""
        holder = self.parent and self.parent.known
        key: Any
        if isinstance(self.key, FunctionType) and not self.parent:
            if self.key.__closure__:
                return Variable.of_cell(self.key.__closure__[0], "")
            holder, kind, key = self.key.__globals__, ITEM, self.key.__code__.co_names[0]
        elif self.kind == ITEM and isinstance(holder, list) and not isinstance(self.key, slice):
            kind, key = ITEM, operator.index(self.key)
        elif self.kind == ATTRIBUTE or isinstance(holder, dict):
            kind, key = self.kind, self.key
        else:
            return None
        return Variable(id(holder), kind, key, holder, "")


class AssignmentTarget:
    """It has no attribute of its own, since any name may be the user's."""

    def __init__(self, step: _Access) -> None:
        self._step = step

    def __getattribute__(self, name: str) -> "AssignmentTarget":
        step = _step_of(self)
        return AssignmentTarget(_Access(getattr(step.value, name), step, ATTRIBUTE, name))

    def __getitem__(self, key: Any) -> "AssignmentTarget":
        step = _step_of(self)
        is_later = step.is_array and (not isinstance(step.known, np.ndarray) or holds_traced(key))
        return AssignmentTarget(_Access(MISSING if is_later else step.value[key], step, ITEM, key))

    def __setitem__(self, key: Any, value: Any) -> None:
        step = _step_of(self)
        if type(value) is _Augmented:
            _assign(step, key, value.value, value.combine)
        elif step.needs_graph(key, value):
            _assign(step, key, value, None)
        else:
            step.value[key] = value
            if step.is_array and (conversion := watcher()):
                memory = conversion.memories.real(step.value)
                if memory.is_carried:
                    conversion.memories.write_for_real(memory, conversion.here())


def _step_of(place: AssignmentTarget) -> _Access:
    step: _Access = object.__getattribute__(place, "_step")
    return step


def _augmenting(name: str) -> Callable[[AssignmentTarget, Any], Any]:
    combine, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")

    def augment(place: AssignmentTarget, value: Any) -> Any:
        step = _step_of(place)
        if step.parent and step.parent.needs_graph(step.key, value):
            return _Augmented(combine, value)
        return in_place(step.value, value)

    return augment


for _name in OPERATORS:
    setattr(AssignmentTarget, f"__i{_name}__", _augmenting(_name))


def place(variable: Callable[[], Any]) -> Any:
    """`variable` reads one name, and its closure tells which."""
    return AssignmentTarget(_Access(variable(), key=variable))


def unnamed(value: Any) -> Any:
    return AssignmentTarget(_Access(value))


def item(value: Any, *indices: Any) -> Any:
    """`value[i][j]`, where the value may be a NumPy array that no traced write has yet put into the graph."""
    for index in indices:
        if type(value) in (list, dict):
            value = value[index]
        elif _is_numeric(value) and holds_traced(index):
            whole, value = value, item_updates.item(in_graph(value), index)
            if (conversion := watcher()) and is_basic(index) and value.shape:
                require_current(conversion, [whole])
                conversion.memories.record(value, conversion.memories.of(whole).memories)
        else:
            is_array = isinstance(value, jax.Array) and not isinstance(value, jax.Ref)
            is_ours = (is_traced(value) and type(index) is list) or (is_array and holds_traced(index))
            value = item_updates.item(value, index) if is_ours else value[index]
    return value


def _is_numeric(value: Any) -> bool:
    return type(value) is np.ndarray and (value.dtype.kind in "biufc" or jnp.issubdtype(value.dtype, jnp.floating))


def _assign(step: _Access, index: Any, value: Any, combine: Operator | None) -> None:
    conversion, whole = current(), step.whole
    memories, old, variable = conversion.memories, whole.known, whole.variable()
    if not conversion.is_watching:
        refuse("an array is changed in place by code that runs outside the converted call", REMEDY)
    shared = memories.of(old).memories
    if not is_traced(old) and not isinstance(old, np.ndarray):
        refuse("a JAX array that is not traced is changed in place", "Trace the function with jax.jit, or use x.at[i].")
    if any(each.is_foreign for each in shared):
        refuse(_SEEN + "code outside the function may see it, as it can an argument or a global", REMEDY)
    if variable is None or variable.get() is not old:
        refuse("an array is changed in place that is in no variable, attribute, list or dict", REMEDY)
    if isinstance(old, np.ndarray) and not old.flags.writeable:
        raise ValueError("assignment destination is read-only")
    if name := name_outside_trace(conversion, shared):
        refuse(_SEEN + f"{name}, outside this function that JAX traces, can also see it", REMEDY)
    require_current(conversion, [old, value])
    new = _updated(step, index, value, combine)
    variable.set(new)
    for memory in shared:
        if memory in memories.deferred:
            raise conversion.fail(memories.deferred[memory])
    if name := name_of_real(conversion, shared):
        refuse(_SEEN + f"{name} can also see it", REMEDY)
    kept = {each.in_graph for each in shared}
    memories.assigned |= shared | kept
    memories.write(shared | kept, conversion.here())
    memories.record(new, kept)


def _updated(step: _Access, index: Any, value: Any, combine: Operator | None) -> Any:
    """The whole array, of which the step may be a part."""
    if not step.parent or not step.is_part:
        return item_updates.updated(in_graph(step.value), index, value, combine)
    if not is_basic(step.key):
        refuse("this assigns to a copy, since an array or a mask comes before the last index", "Write x[i, j].")
    outer = step.key if isinstance(step.key, tuple) else (step.key,)
    if all(map(is_integer, outer)) and is_basic(index):
        return _updated(step.parent, (*outer, *(index if isinstance(index, tuple) else (index,))), value, combine)
    return _updated(step.parent, step.key, item_updates.updated(in_graph(step.value), index, value, combine), None)


def returned(value: Any) -> Any:
    """A library such as `jax.jit` takes a function's result with no op."""
    if (conversion := watcher()) and conversion.memories.writes:
        caller = sys._getframe(2)
        is_ours = str(caller.f_globals.get("__name__")).startswith(__package__)
        if not is_ours and not conversion.frames.is_users(caller.f_code.co_filename):
            require_current(conversion, leaves(value))
    return value


def leaves(value: Any) -> list[Any]:
    """A dict's keys need not be sortable here."""
    found = jax.tree.leaves(value, is_leaf=lambda each: isinstance(each, dict))
    return [leaf for each in found for leaf in (leaves(list(each.values())) if isinstance(each, dict) else [each])]
