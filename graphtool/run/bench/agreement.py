"""Whether two calls gave the same values, allowing for the order in which floats were rounded."""

import math
from typing import Any

import numpy as np

from graphtool.run.bench.engines.records import CallResults
from graphtool.support.mismatch import first_mismatch

# What should be zero comes out as a few roundings of the values that cancelled.
_ROUNDINGS = 8
_SAMPLE_SIZE = 1 << 20


def have_same_shapes(one: CallResults, other: CallResults) -> bool:
    return _shapes(one) == _shapes(other)


def are_finite(values: CallResults) -> bool:
    return all(np.isfinite(each).all() for each in values.arrays.values() if _is_inexact(each))


def difference(values: CallResults, reference: CallResults) -> str:
    """Empty where they match. Floats must agree in half the digits of the coarsest type, and all else exactly."""
    if not have_same_shapes(values, reference):
        return "in the number or the shapes of its results"
    epsilon = max(values.epsilon, reference.epsilon)
    with np.errstate(all="ignore"):
        scales = {name: _scale(each) for name, each in reference.arrays.items()}
        noise = _ROUNDINGS * epsilon * max([1.0, *scales.values()])
    relative = math.sqrt(epsilon)
    for name, expected in reference.arrays.items():
        actual = values.arrays[name]
        if _is_inexact(actual) or _is_inexact(expected):
            at = first_mismatch(actual, expected, relative, relative * scales[name] + noise)
        else:
            at = first_mismatch(actual, expected)
        if at is not None:
            place = f"{name} at {list(at)}" if at else name
            return f"in {place}: {actual[at]!s} against {expected[at]!s}"
    return ""


def _shapes(values: CallResults) -> dict[str, tuple[int, ...]]:
    return {name: each.shape for name, each in values.arrays.items()}


def _is_inexact(array: Any) -> bool:
    return array.dtype.kind in "fc"


def _scale(array: Any) -> float:
    """A typical size of its elements, which a few huge ones do not raise. Many raise it a thousand times less."""
    sample = array.reshape(-1)[:: max(array.size // _SAMPLE_SIZE, 1)]
    finite = np.abs(sample[np.isfinite(sample)]) if _is_inexact(array) else np.empty(0)
    typical = float(np.median(finite)) if finite.size else 0.0
    return min(typical, max(1.0, typical / 1000))
