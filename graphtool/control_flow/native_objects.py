"""Look into objects that are written in C, whose state is in no `__dict__`."""

import contextlib
import contextvars
import ctypes
import functools
import gc
import struct
import sys
import threading
import weakref
from collections.abc import Iterator, MappingView
from types import MappingProxyType, MethodDescriptorType
from typing import Any

import numpy as np

from graphtool.usercode.reach import slots_of

CACHED_FUNCTION: Any = type(functools.cache(len))
_POINTER = struct.calcsize("P")
# What their objects hold is constant, or is watched in its own way.
_TRUSTED = frozenset({"builtins", "jax", "jaxlib", "numpy", "ml_dtypes", "types", "typing", "_abc", "weakref"})
_SEEN_THROUGH = (dict, list, tuple, BaseException, threading.local)
_VIEWS: tuple[type, ...] = (MappingProxyType, MappingView, Iterator, contextvars.Context, *weakref.ProxyTypes)


def package_of(value: object) -> str:
    kind = type(value)
    owner = value if issubclass(kind, type) or kind is type(package_of) else kind
    return str(getattr(owner, "__module__", "")).partition(".")[0]


def is_standard(value: object) -> bool:
    return package_of(value) in sys.stdlib_module_names


def is_constant(value: object) -> bool:
    """By Python's convention what is hashed by its value does not change."""
    return type(value).__hash__ not in (None, object.__hash__)


def is_sealed(value: object) -> bool:
    """Whether it has state beside its attributes, of which nothing is known."""
    kind = type(value)
    if issubclass(kind, ctypes._Pointer):
        return True
    if package_of(value) in _TRUSTED or issubclass(kind, _SEEN_THROUGH) or _is_function(value) or is_constant(value):
        return False
    fields = len(slots_of(value)) + sum(offset > 0 for offset in (kind.__dictoffset__, kind.__weakrefoffset__))
    return kind.__basicsize__ > object.__basicsize__ + fields * _POINTER


def _is_function(value: object) -> bool:
    """Not all that can be called is one: a database connection can, but it has methods too."""
    if not callable(value):
        return False
    members = (each for base in type(value).__mro__ for each in vars(base).values())
    has_methods = any(type(each) is MethodDescriptorType and each.__name__[0] != "_" for each in members)
    return isinstance(value, type) or not has_methods


def held_natively(value: Any) -> list[Any]:
    kind = type(value)
    if issubclass(kind, threading.local):
        return [threading.local.__getattribute__(value, "__dict__")]
    if kind is contextvars.ContextVar:
        with contextlib.suppress(LookupError):
            return [value.get()]
    if issubclass(kind, weakref.ref):
        return [weakref.ref.__call__(value)]
    if kind in weakref.ProxyTypes:
        with contextlib.suppress(ReferenceError, AttributeError):
            return [value.__repr__.__self__]
    if kind is CACHED_FUNCTION:
        return cached_results(value)
    if issubclass(kind, np.ndarray) and value.dtype == object:
        return list(value.flat)
    if issubclass(kind, _VIEWS) and package_of(value) in ("builtins", "itertools"):
        return gc.get_referents(value)
    return []


def cached_results(function: Any) -> list[Any]:
    """A cache with a limit holds each key and result itself. Its table comes after them."""
    held = gc.get_referents(function)
    table = max(place for place, each in enumerate(held) if type(each) is dict and each is not vars(function))
    return list(held[table].values()) if function.cache_info().maxsize is None else held[:table]
