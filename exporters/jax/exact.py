"""Write a parameter so that two which act differently never have one text.

`ParameterWriter` is for reading, and stored graphs hold its spelling. This spells the same wherever that is exact.
"""

import builtins
import dataclasses
import enum
import functools
import inspect
import re
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import numpy as np
from jax.extend import core

from graphtool.errors import GraphtoolError
from graphtool.exporters import constants
from graphtool.exporters.jax.parameters import (
    PLACES,
    ParameterWriter,
    cells_of,
    is_plain_data,
    is_program,
    scrubbed,
    sequence,
)
from graphtool.exporters.jax.settings import stated_settings
from graphtool.exporters.jax.values import to_numpy
from graphtool.ir.dialects.annotations import EXACT
from graphtool.ir.dialects.concealing import text_digest
from graphtool.usercode.definitions import outline
from graphtool.usercode.frames import OWN_FOLDERS, is_installed, is_standard
from graphtool.usercode.reach import attributes_of

_MAX_DEPTH = 100
_SHOWN_LENGTH = 200
# Their text says all that they are, and their fields hold caches and devices.
_SELF_DESCRIBING = (jax.sharding.Sharding, jax.sharding.Mesh, jax.sharding.AbstractMesh, jax.P, int, float, complex)
_CACHE = re.compile(r"_.*(?:hash|cache)|__")


def exact_attribute(key: str, exact: str, readable: str) -> list[tuple[str, str]]:
    """Nothing where the readable text is exact."""
    return [] if exact == readable else [(key + EXACT, constants.abridged(exact, _SHOWN_LENGTH))]


class ExactWriter(ParameterWriter):
    def __init__(self, equation: Any = None, called: Iterable[Any] = ()) -> None:
        """`called` are the programs that are compared as computations."""
        super().__init__()
        # An op with no result only logs, and a logger's state, such as when it started, differs in every run.
        # A `reduce` also holds its function's program, which says more than its code.
        self._follows_code = equation is not None and bool(equation.outvars) and equation.primitive.name != "reduce"
        self._called = set(map(id, called))
        self._enclosing: list[int] = []
        self.met_users_state = False
        """Whether it met a function of the user's or a pytree's static fields, which may hold anything."""
        # Keyed by id; each entry holds its object, so that the id stays taken.
        self._written: dict[int, tuple[Any, str]] = {}

    def write(self, value: Any, holder: str, depth: int = 0) -> str:
        if id(value) in self._enclosing:
            return f"<enclosing {self._enclosing.index(id(value))}>"
        if len(self._enclosing) > _MAX_DEPTH:
            raise GraphtoolError(f"the attribute {holder} nests deeper than the limit of {_MAX_DEPTH}")
        if id(value) not in self._written:
            self._enclosing.append(id(value))
            text = self._text(value, holder)
            self._enclosing.pop()
            # What is shared at every level would otherwise double at each.
            self._written[id(value)] = value, constants.abridged(text, 100_000)
        return self._written[id(value)][1]

    def _text(self, value: Any, holder: str) -> str:
        self.met_users_state |= _has_users_state(value)
        if inspect.isroutine(value) and len(self._enclosing) > _MAX_DEPTH // 2:
            return str(getattr(value, "__name__", ""))
        if inspect.isfunction(value) and self._follows_code and _is_users(value):
            return f"function{self._closure(value, 0)}"
        if isinstance(value, functools.partial) and not self._follows_code:
            keywords = {key: item for key, item in value.keywords.items() if _is_data(item)}
            return f"partial{sequence([self._if_data(each) for each in (value.func, *value.args, keywords)])}"
        if isinstance(value, jax.stages.Traced):
            value = value.jaxpr
        if is_program(value):
            return "program" if id(value) in self._called else self._program(value)
        if isinstance(value, enum.Enum) and _is_users(type(value)):
            return f"{value.name}={self.write(value.value, holder)}"
        if isinstance(value, bytes):
            return repr(value)
        if isinstance(value, Mapping):
            return f"{{{', '.join(self._items(value))}}}"
        if _is_users(type(value)) and (dataclasses.is_dataclass(value) or hasattr(value, "_asdict")):
            return f"{type(value).__name__}({', '.join(self._declared_fields(value))})"
        return super().write(value, holder)

    def _items(self, mapping: Mapping[Any, Any]) -> list[str]:
        keys = {key: key if isinstance(key, str) and key.isidentifier() else self.write(key, "") for key in mapping}
        return [f"{keys[key]}={self.write(mapping[key], keys[key])}" for key in sorted(keys, key=keys.__getitem__)]

    def _declared_fields(self, value: Any) -> list[str]:
        names = (
            [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else value._fields
        )
        return [f"{name}={self.write(getattr(value, name, None), name)}" for name in names]

    def _program(self, program: Any) -> str:
        """With no name of a variable or of a function that it calls."""
        jaxpr = getattr(program, "jaxpr", program)
        names = {variable: f"%{number}" for number, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}

        def literal(atom: Any) -> str:
            return self.write(to_numpy(atom.val, atom.aval.dtype), "")

        def operands(atoms: Iterable[Any]) -> str:
            return ", ".join(literal(each) if isinstance(each, core.Literal) else names[each] for each in atoms)

        lines = [self.write([each.aval for each in names], ""), self.write(list(getattr(program, "consts", ())), "")]
        for equation in jaxpr.eqns:
            params = equation.params | stated_settings(equation)
            if any(map(is_program, params.values())) and equation.primitive.name != "composite":
                params.pop("name", None)
            lines.append(f"{equation.primitive.name}{self.write(params, '')}({operands(equation.invars)})")
            for variable in equation.outvars:
                names[variable] = f"%{len(names)}"
        return f"{{{'; '.join([*lines, operands(jaxpr.outvars)])}}}"

    def _other(self, value: Any, depth: int) -> str:
        kind, fields = type(value), attributes_of(value)
        has_own_text = _overrides(kind, "__repr__")
        if has_own_text and (not fields or _is_told_by_its_text(value)):
            return self._own_text(value)
        held = {key: item for key, item in fields.items() if not _is_derived(kind, key)}
        text = f"{kind.__name__}({', '.join(self._items(held))})"
        if callable(value) and _is_users(kind):
            text += self._closure(kind.__call__, depth)
        # A subclass of a built-in type keeps its content outside its fields.
        return f"{text} {self._own_text(value)}" if has_own_text and _overrides(kind, "__new__") else text

    def _own_text(self, value: Any) -> str:
        with np.printoptions(threshold=sys.maxsize, floatmode="unique", legacy=False):
            return super()._own_text(value)

    def _closure(self, function: Any, depth: int) -> str:
        if not (self._follows_code and _is_users(getattr(function, "__func__", function))):
            texts = [self.write(each, "") for each in cells_of(function).values() if _is_setting(each)]
        elif inspect.ismethod(function):
            state = {key: item for key, item in attributes_of(function.__self__).items() if _is_data(item)}
            texts = [self._closure(function.__func__, depth), self.write(state, "")]
        else:
            texts = self._code(function) if inspect.isfunction(function) else []
        return scrubbed(sequence(texts)) if texts else ""

    def _code(self, function: Any) -> list[str]:
        """A digest of its body, and what each variable that it takes from outside holds."""
        body, variables = outline(function)
        code = function.__code__
        outside = vars(builtins) | function.__globals__ | cells_of(function)
        held = [outside[name] for name in variables if name in outside and name not in code.co_varnames]
        held += [each for each in (function.__defaults__, function.__kwdefaults__) if each]
        return [text_digest(body), *map(self._if_data, held)]

    def _if_data(self, value: Any) -> str:
        if _is_data(value):
            return self.write(value, "")
        return value.__name__ if inspect.ismodule(value) or inspect.isclass(value) else type(value).__name__


def _overrides(kind: type, method: str) -> bool:
    return getattr(kind, method) is not getattr(object, method)


def _file_of(definition: Any) -> str:
    if inspect.isfunction(definition):
        return definition.__code__.co_filename
    return getattr(sys.modules.get(getattr(definition, "__module__", "")), "__file__", None) or ""


def _is_users(definition: Any) -> bool:
    """For a class or a function."""
    file = _file_of(definition)
    return not (is_installed(file) or is_standard(file) or file.startswith(OWN_FOLDERS))


def _has_users_state(value: Any) -> bool:
    if isinstance(value, jax.tree_util.PyTreeDef):
        return "CustomNode" in str(value)
    if inspect.isfunction(value):
        return _is_users(value)
    if inspect.ismethod(value):
        return _is_users(value.__func__)
    return callable(value) and not inspect.isclass(value) and _is_users(type(value))


def _is_told_by_its_text(value: Any) -> bool:
    """A library's object that equals only itself is a handle, such as a logger, and its fields are the process's."""
    kind = type(value)
    is_handle = not _is_users(kind) and not _overrides(kind, "__eq__")
    is_size = jax.export.is_symbolic_dim(value)
    return is_handle or is_size or isinstance(value, _SELF_DESCRIBING) or is_standard(_file_of(kind))


def _is_derived(kind: type, key: str) -> bool:
    """Whether a field says where an object was written, or is a cache that may or may not be filled yet."""
    is_cache = _CACHE.match(key) or isinstance(getattr(kind, key, None), functools.cached_property)
    return bool(is_cache) or (key in PLACES and not _is_users(kind))


def _is_setting(value: Any) -> bool:
    """Among what a library's function closes over. Its lists are for its own records, such as a stack to report."""
    if isinstance(value, dict):
        return bool(value) and all(map(_is_setting, value.values()))
    return is_plain_data(value) or (
        value is not None and not isinstance(value, (tuple, list, bytes)) and _is_data(value)
    )


def _is_data(value: Any, depth: int = 0) -> bool:
    """Values and functions, as against what a function only writes to, such as a file or a progress bar."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    elif isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (tuple, list, set, frozenset)):
        return depth < _MAX_DEPTH // 8 and all(_is_data(item, depth + 1) for item in value)
    if isinstance(value, jax.Array):
        return not isinstance(value, jax.core.Tracer) and not value.is_deleted()
    plain = (str, bytes, int, float, complex, enum.Enum, np.ndarray, np.generic, np.ufunc, functools.partial)
    return value is None or isinstance(value, plain) or inspect.isroutine(value)
