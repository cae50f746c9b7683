"""Hold arithmetic to Python's rules where its operands are tracers that stand for Python numbers.

Python itself is the judge: an operator is tried on the values that its operands may have. For the length of a call
a tracer's operators lead here, which also covers `pow`, `divmod`, `round`, `sum` and `+=`. What cannot be
told while tracing is left to `number_checks`.
"""

import contextlib
import dataclasses
import itertools
import math
import operator
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import source_info_util

from graphtool.control_flow import faults, number_checks, zero_sums
from graphtool.control_flow.conversion import active, current
from graphtool.control_flow.hooks import Hooks
from graphtool.control_flow.number_checks import COMPARISONS, REALS, REDUCTIONS
from graphtool.control_flow.other_names import require_one_name
from graphtool.control_flow.possible_values import FLAG, PossibleValues

_BITWISE = ("and", "or", "xor")
_BINARY = ("add", "sub", "mul", "truediv", "floordiv", "mod", "divmod", "pow", "lshift", "rshift", "matmul", *_BITWISE)
_UNARY = ("neg", "pos", "abs", "invert", "round")
# No integer of the graph's has this many bits, and Python would take long to find out.
_MAX_EXPONENT = 1_000
_FOLDER = os.path.dirname(__file__)
_JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep
_CHECKING_FILES = (faults.__file__, number_checks.__file__)
_CHOOSE_A_TYPE = "Use a float, turn x64 on, or ask for JAX's arithmetic with jnp.int32(n)."

_originals = {
    method: getattr(jax.core.Tracer, method)
    for name in (*COMPARISONS, *_BINARY, *(f"r{each}" for each in _BINARY), *_UNARY)
    if hasattr(jax.core.Tracer, method := f"__{name}__")
}
source_info_util.register_exclusion(__file__)


def possible_values(value: Any) -> PossibleValues | None:
    """None for what is not a real Python number, and stands for none."""
    if type(value) in REALS:
        return PossibleValues.of([value])
    return current().numbers.get(id(value), (None, None))[1]


def stand_for(value: Any, possible: PossibleValues) -> Any:
    if isinstance(value, jax.core.Tracer) and not value.shape and getattr(value.dtype, "kind", "V") in "biuf":
        if not all(fits(each, value.dtype) for each in possible.values):
            _refuse(f"a Python number may reach {_shown(possible.largest)} here, which outgrows {value.dtype}")
        current().numbers[id(value)] = value, possible
    return value


def mark_tested(value: Any) -> None:
    if possible := possible_values(value):
        stand_for(value, dataclasses.replace(possible, is_tested=True))


def fits(number: Any, dtype: Any) -> bool:
    if jnp.issubdtype(dtype, jnp.integer):
        return bool(jnp.iinfo(dtype).min <= number <= jnp.iinfo(dtype).max)  # type: ignore[no-untyped-call]
    if jnp.issubdtype(dtype, jnp.floating):
        return not float(jnp.finfo(dtype).max) < abs(number) < math.inf  # type: ignore[no-untyped-call]
    return True


def python_rules() -> contextlib.AbstractContextManager[None]:
    return _HOOKS.installed()


def _checked(method: str) -> Callable[..., Any]:
    original, name = _originals[method], method.strip("_")
    is_reflected = name[0] == "r" and name[1:] in _BINARY

    plain_name = name[1:] if is_reflected else name

    def in_pythons_order(operands: Sequence[Any]) -> Sequence[Any]:
        return operands[::-1] if is_reflected else operands

    def by_jaxs_rules(operands: Sequence[Any]) -> Any:
        result = original(*operands)
        if name.endswith("divmod") and result is not NotImplemented:
            pairs = zip(("floordiv", "mod"), result, strict=True)
            return tuple(number_checks.checked(part, in_pythons_order(operands), each) for part, each in pairs)
        return number_checks.checked(plain_name, in_pythons_order(operands), result)

    def checked(*operands: Any) -> Any:
        conversion, file = active.get(), sys._getframe(1).f_code.co_filename
        if not conversion or file.startswith(_JAX_FOLDER) or file in _CHECKING_FILES:
            return original(*operands)
        # A library may hold the same tracer as an array, and count on JAX's rules. So its results are only checked.
        is_users = file.startswith(_FOLDER) or conversion.frames.is_users(file)
        if is_users and id(operands[0]) in conversion.numbers and all(map(possible_values, operands)):
            return _apply(plain_name, in_pythons_order(operands))
        may_be_in_place = is_reflected and conversion.is_watching and isinstance(operands[1], np.ndarray)
        # With one of JAX's arrays on the right, NumPy makes a new array too.
        if may_be_in_place and (number_checks.limits_of(operands[0]) or conversion.numpy_types):
            require_one_name(conversion, operands[1], sys._getframe(1))
        if plain_name in ("matmul", "divmod"):
            return by_jaxs_rules(operands)
        return zero_sums.operated(by_jaxs_rules, operands)

    return checked


def _checked_reduction(name: str) -> Callable[..., Any]:
    def checked(array: Any, *args: Any, **kwargs: Any) -> Any:
        original = _HOOKS.originals[jax.core.Tracer, name]
        result = original(array, *args, **kwargs) if original else array.__getattr__(name)(*args, **kwargs)
        if not active.get() or sys._getframe(1).f_code.co_filename.startswith(_JAX_FOLDER):
            return result
        return number_checks.checked_reduction(name, array, args, kwargs, result)

    return checked


def _apply(name: str, operands: Sequence[Any]) -> Any:
    if len(operands) == 3:
        _refuse("pow with three arguments needs Python values", "Use a ** b % c.")
    if name == "divmod":
        return _apply("floordiv", operands), _apply("mod", operands)
    known = [each for each in map(possible_values, operands) if each]
    if name in COMPARISONS:
        for operand in operands:
            mark_tested(operand)
    may_be_array = any(each.may_be_array for each in known)
    kinds = [jnp.dtype(getattr(each, "dtype", type(each))).kind for each in operands]
    if name in COMPARISONS or (name in _BITWISE and set(kinds) == {"b"}):
        result = number_checks.checked(name, operands, _in_graph(name, operands))
        return result if may_be_array else stand_for(result, FLAG)
    if name == "invert" and kinds == ["b"]:
        _refuse("~ of a Python bool is -1 or -2, and of JAX's it is the opposite", "Use not, or jnp.logical_not.")
    is_integer = "f" not in kinds
    values = _in_python(name, known, is_same=operands[0] is operands[-1])
    if is_integer and not may_be_array:
        _require_bounded(name, known)
    given = operands
    operands = [jnp.multiply(each, 1) if _is_traced(each) and each.dtype == bool else each for each in operands]
    if name == "pow" and is_integer and any(each < 0 for each in known[1].values):
        if may_be_array:
            _refuse("to a negative power a Python int gives a float, and JAX's does not", "Make the base a float.")
        operands[0] = jnp.multiply(operands[0], 1.0) if _is_traced(operands[0]) else float(operands[0])
    if name in ("add", "sub") and is_integer and not any(each.is_bounded for each in known):
        current().compounding_sums += 1
    result = number_checks.checked(name, given, _in_graph(name, operands))
    return stand_for(result, _result(name, known, values, is_integer))


def _in_graph(name: str, operands: Sequence[Any]) -> Any:
    try:
        if _is_traced(operands[0]):
            return _originals[f"__{name}__"](*operands)
        return _originals[f"__r{name}__"](*operands[::-1])
    except OverflowError:
        _refuse("a Python int here is too large for the graph's")


def _in_python(name: str, known: Sequence[PossibleValues], is_same: bool) -> list[Any]:
    function: Callable[..., Any] = round if name == "round" else getattr(operator, f"__{name}__")
    columns = [each.values for each in known]
    last, results = known[-1], []
    # Dividing by a loop's count is everyday code, and what goes wrong there shows as NaN or infinity.
    may_raise = (
        last.is_tested or last.may_be_array or (name == "truediv" and (not last.is_bounded or known[0].may_be_array))
    )
    for values in zip(*columns, strict=True) if is_same else itertools.product(*columns):
        try:
            if name in ("pow", "lshift") and values[1] > _MAX_EXPONENT and abs(values[0]) > (1 if name == "pow" else 0):
                values = (values[0], _MAX_EXPONENT)
            results.append(function(*values))
        except OverflowError:
            _refuse("a Python number here may be too large for the graph's")
        except (ZeroDivisionError, ValueError) as error:
            if not (may_raise or (name == "pow" and known[0].is_tested)):
                _refuse(
                    f"Python may raise {type(error).__name__} here, and a graph cannot raise", "Test the value first."
                )
    if any(isinstance(each, complex) for each in results) and not known[0].is_tested:
        _refuse("this power may be complex in Python, and NaN in the graph", "Make the base complex, or test its sign.")
    return [each for each in results if not isinstance(each, complex)]


def _require_bounded(name: str, known: Sequence[PossibleValues]) -> None:
    """A few dozen trips of a loop take a power or a shift out of range."""
    if name in ("pow", "lshift") and not known[1].is_bounded:
        is_sign = name == "pow" and known[0].is_complete and set(known[0].values) <= {-1, 1}
        if not is_sign:
            what = "exponent" if name == "pow" else "shift"
            _refuse(f"this {what} of a Python int has no known bounds, so the result may not fit the graph's integers")


def _result(name: str, known: Sequence[PossibleValues], values: list[Any], is_integer: bool) -> PossibleValues:
    result = dataclasses.replace(known[0].union(known[-1]), values=())
    if result.is_complete:
        return result.having(values)
    divisor = known[-1]
    if name == "mod" and is_integer and divisor.is_bounded and not result.may_be_array and divisor.values:
        remainders = range(min(int(divisor.values[0]) + 1, 0), max(int(divisor.values[-1]), 1))
        return dataclasses.replace(result, is_bounded=True).having(remainders)
    # For the other operators the extremes of the result come of the operands' extremes.
    return (result.unbounded() if name in ("mod", *_BITWISE) else result).having(values)


def _is_traced(value: object) -> bool:
    return isinstance(value, jax.core.Tracer)


def _shown(number: Any) -> str:
    return f"{number:.3g}" if number < 1e300 else "over 1e+300"


def _refuse(problem: str, hint: str = _CHOOSE_A_TYPE) -> NoReturn:
    conversion = current()
    raise conversion.fail(conversion.refusal(problem, hint))


_HOOKS = Hooks(
    {(jax.core.Tracer, method): _checked(method) for method in _originals}
    | {(jax.core.Tracer, name): _checked_reduction(name) for name in REDUCTIONS}
)
