"""State that has no parts for a graph to carry, so that a change to it can only be refused."""

import array
import collections
import contextlib
import contextvars
import ctypes
import decimal
import gc
import inspect
import io
import itertools
import logging
import mmap
import operator
import os
import random
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import GeneratorType
from typing import Any

import jax
import numpy as np

from graphtool.control_flow.native_objects import CACHED_FUNCTION, cached_results, is_constant, is_sealed, package_of

_MAX_DEPTH = 8
_UNSET = object()
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_BUFFERS = (array.array, memoryview, mmap.mmap, ctypes.Array, ctypes.Structure, ctypes.Union, ctypes._SimpleCData)
# The others, such as cycle and product, keep their place where it cannot be read.
_PLAIN_ITERATORS = (itertools.count, itertools.repeat, itertools.islice, itertools.chain, itertools.zip_longest)


class OpaqueObject:
    def __init__(self, change: str, read: Callable[[], object], restore: Callable[[], object] | None) -> None:
        self.change, self.restore = change, restore
        self._read, self._saved = read, read()

    @property
    def has_changed(self) -> bool:
        return self._read() != self._saved


def watch(label: str, value: Any) -> OpaqueObject | None:
    kind = type(value)
    if issubclass(kind, (list, set, collections.deque, bytearray)):
        return _collection(f"the {kind.__name__} {label} is appended to or taken from", value)
    if issubclass(kind, np.ndarray) and value.flags.writeable:
        return _array(f"the NumPy array {label} is changed in place", value)
    if issubclass(kind, BaseException):
        return watch_attribute(label, value, "args")
    if (
        issubclass(kind, (random.Random, np.random.RandomState, np.random.Generator))
        and kind is not random.SystemRandom
    ):
        return _generator(f"random numbers are drawn from {label}", value)
    if issubclass(kind, np.random.BitGenerator):
        return _generator(f"random numbers are drawn from {label}", np.random.Generator(value))
    if issubclass(kind, np.random.SeedSequence):
        return OpaqueObject(f"seeds are spawned from {label}", lambda: value.n_children_spawned, None)
    if issubclass(kind, io.IOBase):
        return _file(label, value)
    if _shows_position(value):
        return OpaqueObject(f"the iterator {label} is advanced", lambda: _position(value), None)
    if kind is contextvars.ContextVar:
        return OpaqueObject(f"the context variable {label} is set", lambda: id(value.get(_UNSET)), None)
    if kind in _LOCKS:
        return OpaqueObject(f"the lock {label} is taken or released", lambda: repr(value), None)
    if kind is CACHED_FUNCTION:
        return _cache(label, value)
    return _buffer(label, value) if issubclass(kind, _BUFFERS) else None


def watch_attribute(label: str, value: Any, name: str) -> OpaqueObject | None:
    """For one that is kept in no `__dict__`, such as `__class__`."""
    try:
        return OpaqueObject(
            f"{label}.{name} is replaced", lambda: _identities([object.__getattribute__(value, name)]), None
        )
    except AttributeError:
        return None


def watch_foreign_array(label: str, value: Any) -> OpaqueObject | None:
    """Such as a tensor or a data frame, whose elements are in none of its attributes."""

    def read() -> object:
        elements = np.asarray(value)
        return elements.shape, hash(repr(elements.tolist()) if elements.dtype == object else elements.tobytes())

    is_array = hasattr(type(value), "__dlpack__") or hasattr(type(value), "to_numpy")
    if is_array and not isinstance(value, (jax.Array, np.ndarray)):
        with contextlib.suppress(RuntimeError, TypeError, ValueError):  # it is not in the host's memory, or in a tape
            return OpaqueObject(f"{label} is changed in place", read, None)
    return None


def is_unreadable(value: Any) -> bool:
    """For what `watch` has no way to watch: whether it may change all the same."""
    if is_standard_stream(value):
        return False
    return is_sealed(value) or (issubclass(type(value), Iterator) and package_of(type(value)) in ("builtins", "numpy"))


def process_state() -> list[OpaqueObject]:
    """What any code can change, with no object in hand."""
    environment, folder, errors, digits = dict(os.environ), os.getcwd(), np.geterr(), decimal.getcontext().copy()
    # An import may add settings, which is no change.
    settings, thread = list(jax.config.values), threading.current_thread()
    loggers = [logging.root, *logging.root.manager.loggerDict.values()]

    def restore_environment() -> None:
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)

    return [
        _generator("random numbers are drawn from NumPy", np.random.mtrand._rand),
        _generator("random numbers are drawn from Python", vars(random)["_inst"]),
        OpaqueObject("os.environ is changed", os.environ.copy, restore_environment),
        OpaqueObject("the working directory is changed", os.getcwd, lambda: os.chdir(folder)),
        OpaqueObject("NumPy's handling of errors is changed", np.geterr, lambda: np.seterr(**errors)),
        OpaqueObject(
            "decimal's context is changed",
            lambda: (decimal.getcontext().prec, decimal.getcontext().rounding),
            lambda: decimal.setcontext(digits),
        ),
        OpaqueObject("JAX's configuration is changed", lambda: operator.itemgetter(*settings)(jax.config.values), None),
        OpaqueObject("a logger's level is changed", lambda: [getattr(each, "level", 0) for each in loggers], None),
        OpaqueObject("an attribute of the thread is changed", lambda: _identities(vars(thread).values()), None),
    ]


def _identities(values: Iterable[Any]) -> list[tuple[int, Any]]:
    """Holding each object keeps its id from going to another."""
    return [(id(each), each) for each in values]


def _array(change: str, value: Any) -> OpaqueObject:
    copy = value.copy()

    def restore() -> None:
        if value.size == copy.size:
            np.copyto(value, copy.reshape(value.shape))

    return OpaqueObject(change, lambda: (value.shape, hash(value.tobytes())), restore)


def is_standard_stream(value: object) -> bool:
    """Printing is allowed."""
    return any(value is each for each in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__))


def _file(label: str, file: Any) -> OpaqueObject | None:
    def read() -> object:
        try:
            return file.closed or (file.tell(), file.getvalue() if type(file) in (io.StringIO, io.BytesIO) else None)
        except (OSError, ValueError):  # a pipe, or a text file that is being looped over
            return None

    if is_standard_stream(file) or read() is None:
        return None
    return OpaqueObject(f"{label} is read or written", read, None)


def _buffer(label: str, value: Any) -> OpaqueObject | None:
    def read() -> object:
        return hash(bytes(memoryview(value))), value.tell() if type(value) is mmap.mmap else 0

    try:
        return OpaqueObject(f"{label} is changed in place", read, None)
    except ValueError:  # it is closed
        return None


def _cache(label: str, function: Any) -> OpaqueObject:
    """Filling it is harmless, but an object that the block has made may have been changed before it could be seen."""

    change = f"{label} first caches an object that can be changed"
    return OpaqueObject(change, lambda: {id(each) for each in cached_results(function) if _is_changeable(each)}, None)


def _is_changeable(value: Any) -> bool:
    if isinstance(value, tuple):
        return any(map(_is_changeable, value))
    return not (
        value is None
        or is_constant(value)
        or inspect.isroutine(value)
        or isinstance(value, type)
        or package_of(value) in ("jax", "jaxlib", "numpy")
    )


def _collection(change: str, value: Any) -> OpaqueObject:
    items = list(value)

    def read() -> object:
        # A list's entries are variables of their own.
        return len(value) if isinstance(value, list) else (sorted if isinstance(value, set) else list)(map(id, value))

    def restore() -> None:
        value.clear()
        (value.update if isinstance(value, set) else value.extend)(items)

    return OpaqueObject(change, read, restore)


def _generator(change: str, value: Any) -> OpaqueObject:
    if isinstance(value, random.Random):
        state = value.getstate()
        return OpaqueObject(change, value.getstate, lambda: value.setstate(state))
    if isinstance(value, np.random.RandomState):
        legacy = value.get_state(legacy=False)
        return OpaqueObject(change, lambda: _flat(value.get_state(legacy=False)), lambda: value.set_state(legacy))
    bits, saved = value.bit_generator, value.bit_generator.state
    return OpaqueObject(change, lambda: _flat(bits.state), lambda: setattr(bits, "state", saved))


def _flat(state: Any) -> object:
    if isinstance(state, dict):
        return list(map(_flat, state.values()))
    return state.tobytes() if isinstance(state, np.ndarray) else state


def _shows_position(value: Any, depth: int = 0) -> bool:
    kind = type(value)
    if not issubclass(kind, Iterator) or not (kind.__module__ == "builtins" or kind in _PLAIN_ITERATORS):
        return False
    return depth > _MAX_DEPTH or all(_shows_position(each, depth + 1) for each in _inner(value))


def _position(iterator: Any, depth: int = 0) -> object:
    """Something that changes whenever the iterator moves."""
    if isinstance(iterator, GeneratorType):
        frame = iterator.gi_frame
        if frame is None:
            return None
        # The collector also sees what an unfinished expression holds.
        held = _identities([*frame.f_locals.values(), *gc.get_referents(iterator)])
        return frame.f_lasti, held, _inner_positions(iterator, depth)
    return repr(iterator), operator.length_hint(iterator), _inner_positions(iterator, depth)


def _inner_positions(iterator: Any, depth: int) -> list[object]:
    return [_position(each, depth + 1) for each in _inner(iterator) if depth < _MAX_DEPTH]


def _inner(iterator: Any) -> list[Any]:
    held = [each for part in gc.get_referents(iterator) for each in (part if type(part) is tuple else [part])]
    return [each for each in held if isinstance(each, Iterator)]
