"""All that converted code calls, as `ag`."""

import sys
from typing import Any

import jax
import numpy as np

from graphtool.control_flow.arithmetic import possible_values
from graphtool.control_flow.branches import and_, both, either, if_, is_traced, max_, min_, not_, or_
from graphtool.control_flow.common_form import UNUSED
from graphtool.control_flow.conversion import current
from graphtool.control_flow.iterables import enumerate_, range_, reversed_, zip_
from graphtool.control_flow.loops import for_, while_
from graphtool.control_flow.places import item, place, returned, unnamed
from graphtool.control_flow.traced_string import TracedString

__all__ = [
    "UNUSED",
    "and_",
    "both",
    "caught",
    "either",
    "enumerate_",
    "for_",
    "if_",
    "index",
    "item",
    "known",
    "max_",
    "min_",
    "not_",
    "number",
    "or_",
    "place",
    "print_",
    "range_",
    "returned",
    "reversed_",
    "unnamed",
    "while_",
    "zip_",
]

index = np.s_


def print_(*values: Any, **options: Any) -> None:
    """Silent in the runs of a loop's body that only find its types."""
    conversion = current()
    if conversion.is_probing:
        conversion.muted_prints += 1
    else:
        print(*values, **options)


def caught() -> None:
    """Starts each `except` block, which is not for errors that Python would not have met."""
    conversion, error = current(), sys.exception()
    is_ours = isinstance(error, (jax.errors.JAXTypeError, jax.errors.JAXIndexError)) and conversion.promoted
    if isinstance(error, Exception) and (
        is_ours or error is conversion.failure or conversion.explained(error) is not error
    ):
        raise conversion.fail(error) from None


def known(value: Any) -> Any:
    """For where a tracer would pass without an error, and give another answer than the Python value it stands for."""
    if not is_traced(value) and not isinstance(value, TracedString):
        return value
    conversion = current()
    is_derived = bool(conversion.promoted) and getattr(value, "weak_type", False) and not value.shape
    is_flag = possible_values(value) is not None and value.dtype == bool
    if isinstance(value, TracedString) or id(value) in conversion.promoted or is_derived or is_flag:
        problem = "a value that depends on a traced condition or loop is needed as a Python value"
        raise conversion.fail(conversion.refusal(problem, "Compare it with ==, compute with it, or return it."))
    return value


def number(value: Any) -> Any:
    """In Python True + True is 2. In JAX it is True."""
    return value * 1 if is_traced(value) and value.dtype == bool and not value.shape else value
