"""A sum that starts as a Python zero has its arrays' shape in the graph, even on a path that adds none.

So a flag goes with it, which says that Python would still have the scalar. An operator works on both alike, and any
other use of the array is an error while the flag is set.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np

from graphtool.control_flow import faults
from graphtool.control_flow.conversion import current


def flagged(array: Any, is_scalar: Any) -> Any:
    conversion = current()
    problem = conversion.located(
        "a sum is used as an array while it is still the Python number that it started as. Start it from jnp.zeros"
    )
    with conversion.memories.paused():
        guarded = faults.after(faults.fault_where(is_scalar, problem).check(is_lazy=True), array)
    if conversion.is_watching:
        sharing = conversion.memories.of(array)
        conversion.memories.record(guarded, sharing.memories, sharing.missed)
    conversion.zero_sums[id(guarded)] = guarded, array, is_scalar
    return guarded


def parts(value: Any) -> Sequence[Any]:
    """The array and its flag, or the value alone if it has none."""
    entry = current().zero_sums.get(id(value))
    return entry[1:] if entry else (value,)


def operated(operate: Callable[[Sequence[Any]], Any], operands: Sequence[Any]) -> Any:
    """For an operator that works on each element alone."""
    taken = list(map(parts, operands))
    flags = [each[1] for each in taken if len(each) == 2]
    if not flags:
        return operate(operands)
    shapes = {np.shape(each[0]) for each in taken} - {()}
    if len(shapes) > 1:
        return operate(operands)
    result = operate([each[0] for each in taken])
    if result is NotImplemented or any(len(each) == 1 and np.shape(each[0]) for each in taken):
        return result
    return flagged(result, functools.reduce(jnp.logical_and, flags))
