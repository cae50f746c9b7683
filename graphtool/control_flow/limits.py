"""Bounds that a traced value is sure to keep whenever plain Python would have a Python number there.

They prove a check needless. `PossibleValues` has samples instead, which can only show that something may go wrong.
"""

import itertools
import math
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from graphtool.errors import GraphtoolError

_AT_CORNERS = ("mul", "neg", "pos", "invert", "truediv", "floordiv", "lshift", "rshift")
_MAX_SHIFT = 64


class Drift(NamedTuple):
    """How far a value lies from what a loop carried into this trip."""

    carried: Hashable
    low: Any = 0
    high: Any = 0


@dataclass(frozen=True)
class Limits:
    low: Any = -math.inf
    high: Any = math.inf
    drift: Drift | None = None

    @classmethod
    def around(cls, values: Iterable[Any]) -> "Limits":
        values = list(values)
        return cls(min(values), max(values)) if all(each == each for each in values) else cls()

    @classmethod
    def of_type(cls, dtype: Any) -> "Limits":
        """A float's are its finite ones."""
        if jnp.issubdtype(dtype, jnp.integer):
            return cls(int(jnp.iinfo(dtype).min), int(jnp.iinfo(dtype).max))  # type: ignore[no-untyped-call]
        largest = float(jnp.finfo(dtype).max) if jnp.issubdtype(dtype, jnp.inexact) else 1  # type: ignore[no-untyped-call]
        return cls(0 if dtype == np.bool_ else -largest, largest)

    def holds(self, number: Any) -> bool:
        return bool(self.low <= number <= self.high)

    def is_within(self, other: "Limits") -> bool:
        return other.holds(self.low) and other.holds(self.high)

    def cut_to(self, dtype: Any) -> "Limits":
        """A float may be infinite, and so has no bounds by its type."""
        if jnp.issubdtype(dtype, jnp.inexact):
            return self
        whole = Limits.of_type(dtype)
        return Limits(max(self.low, whole.low), min(self.high, whole.high), self.drift)

    def after_trips(self, drift: Drift, trips: int) -> "Limits":
        return _moved(self, Limits(min(drift.low, 0) * trips, max(drift.high, 0) * trips))


def require_held(what: str, values: Iterable[Any]) -> None:
    """JAX narrows NumPy's 64 bits to 32 in silence."""
    for array in values:
        if not isinstance(array, (np.ndarray, np.generic)) or array.dtype.kind not in "iuf":
            continue
        narrow = jax.dtypes.canonicalize_dtype(array.dtype)
        if narrow == array.dtype:
            continue
        with np.errstate(over="ignore"):
            held = array.astype(narrow)
        is_changed = np.isinf(held) != np.isinf(array) if narrow.kind == "f" else held != array
        if is_changed.any():
            raise GraphtoolError(f"{what} has a number that outgrows {narrow}", "Turn x64 on.")


def union(one: Limits | None, other: Limits | None) -> Limits | None:
    """None is for a value that is never a Python number."""
    if not one or not other:
        return one or other
    drift = None
    if one.drift and other.drift and one.drift.carried == other.drift.carried:
        drift = Drift(one.drift.carried, min(one.drift.low, other.drift.low), max(one.drift.high, other.drift.high))
    return Limits(min(one.low, other.low), max(one.high, other.high), drift)


def result_of(name: str, known: Sequence[Limits], is_integer: bool) -> Limits:
    """Of the operator with this name, in Python's numbers."""
    first, last = known[0], known[-1]
    if name == "add":
        return _moved(last, first) if last.drift else _moved(first, last)
    if name == "sub":
        return _moved(first, Limits(-last.high, -last.low))
    if name == "mod":
        return Limits(min(last.low + is_integer, 0), max(last.high - is_integer, 0))
    if name == "abs":
        return Limits(max(first.low, -first.high, 0), max(-first.low, first.high))
    if name == "and" and max(first.low, last.low) >= 0:
        return Limits(0, min(each.high for each in known if each.low >= 0))
    if not all(math.isfinite(each.low) and math.isfinite(each.high) for each in known):
        return Limits()
    if name == "round":
        return Limits(first.low - 1, first.high + 1)
    if name == "pow" and is_integer and last.is_within(Limits(0, _MAX_SHIFT)):
        largest = max(-first.low, first.high, 1) ** last.high
        return Limits(0 if first.low >= 0 else -largest, largest)
    if name in ("truediv", "floordiv") and last.holds(0):
        largest = max(-first.low, first.high)
        return Limits(min(first.low, 0) if last.low >= 0 else -largest, largest) if is_integer else Limits()
    if name in ("lshift", "rshift") and not last.is_within(Limits(0, _MAX_SHIFT)):
        return Limits(min(first.low, 0), max(first.high, 0)) if name == "rshift" else Limits()
    if name not in _AT_CORNERS:
        return Limits()
    function: Callable[..., Any] = getattr(operator, f"__{name}__")
    return Limits.around(itertools.starmap(function, itertools.product(*((each.low, each.high) for each in known))))


def _moved(limits: Limits, by: Limits) -> Limits:
    ends = Limits.around([limits.low + by.low, limits.high + by.high])
    drift = limits.drift and Drift(limits.drift.carried, limits.drift.low + by.low, limits.drift.high + by.high)
    return Limits(ends.low, ends.high, drift)
