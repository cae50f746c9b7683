"""Check a traced index when the graph runs, where NumPy would raise and JAX would clamp a read or drop a write."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import source_info_util

from graphtool.control_flow import faults
from graphtool.control_flow.conversion import current
from graphtool.control_flow.limits import Limits
from graphtool.control_flow.number_checks import limits_of

Index = tuple[Any, ...]
source_info_util.register_exclusion(__file__)


def is_mask(part: Any) -> bool:
    return getattr(part, "dtype", None) == np.bool_ or isinstance(part, bool)


def with_axes(parts: Index, rank: int) -> Iterator[tuple[Any, int]]:
    """Each part of an index, with how many of the array's axes are used up once it is."""
    widths = [0 if each is None or each is ... else np.ndim(each) if is_mask(each) else 1 for each in parts]
    used = 0
    for part, width in zip(parts, widths, strict=True):
        used += rank - sum(widths) if part is ... else width
        yield part, used


def in_range(array: Any, parts: Index) -> Index:
    if not faults.are_checked():
        return parts
    return tuple(
        _checked(part, array.shape[used - 1]) if 0 < used <= array.ndim else part
        for part, used in with_axes(parts, array.ndim)
    )


def _checked(part: Any, size: Any) -> Any:
    if isinstance(part, slice) and isinstance(part.step, jax.core.Tracer):
        return slice(part.start, part.stop, current().unless(jnp.equal(part.step, 0), "a slice's step is 0", part.step))
    if not (type(part) is int or hasattr(part, "dtype")) or not jnp.issubdtype(jnp.result_type(part), jnp.integer):
        return part
    problem = f"an index is out of range for an axis of size {size}"
    if not isinstance(part, jax.core.Tracer):
        if isinstance(size, int) and np.any((part < -size) | (part >= size)):
            raise IndexError(problem)
        return part
    known = limits_of(part) or Limits.of_type(part.dtype)
    if isinstance(size, int) and known.is_within(Limits(-size, size - 1)):
        return part
    # As a signed integer, a large unsigned one would count from the end.
    signed, lowest = part.astype(int), 0 if part.dtype.kind == "u" else -size
    return current().unless(jnp.less(signed, lowest) | jnp.greater_equal(signed, size), problem, part)
