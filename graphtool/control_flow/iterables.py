"""What a `for` can run over in the graph: arrays, and `range`, `enumerate` and `zip` of them."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphtool.control_flow import faults
from graphtool.control_flow.arithmetic import possible_values, stand_for
from graphtool.control_flow.branches import is_traced
from graphtool.control_flow.conversion import current
from graphtool.control_flow.possible_values import PossibleValues


@dataclass(frozen=True)
class Rows:
    length: Any
    """An int, a symbolic size, or a tracer."""
    arrays: Sequence[Any]
    item: Callable[[Any, Iterator[Any]], Any]
    """From the position, and a row of each array."""
    counts: bool
    """Whether an item depends on the position itself."""

    @property
    def is_traced(self) -> bool:
        return not isinstance(self.length, int) or any(map(is_traced, self.arrays))

    def at(self, position: Any) -> Any:
        arrays = map(jnp.asarray, self.arrays) if is_traced(position) else self.arrays
        return self.item(position, iter([array[position] for array in arrays]))

    def __iter__(self) -> Iterator[Any]:
        return map(self.at, range(self.length))


def as_rows(value: Any) -> Rows | None:
    if isinstance(value, Rows):
        return value
    if isinstance(value, range):
        return _counting(value.start, value.step, len(value))
    is_array = isinstance(value, jax.Array) or (isinstance(value, np.ndarray) and value.dtype.kind in "biufc")
    return Rows(value.shape[0], [value], lambda _, rows: next(rows), False) if is_array and value.ndim else None


def _counting(start: Any, step: Any, length: Any) -> Rows:
    def item(position: Any, _: Iterator[Any]) -> Any:
        offset = position if type(step) is int and step == 1 else position * step
        number = offset if type(start) is int and start == 0 else start + offset
        # It is a Python int even where the bounds are arrays.
        return number if possible_values(number) else stand_for(number, PossibleValues())

    return Rows(length, [], item, True)


def range_(*bounds: Any) -> Any:
    if not any(is_traced(each) or jax.export.is_symbolic_dim(each) for each in bounds):
        return range(*bounds)
    range(*[1] * len(bounds))
    start, stop, step = map(_integer, (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3])
    if type(step) is int and step == 1:
        return _counting(start, step, stop if type(start) is int and start == 0 else stop - start)
    range(0, 1, step if type(step) is int else 1)
    if is_traced(step) and faults.are_checked():
        current().unless(jnp.equal(step, 0), "the step of a range is 0", ())
    return _counting(start, step, -((start - stop) // step))


def _integer(bound: Any) -> Any:
    if jax.export.is_symbolic_dim(bound):
        return jnp.asarray(bound)
    if not is_traced(bound):
        return operator.index(bound)
    if bound.ndim or not (jnp.issubdtype(bound.dtype, jnp.integer) or bound.dtype == bool):
        raise TypeError(f"range takes integers, not an array of {bound.dtype} and shape {bound.shape}")
    # A narrow or unsigned type would wrap round where Python's int does not.
    return bound if bound.dtype == jnp.result_type(int) else bound.astype(int)


def enumerate_(iterable: Any, start: Any = 0) -> Any:
    rows = as_rows(iterable)
    if not rows:
        return enumerate(iterable, start)
    number = _counting(start, 1, rows.length).item
    return Rows(rows.length, rows.arrays, lambda i, given: (number(i, given), rows.item(i, given)), True)


def zip_(*iterables: Any, strict: bool = False) -> Any:
    parts = [rows for each in iterables if (rows := as_rows(each))]
    lengths = [each.length for each in parts]
    is_even = not any(map(is_traced, lengths)) and len(set(lengths)) == 1
    if len(parts) < len(iterables) or not any(each.is_traced for each in parts) or (strict and not is_even):
        return zip(*iterables, strict=strict)
    length = lengths[0]
    for other in () if is_even else lengths[1:]:
        length = (
            jnp.minimum(length, other) if is_traced(length) or is_traced(other) else jax.core.min_dim(length, other)
        )
    arrays = [array for each in parts for array in each.arrays]
    return Rows(
        length,
        arrays,
        lambda i, given: tuple(each.item(i, given) for each in parts),
        any(each.counts for each in parts),
    )


def reversed_(sequence: Any) -> Any:
    rows = as_rows(sequence)
    if not rows or not rows.is_traced:
        return reversed(sequence)
    arrays = [array[::-1] for array in rows.arrays]
    return Rows(
        rows.length, arrays, lambda i, given: rows.item(rows.length - 1 - i if rows.counts else i, given), rows.counts
    )
