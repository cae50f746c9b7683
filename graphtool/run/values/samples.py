"""What is kept of an array, to hold it against its counterpart in another run, and how far two such differ."""

import functools
import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from graphtool.exporters.jax.values import to_numpy
from graphtool.ir.report import Range
from graphtool.run.values.held import Array, RunValue, is_float, numbers
from graphtool.run.values.plan import Body, is_inexact
from graphtool.run.values.report import Difference

# How far one element's rounding may stand out: from the others' root mean square, and from their median relative error.
_DEVIATIONS, _MEDIANS = 5, 50


class Sample(NamedTuple):
    values: Array
    """The same elements in both runs."""
    shape: tuple[int, ...]
    range: Range | None
    """Of the whole array, if it has floats."""
    sums: Array | None = None
    """Where elements were left out: every element is in one of these sums, with a random sign."""


def tolerance_of(plan: Body) -> float:
    """Values have parted once half of the coarsest type's digits differ."""
    avals = (each.aval for step in plan.walk() for each in (*step.equation.invars, *step.equation.outvars))
    types = {aval.dtype for aval in avals if is_inexact(aval)} or {jnp.float32}
    finfo: Any = jnp.finfo
    return math.sqrt(max(float(finfo(each).eps) for each in types)) / 2


@functools.lru_cache(maxsize=256)
def _positions(size: int, most: int) -> Array:
    return np.sort(np.random.default_rng(0).choice(size, most, replace=False))


@functools.lru_cache(maxsize=256)
def _signs(count: int) -> Array:
    return np.random.default_rng(0).choice(np.array([-1.0, 1.0]), count)


def whole_of(value: RunValue) -> Sample:
    host = to_numpy(value.array)
    # The derivative with respect to an integer has a type with no bytes.
    values = np.zeros(0) if host.dtype.kind == "V" and not host.itemsize else host.reshape(-1)
    return Sample(values, host.shape, value.range if is_float(value.array) else None)


def sample_of(value: RunValue, most: int) -> Sample:
    whole = whole_of(value)
    if whole.values.size <= most:
        return whole._replace(values=whole.values.copy())
    terms = whole.values.real + whole.values.imag if whole.values.dtype.kind == "c" else numbers(whole.values)
    if not value.range.is_finite:
        terms = np.where(np.isfinite(terms), terms, 0)
    rows = len(terms) // most
    sums = np.einsum("i,ij->j", _signs(rows), terms[: rows * most].reshape(rows, most))
    sums[: len(terms) % most] += terms[rows * most :]
    return whole._replace(values=whole.values[_positions(len(terms), most)], sums=sums)


def difference(one: Sample, other: Sample, tolerance: float) -> Difference:
    if not one.values.size:
        return Difference(0, (), (0, 0))
    are_floats = one.range is not None and other.range is not None
    error, worst = (_of_floats if are_floats else _of_integers)(one.values, other.values, tolerance)
    size = math.prod(one.shape)
    position = worst if one.sums is None else _positions(size, len(one.values))[worst]
    index = tuple(map(int, np.unravel_index(position, one.shape)))
    pair = complex(one.values[worst]).real, complex(other.values[worst]).real
    found = Difference(error, index, pair, error > (tolerance if are_floats else 0))
    if found.is_apart or one.sums is None or other.sums is None:
        return found
    if one.range is not None and other.range is not None:
        of_ranges = _of_ranges(one.range, other.range)
        if of_ranges.error > tolerance:
            return of_ranges._replace(is_apart=True)
    error, _ = (_of_floats if are_floats else _of_integers)(one.sums, other.sums, tolerance)
    return Difference(error, (), (), True) if error > (tolerance if are_floats else 0) else found


def _of_integers(one: Array, other: Array, tolerance: float) -> tuple[float, int]:
    """The share of the elements that differ, and the first of them."""
    differs = one != other
    return float(differs.mean()), int(differs.argmax())


def _of_floats(one: Array, other: Array, tolerance: float) -> tuple[float, int]:
    """The relative error, of all the elements or of those that are beyond the tolerance, and the worst element."""
    first, second = (each.astype(complex if each.dtype.kind == "c" else float) for each in (one, other))
    differs = (first != second) & ~(np.isnan(first) & np.isnan(second))
    if not differs.any():
        return 0, 0
    is_finite = np.isfinite(first) & np.isfinite(second)
    if (differs & ~is_finite).any():
        return math.inf, int((differs & ~is_finite).argmax())
    first, second = np.where(is_finite, first, 0), np.where(is_finite, second, 0)
    sizes = np.maximum(abs(first), abs(second))
    # Scaled, since the squares of large f64 values overflow.
    unit = sizes.max()
    gaps = abs(first / unit - second / unit)
    error = float(np.linalg.norm(gaps) / max(np.linalg.norm(each / unit) for each in (first, second)))
    if error > tolerance:
        return error, int(gaps.argmax())
    # Many right elements, or one huge one, hide a wrong one from the norm. One near 0 is judged by the usual size.
    sizes /= unit
    usual = np.quantile(sizes[sizes > 0], 0.5, method="lower")
    of_differing = float(np.linalg.norm(gaps) / np.linalg.norm(np.maximum(sizes, usual)[differs]))
    if of_differing > tolerance:
        return of_differing, int(gaps.argmax())
    rounding = _DEVIATIONS * np.linalg.norm(gaps) / math.sqrt(np.count_nonzero(differs))
    own = gaps / np.maximum(sizes, max(usual, rounding))
    worst = int(own.argmax())
    if own[worst] > max(tolerance, _MEDIANS * np.median(own[sizes > 0])):
        return float(gaps[worst] / sizes[worst]), worst
    return error, int(gaps.argmax())


def _of_ranges(one: Range, other: Range) -> Difference:
    if (one.nan, one.inf) != (other.nan, other.inf):
        return Difference(math.inf, (), (_worst_in(one), _worst_in(other)))
    scale = max(one.magnitude, other.magnitude)
    ends = ((one.low, other.low), (one.high, other.high)) if scale and one.has_numbers else ()
    return max([Difference(0, (), (0, 0)), *(Difference(abs(pair[0] - pair[1]) / scale, (), pair) for pair in ends)])


def _worst_in(found: Range) -> float:
    return math.nan if found.nan else math.inf if found.inf else found.high
