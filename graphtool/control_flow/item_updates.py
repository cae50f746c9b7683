"""The array that NumPy would have after `x[index] = value` or `x[index] += value`, computed with JAX's ops."""

import math
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import source_info_util

from graphtool.control_flow.branches import is_traced
from graphtool.control_flow.conversion import current
from graphtool.control_flow.indexing import Index, in_range, is_mask, with_axes
from graphtool.control_flow.number_checks import converted, limits_of
from graphtool.control_flow.views import is_basic

Operator = Callable[[Any, Any], Any]

# Scatters that JAX can also differentiate.
_SCATTERS = {operator.add: "add", operator.sub: "subtract"}
_KINDS = (jnp.bool_, jnp.unsignedinteger, jnp.signedinteger, jnp.floating, jnp.complexfloating)
source_info_util.register_exclusion(__file__)


def holds_traced(value: Any) -> bool:
    if isinstance(value, slice):
        value = value.start, value.stop, value.step
    return any(map(holds_traced, value)) if isinstance(value, (list, tuple)) else is_traced(value)


def in_graph(array: Any) -> Any:
    if not isinstance(array, np.ndarray):
        return array
    current().note_numpy(array)
    return jnp.asarray(array.astype(jax.dtypes.canonicalize_dtype(array.dtype)))


def item(array: Any, index: Any) -> Any:
    return array[in_range(array, _parts(index))]


def updated(array: Any, index: Any, value: Any, combine: Operator | None = None) -> Any:
    parts = _parts(index)
    if isinstance(value, (list, tuple, range)):
        value = jnp.asarray(value) if holds_traced(value) else np.asarray(value, None if combine else array.dtype)
    shape, parts = _selected_shape(array, parts), in_range(array, parts)
    if any(map(_has_unknown_size, parts)):
        return _masked(array, parts, value, combine)
    if combine:
        # A scatter combines once for each repeat of an index, and casts before it combines. NumPy does neither.
        is_exact = array.dtype != bool and jnp.result_type(array, value) == array.dtype
        may_wrap = array.dtype.kind in "iu" and current().has_narrowed_integers
        if combine in _SCATTERS and is_basic(parts) and is_exact and not may_wrap:
            return getattr(array.at[parts], _SCATTERS[combine])(_cast(value, array.dtype))
        is_uniform, value = not np.ndim(value), _combined(array[parts], value, combine)
    else:
        is_uniform = not np.ndim(value)
    value = _cast(value, array.dtype)
    while shape is not None and value.ndim > len(shape) and value.shape[0] == 1:
        value = value[0]
    if not is_uniform and _may_repeat(array, parts):
        value = _last_of_repeats(array, parts, value)
    return array.at[parts].set(value)


def _parts(index: Any) -> Index:
    def plain(part: Any) -> Any:
        if isinstance(part, (list, tuple, range)):
            return jnp.asarray(part) if holds_traced(part) else np.asarray(part, None if len(part) else int)
        # JAX adds the length to a negative index in the index's own type.
        return part.astype(int) if is_traced(part) and part.dtype.kind in "iu" and part.dtype.itemsize < 4 else part

    return tuple(map(plain, index if isinstance(index, tuple) else (index,)))


def _has_unknown_size(part: Any) -> bool:
    return holds_traced(part) and (isinstance(part, slice) or is_mask(part))


def _selected_shape(array: Any, parts: Index) -> tuple[int, ...] | None:
    """NumPy raises here for a Python index that is out of range, where JAX would drop the write."""

    def example(part: Any) -> Any:
        if not holds_traced(part):
            return part
        return slice(None) if isinstance(part, slice) else np.zeros(part.shape, part.dtype)

    bounds = [each for part in parts if isinstance(part, slice) for each in (part.start, part.stop, part.step)]
    sizes = [*array.shape, *parts, *bounds, *(size for part in parts for size in getattr(part, "shape", ()))]
    if any(map(jax.export.is_symbolic_dim, sizes)):
        return None
    return tuple(np.broadcast_to(False, array.shape)[tuple(map(example, parts))].shape)


def _cast(value: Any, dtype: Any) -> Any:
    if is_traced(value):
        if value.dtype == dtype:
            return value
        # NumPy raises for a Python number that an array of integers cannot hold.
        is_checked = limits_of(value) and jnp.issubdtype(dtype, jnp.integer)
        return converted(value, dtype, value.astype(dtype)) if is_checked else value.astype(dtype)
    current().require_held(value)
    cast = np.empty(np.shape(value), dtype)
    cast[...] = value
    return cast


def _combined(old: Any, value: Any, combine: Operator) -> Any:
    new = combine(old, value)
    if old.ndim and _kind(new.dtype) > _kind(old.dtype):
        refuse(f"NumPy does not put a result of {new.dtype} back into an array of {old.dtype}", "Cast one of them.")
    if new.shape != old.shape:
        refuse(f"a result of shape {new.shape} does not fit the items, of shape {old.shape}", "")
    return new


def _kind(dtype: Any) -> int:
    return next(rank for rank, kind in enumerate(_KINDS) if jnp.issubdtype(dtype, kind))


def _may_repeat(array: Any, parts: Index) -> bool:
    lists = [part for part in parts if np.ndim(part) and not is_mask(part)]
    if not lists or holds_traced(parts) or _selected_shape(array, parts) is None:
        return bool(lists)
    places = np.arange(array.size).reshape(array.shape)[parts]
    return bool(np.unique(places).size < places.size)


def _last_of_repeats(array: Any, parts: Index, value: Any) -> Any:
    """In NumPy the last value for an index stays, and in XLA any. So each repeat is given the last."""
    shape = jax.eval_shape(lambda: array[parts]).shape
    order = jnp.arange(math.prod(shape)).reshape(shape)
    last = jnp.zeros(array.shape, order.dtype).at[parts].max(order)[parts]
    return jnp.broadcast_to(value, shape).ravel()[last]


def _masked(array: Any, parts: Index, value: Any, combine: Operator | None) -> Any:
    """For a traced mask or slice. How many items it selects is not known, so they must all get the same value."""
    masks, others = [each for each in parts if is_mask(each)], tuple(each for each in parts if not is_mask(each))
    is_row = len(parts) == len(masks) == 1 and np.ndim(value) <= array.ndim - masks[0].ndim
    if len(masks) > 1 or not is_basic(others) or (np.ndim(value) and not is_row):
        refuse(
            "a traced mask or slice selects an unknown number of items, so it can only be given one value",
            "Use jnp.where, or lax.dynamic_update_slice.",
        )
    chosen = jnp.ones((), bool)
    for part, axis in with_axes(parts, array.ndim):
        if part is not None and part is not ...:
            along = part if is_mask(part) else _chosen(part, array.shape[axis - 1])
            chosen = chosen & jnp.reshape(along, (*np.shape(along), *[1] * (array.ndim - axis)))
    if combine:
        # What is not chosen must not put a NaN into a gradient.
        value = _combined(jnp.where(chosen, array, jnp.ones((), array.dtype)), value, combine)
    return jnp.where(chosen, _cast(value, array.dtype), array)


def _chosen(part: Any, size: Any) -> Any:
    positions = jnp.arange(size)
    if not isinstance(part, slice):
        return positions == jnp.where(part < 0, jnp.add(part, size), part)
    step = jnp.asarray(1 if part.step is None else part.step, int)
    low = jnp.where(step < 0, -1, 0)

    def bound(given: Any, is_start: bool) -> Any:
        if given is None:
            return jnp.where((step > 0) == is_start, low, low + size)
        given = jnp.asarray(given, int)
        return jnp.clip(jnp.where(given < 0, given + size, given), low, low + size)

    start, stop = bound(part.start, True), bound(part.stop, False)
    is_between = jnp.where(
        step > 0, (start <= positions) & (positions < stop), (stop < positions) & (positions <= start)
    )
    return is_between & ((positions - start) % step == 0)


def refuse(problem: str, hint: str) -> NoReturn:
    conversion = current()
    raise conversion.fail(conversion.refusal(problem, hint))
