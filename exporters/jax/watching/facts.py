"""Describe what a call's compiled program depends on, without keeping any of it alive.

step(model, batch, train=True)    model.w: f32[4,4]   model.act: gelu   batch: f32[8,4]   train: True
"""

import re
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import jax

from graphtool.errors import shorten
from graphtool.exporters.jax.values import read_aval, sharding_text
from graphtool.exporters.op_names import tidy_path

_PLAIN = (bool, int, float, complex, str, bytes, type(None))
_CONTAINERS = (tuple, list, dict)
_LONGEST = 60


class Fact:
    """Two are equal where JAX would take one value for the other."""

    def __init__(self, text: str, exact: object = None, is_array: bool = False, is_default: bool = False) -> None:
        self.text, self._exact = text, exact
        self.is_array, self.is_default = is_array, is_default

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fact) and (self.text, self._exact) == (other.text, other._exact)

    __hash__ = None  # type: ignore[assignment]


class _WeakIdentity:
    """An object that has died equals no other, though a new one may have its address."""

    def __init__(self, value: object) -> None:
        try:
            self._get: Callable[[], object] = weakref.ref(value)
        except TypeError:
            self._get = lambda: value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _WeakIdentity) and self._get() is other._get() is not None

    __hash__ = None  # type: ignore[assignment]


def array_fact(aval: Any) -> Fact:
    type_, details = read_aval(aval)
    stated = dict(details)
    return Fact(("weak " if "weak_type" in stated else "") + stated.get("sharding", type_), is_array=True)


def static_fact(value: Any) -> Fact:
    if isinstance(value, _PLAIN):
        return Fact(shorten(repr(value), _LONGEST), repr(value))
    if hasattr(value, "__self__") and hasattr(value, "__func__"):
        return Fact(value.__func__.__name__, (_WeakIdentity(value.__self__), _WeakIdentity(value.__func__)))
    name = getattr(value, "__name__", None) if callable(value) else None
    if getattr(type(value), "__eq__", None) is object.__eq__ or isinstance(value, type):
        return Fact(name if isinstance(name, str) else type(value).__name__, _WeakIdentity(value))
    # JAX's own caches hold what is compared by value too.
    return Fact(shorten(re.sub(r" at 0x[0-9a-f]+", "", repr(value)), _LONGEST), _ByValue(value))


class _ByValue:
    def __init__(self, value: object) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByValue) and (self._value is other._value or (self._value == other._value) is True)

    __hash__ = None  # type: ignore[assignment]


def device_text(device: Any) -> str:
    return f"{device.platform}:{device.id}"


def placement_fact(sharding: Any) -> Fact:
    if isinstance(sharding, jax.NamedSharding):
        text = sharding_text(sharding)
    elif isinstance(sharding, jax.sharding.Sharding):
        text = "device " + ", ".join(sorted(map(device_text, sharding.device_set)))
    else:
        return Fact("uncommitted")
    kind = sharding.memory_kind
    return Fact(shorten(text, _LONGEST) + (f" in {kind}" if kind not in (None, "device") else ""), sharding)


def facts_of(name: str, value: Any, is_traced: Callable[[Any], bool]) -> Iterator[tuple[str, Fact]]:
    """By path. A container has one too, for its class and whatever else it keeps beside its children."""
    structure: Any
    children, structure = jax.tree.flatten_with_path(value, is_leaf=lambda each: each is not value)
    if structure.node_data() is None or value is None:
        yield (
            tidy_path(name),
            array_fact(jax.typeof(value)) if value is not None and is_traced(value) else static_fact(value),
        )
        return
    for path, child in children:
        yield from facts_of(name + jax.tree_util.keystr(path), child, is_traced)
    if type(value) in _CONTAINERS:
        yield f"{tidy_path(name)} ", Fact(f"a {type(value).__name__}")
        return
    held = {id(child) for _, child in children}
    attributes = getattr(value, "__dict__", {}).items()
    statics = [(key, each) for key, each in attributes if id(each) not in held and not key.startswith("_")]
    for key, each in statics:
        yield tidy_path(f"{name}.{key}"), static_fact(each)
    # The space keeps it apart from a lone child that has the container's own path, as an NNX variable's array has.
    yield f"{tidy_path(name)} ", Fact(f"a {type(value).__name__}", _ByValue(structure.node_data()))
