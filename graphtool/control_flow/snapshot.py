"""Notice what a block changes in Python, and undo it.

Assignments in the block's text are not enough to go by, since it may call a method that makes them.
"""

import inspect
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from types import CellType, FunctionType, ModuleType
from typing import Any

import jax
import numpy as np

from graphtool.control_flow.native_objects import CACHED_FUNCTION, cached_results, is_constant, is_standard, package_of
from graphtool.control_flow.opaque_state import (
    OpaqueObject,
    is_unreadable,
    process_state,
    watch,
    watch_attribute,
    watch_foreign_array,
)
from graphtool.control_flow.outside import is_open_for_writing, unguarded_use
from graphtool.control_flow.usage import NameUsage
from graphtool.control_flow.variables import ATTRIBUTE, CELL, ITEM, MISSING, Variable, entries
from graphtool.usercode.reach import Reach, names_in

# Their globals change with every op that is traced.
_TRACING_LIBRARIES = ("jax", "numpy", "graphtool")
_SPECIAL_ATTRIBUTES = frozenset({"__class__", "__defaults__", "__kwdefaults__", "__code__"})


class _PythonState:
    def __init__(self) -> None:
        self.wholes: list[OpaqueObject] = []
        self.globals: dict[Variable, Any] = {}
        self._tables: list[tuple[Any, str, str, dict[Any, Any]]] = []

    def add(self, holder: Any, kind: str, label: str) -> None:
        self._tables.append((holder, kind, label, dict(entries(holder, kind))))

    def changes(self) -> dict[Variable, Any]:
        """Each variable that has changed, with the value that it had."""
        changed = {each: old for each, old in self.globals.items() if each.get() is not old}
        for holder, kind, label, before in self._tables:
            now = entries(holder, kind)
            for key in {**before, **now}:
                if before.get(key, MISSING) is not now.get(key, MISSING):
                    name = label if kind == CELL else f"{label}.{key}" if kind == ATTRIBUTE else f"{label}[{key!r}]"
                    changed.setdefault(Variable(id(holder), kind, key, holder, name), before.get(key, MISSING))
        return changed

    def restore(self) -> None:
        for whole in self.wholes:
            if whole.restore and whole.has_changed:
                whole.restore()
        for variable, old in self.changes().items():
            variable.set(old)
        for _, table, keys in self.reordered():
            for key in keys:
                table[key] = table.pop(key)

    def reordered(self) -> list[tuple[str, Any, list[Any]]]:
        """Each dict that has the same keys in another order, with the order that it had."""
        return [
            (label, holder, list(before))
            for holder, kind, label, before in self._tables
            if kind == ITEM
            and isinstance(holder, dict)
            and list(before) != list(holder)
            and before.keys() == holder.keys()
        ]


class StateSnapshot:
    """The user's own variables can be carried through a graph. What a library keeps cannot, as it is read as Python."""

    def __init__(self, reach: Reach, roots: Sequence[object]) -> None:
        self.own = _PythonState()
        self.own.wholes += process_state()
        # Any change to the standard library's containers is the user's doing. Other libraries also fill caches.
        self._standard, self._libraries = _PythonState(), _PythonState()
        self._reach = reach
        # What is found both ways is the user's, and is found so last.
        found = {id(value): (label, value, is_own) for label, value, is_own in reach.walk(roots)}
        functions = [
            (label, each) for label, each, _ in found.values() if type(each) is FunctionType and reach.is_users(each)
        ]
        self._usage = NameUsage([type(root).__name__ for root in roots], functions)
        self.unseen_change = ""
        """What the block must not be run for, since nothing could stop it or tell afterwards what it did."""
        self.open_files: list[Any] = []
        self.can_restore = True
        self._caches: list[Any] = []
        self.objects: dict[int, str] = {}
        own = [(label, value) for label, value, is_own in found.values() if is_own]
        own += self._looked_up_modules()
        for label, value in own:
            self._add(label, value, self.own)
        shared = list(self._library_globals(own))
        holders = [each for each in (*own, *shared) if _is_standard_holder(each[1], reach)]
        containers = replace(reach, library_steps=None, enters=lambda _, each: is_standard(each) and not callable(each))
        for label, value, _ in containers.walk_named(holders):
            self._add(label, value, self._standard)
        for label, value, _ in (*found.values(), *reach.walk_named(shared)):
            self._add(label, value, self._libraries)

    def _looked_up_modules(self) -> list[tuple[str, Any]]:
        """Those that the block names in a string, as in `sys.modules["settings"]`."""
        if self._usage.mentioned.isdisjoint(("modules", "import_module", "__import__")):
            return []
        return [(name, sys.modules[name]) for name in sorted(self._usage.strings) if name in sys.modules]

    def _add(self, label: str, value: Any, state: _PythonState) -> None:
        if id(value) in self.objects:
            return
        self.objects[id(value)] = label
        kind = type(value)
        if is_open_for_writing(value):
            self.open_files.append(value)
        if state is not self._libraries:
            self._require_guarded(label, value)
        self._watch(label, value, state)
        if issubclass(kind, (dict, list, CellType)):
            state.add(value, CELL if kind is CellType else ITEM, label)
        if kind in (dict, list, tuple, CellType):
            return
        is_users = self._reach.is_users(value)
        if is_users:
            special = (watch_attribute(label, value, name) for name in _SPECIAL_ATTRIBUTES & self._usage.mentioned)
            self.own.wholes += filter(None, special)
        if kind is FunctionType and is_users:
            names = names_in(value.__code__)
            for name in value.__globals__ if "globals" in names else names:
                variable = Variable(id(value.__globals__), ITEM, name, value.__globals__, name)
                state.globals[variable] = value.__globals__.get(name, MISSING)
        if issubclass(kind, ModuleType):
            if is_users:
                state.add(vars(value), ITEM, label)
            elif state is self.own:
                self._libraries.add(value, ATTRIBUTE, label)
        elif is_users:
            self.own.add(value, ATTRIBUTE, label)
        elif state is not self._libraries and _is_standard_holder(value, self._reach):
            self._standard.add(value, ATTRIBUTE, label)
        elif state is self.own or not issubclass(kind, (type, dict, list, tuple)):
            self._libraries.add(value, ATTRIBUTE, label)

    def _require_guarded(self, label: str, value: Any) -> None:
        if (use := unguarded_use(label, value)) and self._usage.names(label) and not self._reach.is_users(value):
            self.unseen_change = use

    def _watch(self, label: str, value: Any, state: _PythonState) -> None:
        if type(value) in (dict, tuple, CellType, FunctionType):
            return
        if state is self._libraries:
            # A library's sets and iterators are its bookkeeping, and a mapped file is too large to copy on a guess.
            is_input = issubclass(type(value), np.memmap) and not self._usage.names(label)
            if not is_input and (whole := watch(label, value)) and whole.restore:
                if issubclass(type(value), set):
                    whole.change = ""
                state.wholes.append(whole)
        elif type(value) is CACHED_FUNCTION and not self._reach.is_users(inspect.unwrap(value)):
            return
        elif whole := watch(label, value):
            if type(value) is CACHED_FUNCTION:
                self._caches.append(value)
            state.wholes.append(whole)
            if not whole.restore and type(value) is not CACHED_FUNCTION and self._usage.names(label):
                self.can_restore = False
        elif self._usage.names(label) and (whole := watch_foreign_array(label, value)):
            state.wholes.append(whole)
        elif is_unreadable(value) and self._usage.names(label):
            self.unseen_change = f"{label}, a {type(value).__name__} whose changes cannot be seen, is used"

    def _library_globals(self, own: Sequence[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
        """The data that the block names in a library's module, and that the functions it names there work on."""
        pending, seen = list(own), set[int]()
        while pending:
            label, value = pending.pop()
            if type(value) not in (ModuleType, FunctionType) or id(value) in seen or self._reach.is_users(value):
                continue
            seen.add(id(value))
            if type(value) is ModuleType:
                self._add(label, value, self.own)
                held = [(f"{label}.{name}", vars(value)[name]) for name in vars(value).keys() & self._usage.mentioned]
                pending += held
                for name, each in held:
                    self._require_guarded(name, each)
                    if issubclass(type(each), type):
                        self._add(name, each, self.own)
            elif not is_standard(value) and package_of(value) not in _TRACING_LIBRARIES:
                scope = value.__globals__
                held = [
                    (f"{value.__module__}.{name}", scope[name]) for name in names_in(value.__code__) if name in scope
                ]
                for name, each in held:
                    variable = Variable(id(scope), ITEM, name.rpartition(".")[2], scope, name)
                    self._libraries.globals[variable] = each
            else:
                continue
            yield from (each for each in held if not callable(each[1]) and type(each[1]) is not ModuleType)

    def newly_cached_arrays(self) -> list[Any]:
        reached = self._reach.walk([each for cache in self._caches for each in cached_results(cache)])
        arrays = [each for _, each, _ in reached if issubclass(type(each), np.ndarray)]
        return [each for each in arrays if each.flags.writeable and id(each) not in self.objects]

    def restore_libraries(self) -> None:
        self._standard.restore()
        self._libraries.restore()

    @property
    def has_lasting_change(self) -> bool:
        return any(not whole.restore and whole.has_changed for whole in (*self.own.wholes, *self._standard.wholes))

    def refused_change(self) -> str:
        for whole in (*self.own.wholes, *self._standard.wholes, *self._libraries.wholes):
            if whole.change and whole.has_changed:
                return whole.change
        for label, _, _ in (*self.own.reordered(), *self._standard.reordered()):
            return f"the order of {label} is changed"
        changed = list(self._standard.changes())
        for variable, old in self._libraries.changes().items():
            if self._is_set_by_name(variable, old) or self._matters(
                old, variable.get(), is_private="._" in variable.label
            ):
                changed.append(variable)
        return f"{changed[0].label}, which belongs to a library's object, is changed" if changed else ""

    def _is_set_by_name(self, variable: Variable, old: Any) -> bool:
        """What the block names it may have assigned, unless reading it has only filled a lazy attribute."""
        if variable.key not in self._usage.mentioned and variable.key not in self._usage.strings:
            return False
        if old is not MISSING:
            return True
        holder = type(variable.holder)
        return variable.kind == ATTRIBUTE and not (issubclass(holder, ModuleType) or hasattr(holder, variable.key))

    def _matters(self, old: Any, new: Any, is_private: bool) -> bool:
        """A counter or a value does. A cache that fills, or a flag of the library's own, does not."""
        if type(new) in (dict, list, tuple):
            held = new.values() if type(new) is dict else new
            return id(new) not in self.objects and any(self._matters(MISSING, each, is_private) for each in held)
        if type(new) in (int, float):
            return bool(new) if old is MISSING else type(old) is not type(new) or bool(old != new)
        if isinstance(new, (jax.Array, np.ndarray)):
            return True
        is_plain = new is MISSING or type(new) in (bool, str, bytes, type(None))
        return is_plain and not is_private and not (type(old) is str and old == new)


def _is_standard_holder(value: Any, reach: Reach) -> bool:
    """Such as a `Namespace`, a `Queue` or a weak dictionary."""
    is_holder = (
        package_of(value) != "builtins" and is_standard(value) and not callable(value) and not is_constant(value)
    )
    return is_holder and not reach.is_users(value)
