"""Check arithmetic when the graph runs, where Python's or NumPy's numbers could give another result than JAX's."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import source_info_util

from graphtool.control_flow import faults, limits
from graphtool.control_flow.conversion import current
from graphtool.control_flow.limits import Limits

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
REDUCTIONS = ("sum", "prod", "cumsum", "cumprod", "dot")
REALS = (bool, int, float)
_DIVISIONS = ("truediv", "floordiv", "mod")
# The operators whose result can outgrow its type, as they are computed on floats.
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    "add": jnp.add,
    "sub": jnp.subtract,
    "mul": jnp.multiply,
    "neg": jnp.negative,
    "abs": jnp.abs,
    "pow": jnp.power,
    "truediv": jnp.divide,
    "floordiv": jnp.divide,
    "matmul": jnp.matmul,
    "lshift": lambda number, shift: jnp.multiply(number, jnp.exp2(shift)),
}
source_info_util.register_exclusion(__file__)


def limits_of(value: Any) -> Limits | None:
    """None for what is never a real Python number, and for anything in a graph that is only shown."""
    if not faults.are_checked():
        return None
    if type(value) in REALS:
        return Limits.around([value])
    conversion = current()
    if id(value) in conversion.limits:
        return conversion.limits[id(value)][1]
    return Limits().cut_to(value.dtype) if id(value) in conversion.numbers else None


def limit(value: Any, known: Limits | None) -> Any:
    if faults.are_checked() and isinstance(value, jax.core.Tracer) and not value.shape and _kind(value) in "biuf":
        current().limits[id(value)] = value, known and known.cut_to(value.dtype)
    return value


def checked(name: str, operands: Sequence[Any], result: Any) -> Any:
    """`result` is what JAX's operator of this name gave."""
    if not faults.are_checked() or not isinstance(result, jax.core.Tracer):
        return result
    conversion, known = current(), [each for each in map(limits_of, operands) if each]
    if len(known) == len(operands):
        return limit(result, Limits()) if name in COMPARISONS else _as_python(name, operands, known, result)
    if not all(type(each) in REALS or hasattr(each, "dtype") for each in operands):
        return result
    if known or conversion.numpy_types:
        for each in operands:
            conversion.note_numpy(each)
    if known:
        common = jnp.result_type(*operands)
        if jnp.issubdtype(common, jnp.integer):
            for each in operands:
                result = converted(each, common, result)
    if conversion.numpy_types and _kind(result) in "iu":
        result = _as_numpy(name, operands, result)
    return limit(result, None) if any(id(each) in conversion.numbers for each in operands) else result


def checked_reduction(name: str, array: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> Any:
    """NumPy sums and multiplies integers in 64 bits."""
    if not (faults.are_checked() and current().numpy_types) or _kind(array) not in "iu" or _kind(result) not in "iu":
        return result
    if kwargs.get("dtype") is not None or result.dtype.itemsize == 8:
        return result
    estimate = getattr(_floats(array), name)(*args, **kwargs)
    return current().unless(_has_wrapped(result, estimate), _overflows("a NumPy integer", result.dtype), result)


def converted(value: Any, dtype: Any, result: Any) -> Any:
    """`result`, once it is known that a traced value keeps its worth as a `dtype`."""
    if not faults.are_checked() or not isinstance(value, jax.core.Tracer) or value.dtype in (dtype, bool):
        return result
    known, whole = limits_of(value), Limits.of_type(dtype)
    if _kind(value) in "iu" and jnp.issubdtype(dtype, jnp.inexact):
        exact = _exact_integers(dtype)
        if (known or Limits.of_type(value.dtype)).is_within(exact):
            return result
        # The largest integers round up to a float that they cannot hold, which converts back to the largest.
        is_changed = jnp.not_equal(jnp.real(value.astype(dtype)).astype(value.dtype), value)
        is_changed |= jnp.equal(value, np.asarray(Limits.of_type(value.dtype).high, value.dtype))
        return current().unless(
            is_changed, f"an integer is promoted to {dtype}, and outgrows what that holds exactly", result
        )
    if not known or known.is_within(whole) or dtype == np.bool_:
        return result
    if jnp.issubdtype(dtype, jnp.inexact):
        is_changed = jnp.isfinite(value) & jnp.isinf(value.astype(dtype))
    else:
        is_changed = ~_is_between(jnp.trunc(value) if _kind(value) == "f" else value, whole)
    return current().unless(is_changed, _overflows("a Python number", dtype), result)


def _as_python(name: str, operands: Sequence[Any], known: Sequence[Limits], result: Any) -> Any:
    first, last = operands[0], operands[-1]
    is_integer = all(_kind(each) != "f" for each in operands)
    reach = limits.result_of(name, known, is_integer)
    if name in _DIVISIONS and known[-1].holds(0):
        result = current().unless(jnp.equal(last, 0), "a Python number is divided by zero", result)
    if name in ("lshift", "rshift") and known[-1].low < 0:
        result = current().unless(jnp.less(last, 0), "a Python int is shifted by a negative count", result)
    if name == "pow":
        result = _power(first, last, known, result)
    # Of the integers, only the lowest has a quotient that is out of range.
    is_safe = name in _DIVISIONS and is_integer and not known[-1].holds(-1)
    if not is_safe and not reach.is_within(Limits.of_type(result.dtype)):
        problem = _overflows("a Python number", result.dtype)
        if name == "round" and not is_integer:
            result = current().unless(~_is_between(first, Limits.of_type(result.dtype)), problem, result)
        elif name in _ON_FLOATS and _kind(result) == "f":
            is_wrong = functools.reduce(operator.and_, map(jnp.isfinite, operands), jnp.isinf(result))
            result = current().unless(is_wrong, problem, result)
        elif name in _ON_FLOATS:
            result = current().unless(_has_wrapped(result, _ON_FLOATS[name](*map(_floats, operands))), problem, result)
    if is_integer and _kind(result) in "iu":
        for each in operands:
            result = converted(each, result.dtype, result)
    return limit(result, reach)


def _power(base: Any, exponent: Any, known: Sequence[Limits], result: Any) -> Any:
    if known[1].low < 0 and _kind(result) != "f":
        return current().unless(
            jnp.less(exponent, 0), "a Python int to a negative power is a float, not an int", result
        )
    if known[1].low < 0 and known[0].holds(0):
        result = current().unless(
            jnp.equal(base, 0) & jnp.less(exponent, 0), "zero is raised to a negative power", result
        )
    if known[0].low < 0 and _kind(exponent) == "f":
        is_complex = jnp.less(base, 0) & jnp.not_equal(jnp.floor(exponent), exponent)
        result = current().unless(is_complex, "a power of a negative Python number is complex", result)
    if _kind(result) == "f" and _kind(base) != "f" and _kind(exponent) != "f":
        problem = f"a Python int outgrows what {result.dtype} holds exactly"
        result = current().unless(~_is_between(result, _exact_integers(result.dtype)), problem, result)
    return result


def _as_numpy(name: str, operands: Sequence[Any], result: Any) -> Any:
    last = operands[-1]
    known = limits_of(last) or Limits()
    if name in _DIVISIONS and known.holds(0):
        result = current().unless(jnp.equal(last, 0), "a NumPy integer is divided by zero", result)
    if name == "pow" and known.low < 0:
        result = current().unless(jnp.less(last, 0), "a NumPy integer is raised to a negative power", result)
    if name in _ON_FLOATS and current().has_narrowed_integers and result.dtype.itemsize == 4:
        estimate = _ON_FLOATS[name](*map(_floats, operands))
        result = current().unless(_has_wrapped(result, estimate), _overflows("a NumPy integer", result.dtype), result)
    return result


def _has_wrapped(result: Any, estimate: Any) -> Any:
    """An integer that has wrapped is off by a multiple of its type's range, which no rounding of a float comes near."""
    whole = Limits.of_type(result.dtype)
    return jnp.greater(jnp.abs(jnp.subtract(estimate, _floats(result))), (whole.high - whole.low) / 2)


def _is_between(value: Any, ends: Limits) -> Any:
    if _kind(value) == "f":
        return jnp.greater_equal(_floats(value), float(ends.low)) & jnp.less(_floats(value), float(ends.high + 1))
    ends = ends.cut_to(value.dtype)
    return jnp.greater_equal(value, ends.low) & jnp.less_equal(value, ends.high)


def _exact_integers(dtype: Any) -> Limits:
    largest = 2 ** (jnp.finfo(dtype).nmant + 1)  # type: ignore[no-untyped-call]
    return Limits(-largest, largest)


def _floats(value: Any) -> Any:
    return float(value) if type(value) in REALS else value.astype(float)


def _kind(value: Any) -> str:
    """NumPy's letter, which it has none of for bfloat16 or a key."""
    dtype = np.dtype(type(value)) if type(value) in REALS else value.dtype
    return "f" if jnp.issubdtype(dtype, jnp.floating) else getattr(dtype, "kind", "V")


def _overflows(what: str, dtype: Any) -> str:
    return f"{what} overflows {dtype}"
