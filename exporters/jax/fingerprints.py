"""A digest of Python code that an equation holds and no op shows: a custom derivative's rule, or a callback.

It covers the user's functions that the code can call, and the values that they read. It does not cover their names,
their comments or their layout. The code is read and never run, because a rule may raise or have effects,
and its trace would differ with every change of shape.
"""

import collections
import enum
import functools
import inspect
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

from graphtool.exporters import private
from graphtool.exporters.jax.exact import ExactWriter
from graphtool.exporters.jax.parameters import cells_of, is_program
from graphtool.ir.dialects.annotations import CALLBACK_CODE, RULE, RULE_PARAMETERS
from graphtool.ir.dialects.concealing import CALLBACK, text_digest
from graphtool.usercode.definitions import outline
from graphtool.usercode.reach import Reach, attributes_of, names_in

# A hijax primitive is an object, whose methods are its rules.
_PRIMITIVE = "_prim"
_VALUES = (str, bytes, int, float, complex, type(None), enum.Enum, np.ndarray, np.generic, np.dtype, range, slice)
# Python calls these with no mention of their names.
_IMPLIED = ("__call__", "__init__", "__post_init__", "__getitem__", "__getattr__")


def fingerprints(equation: Any, is_users_file: Callable[[str], bool]) -> list[tuple[str, str]]:
    """The attributes for an equation's rule and its callback. A callback with no result only logs, and gets none."""
    held = {RULE: [equation.params[key] for key in (*RULE_PARAMETERS, _PRIMITIVE) if key in equation.params]}
    if CALLBACK in equation.params and equation.outvars:
        held[CALLBACK_CODE] = [equation.params[CALLBACK]]
    reads_programs = _PRIMITIVE in equation.params
    digests = [(key, code_digest(each, is_users_file, reads_programs)) for key, each in held.items() if each]
    return [(key, digest) for key, digest in digests if digest]


def code_digest(functions: list[Any], is_users_file: Callable[[str], bool], reads_programs: bool = False) -> str:
    """Empty where all the code is a library's."""
    words = _CodeReader(is_users_file, reads_programs).read(functions)
    return text_digest(" ".join(words)) if words else ""


class _CodeReader:
    def __init__(self, is_users_file: Callable[[str], bool], reads_programs: bool) -> None:
        """`reads_programs` is for an op whose wrappers hold programs that the graph does not show."""
        self._reads_programs = reads_programs
        self._is_users = Reach(is_users_file).is_users
        self._words: list[str] = []
        self._pending: collections.deque[Any] = collections.deque()
        # Keyed by id; each entry holds its object, so that the id stays taken.
        self._wrappers: dict[int, Any] = {}
        self._numbers: dict[int, tuple[Any, int]] = {}
        self._mentioned = dict.fromkeys(_IMPLIED)
        self._objects: list[tuple[Any, set[str]]] = []
        """Each with the names that have been looked up on it."""

    def read(self, functions: list[Any]) -> list[str]:
        """Nothing for a library's rule that was given nothing."""
        for function in functions:
            if self._is_users(type(function)):
                self._mentioned |= {name: None for name, each in vars(type(function)).items() if callable(each)}
            self._unwrap(function)
        while self._pending:
            while self._pending:
                self._open(self._pending.popleft())
            self._look_up_attributes()
        return self._words

    def _unwrap(self, wrapper: Any) -> None:
        """Finds the user's code in a library's. The rest of a wrapper differs from one release to the next."""
        if id(wrapper) in self._wrappers:
            return
        self._wrappers[id(wrapper)] = wrapper
        if parts := private.function_and_static_arguments(wrapper):
            function, arguments = parts
            before = len(self._words)
            self._unwrap(function)
            if len(self._words) == before and (arguments := _settings_among(arguments)):
                self._words.append(getattr(function, "__name__", ""))
            for argument in arguments:
                self._refer(argument)
        elif self._is_users_callable(wrapper):
            self._refer(wrapper)
        else:
            for each in self._wrapped_by(wrapper):
                if self._reads_programs and is_program(each):
                    self._refer(each)
                elif callable(each) or private.function_and_static_arguments(each):
                    self._unwrap(each)

    def _is_users_callable(self, value: Any) -> bool:
        if isinstance(value, functools.partial):
            return self._is_users_callable(value.func)
        return self._is_users(value.__func__ if isinstance(value, MethodType) else value)

    def _wrapped_by(self, wrapper: Any) -> Iterator[Any]:
        if isinstance(wrapper, functools.partial):
            held = [wrapper.func, *wrapper.args, *wrapper.keywords.values()]
        elif isinstance(wrapper, MethodType):
            held = [wrapper.__self__]
        elif isinstance(wrapper, FunctionType):
            held = [value for name, value in cells_of(wrapper).items() if not private.is_primal_cell(wrapper, name)]
        elif isinstance(wrapper, (type, ModuleType)):
            held = []
        else:
            fields = attributes_of(wrapper)
            if self._is_being_read(wrapper):
                # A rule calls its own function, whose ops are in the graph.
                fields = {key: value for key, value in fields.items() if key not in ("fun", "__wrapped__")}
            held = list(fields.values())
        for each in held:
            yield from each if isinstance(each, tuple) else [each]

    def _is_being_read(self, function: Any) -> bool:
        if not isinstance(function, (jax.custom_jvp, jax.custom_vjp)):
            return False
        return id(function.jvp if isinstance(function, jax.custom_jvp) else function.bwd) in self._wrappers

    def _refer(self, value: Any) -> None:
        if isinstance(value, (jax.core.Tracer, jax.Ref)):
            self._words.append("traced")
        elif isinstance(value, jax.Array) and value.is_deleted():
            self._words.append("donated")
        elif isinstance(value, (*_VALUES, jax.Array)) or is_program(value):
            self._words.append(ExactWriter().write(value, ""))
        else:
            if id(value) not in self._numbers:
                self._numbers[id(value)] = value, len(self._numbers)
                self._pending.append(value)
            self._words.append(f"#{self._numbers[id(value)][1]}")

    def _open(self, value: Any) -> None:
        self._words.append("\n")
        if isinstance(value, FunctionType) and self._is_users(value):
            self._read_function(value)
        elif isinstance(value, (set, frozenset)):
            self._words += sorted(ExactWriter().write(each, "") for each in value if isinstance(each, _VALUES))
        elif (parts := _parts_of(value)) is not None:
            for part in parts:
                self._refer(part)
        elif self._is_users(value):
            self._objects.append((value, set()))
        elif callable(value) or isinstance(value, ModuleType):
            before = len(self._words)
            self._unwrap(value)
            # A wrapper such as `jit` takes the name of the user's function, and renaming that is no change.
            if len(self._words) == before and not self._is_users(inspect.unwrap(value)):
                self._words.append(str(getattr(value, "__name__", type(value).__name__)))
        else:
            self._objects.append((value, set(_IMPLIED)))

    def _read_function(self, function: FunctionType) -> None:
        body, variables = outline(function)
        self._words.append(body)
        outside = function.__globals__ | cells_of(function)
        for name in variables:
            if name in function.__code__.co_varnames:
                continue
            if name in outside:
                self._refer(outside[name])
            else:
                self._words.append(name)  # a built-in, or a variable of an inner function
        for default in (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()):
            self._refer(default)
        self._mentioned |= dict.fromkeys(names_in(function.__code__))

    def _look_up_attributes(self) -> None:
        """Only those that the code mentions, since a configuration also holds much that a rule never reads."""
        for holder, done in self._objects:
            for name in self._mentioned:
                if name in done:
                    continue
                done.add(name)
                for value in _attribute(holder, name, self._is_users(holder)):
                    self._refer(value)


def _settings_among(arguments: list[Any]) -> list[Any]:
    """Of what a library's rule is given: a number such as a bound, or programs as `lax.custom_root` passes them."""
    numbers = [each for each in arguments if isinstance(each, (int, float))]
    tuples = [each for each in arguments if isinstance(each, tuple)]
    return numbers + [item for each in tuples for item in each if is_program(item)]


def _parts_of(value: Any) -> list[Any] | None:
    if isinstance(value, (tuple, list)):
        return list(value)
    if isinstance(value, dict):
        return [part for item in value.items() for part in item]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, (staticmethod, classmethod)):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, functools.cached_property):
        return [value.func]
    return None


def _attribute(holder: Any, name: str, is_users: bool) -> list[Any]:
    """The user's properties are read as code. A library's object, such as a set of flags, is asked for its value."""
    try:
        value = inspect.getattr_static(holder, name) if is_users else getattr(holder, name)
    except Exception:
        return []
    if inspect.ismemberdescriptor(value):
        return [attributes_of(holder).get(name)]
    # What every object inherits says nothing, and nor does a library's method, whose name the code already has.
    if inspect.ismethoddescriptor(value) and _parts_of(value) is None:
        return []
    return [] if not is_users and callable(value) else [value]
