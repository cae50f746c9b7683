"""Write Python values, and arrays that are short enough to read, as expressions."""

import enum
import math
from collections.abc import Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend import core

NAMESPACE = {"jax": jax, "jnp": jnp, "lax": lax, "np": np}
"""What every expression may use."""

_HOMES = {"lax": lax, "lax.linalg": lax.linalg, "jax.sharding": jax.sharding}


class NoSourceError(Exception):
    """Something has no expression. The argument says what, as a noun."""


def call(function: str, /, *arguments: str, **keywords: str) -> str:
    return f"{function}({', '.join([*arguments, *(f'{key}={text}' for key, text in keywords.items())])})"


def tuple_of(items: Iterable[str]) -> str:
    listed = list(items)
    return f"({listed[0]},)" if len(listed) == 1 else f"({', '.join(listed)})"


def list_of(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def dict_of(items: Iterable[tuple[Any, str]]) -> str:
    return f"{{{', '.join(f'{spell(key)}: {text}' for key, text in items)}}}"


def packed(items: Iterable[str]) -> str:
    """One value alone, and any other number as a tuple."""
    listed = list(items)
    return listed[0] if len(listed) == 1 else tuple_of(listed)


def public_name(name: str, value: object = None) -> str | None:
    """Where JAX offers something of this name; with `value`, only if it is that very thing."""
    for path, home in _HOMES.items():
        if name in vars(home) and (value is None or vars(home)[name] is value):
            return f"{path}.{name}"
    return None


def spell(value: Any) -> str:
    kind = type(value)
    if value is None or kind in (bool, int, str, bytes):
        return repr(value)
    if kind is float:
        if math.isfinite(value):
            return repr(value)
        return f"-np.{abs(value)}" if math.copysign(1, value) < 0 else f"np.{abs(value)}"
    if kind is complex:
        return f"complex({spell(value.real)}, {spell(value.imag)})"
    if kind in (tuple, list):
        return (tuple_of if kind is tuple else list_of)(map(spell, value))
    if kind is dict:
        return dict_of((key, spell(item)) for key, item in value.items())
    if isinstance(value, np.dtype):
        return dtype_text(value)
    if isinstance(value, np.generic) and value.dtype.kind in "biufc":
        return spell(value.item())
    if isinstance(value, core.Primitive) and (name := public_name(f"{value.name}_p", value)):
        return name
    return _spell_object(value)


def _spell_object(value: Any) -> str:
    kind = type(value)
    if kind is jax.P:
        return call("jax.P", *map(spell, value))
    if name := public_name(kind.__name__, kind):
        if isinstance(value, enum.Enum):
            return f"{name}.{value.name}"
        if hasattr(value, "_asdict"):
            fields = {
                key: item for key, item in value._asdict().items() if (key, item) not in kind._field_defaults.items()
            }
            return call(name, **{key: spell(item) for key, item in fields.items()})
    raise NoSourceError(f"a value of type {kind.__name__}")


def dtype_text(dtype: np.dtype[Any]) -> str:
    return "jax.dtypes.float0" if dtype == jax.dtypes.float0 else f"jnp.{dtype.name}"


def numbers(array: np.ndarray[Any, Any]) -> str | None:
    """A Python number, or nested lists of them. None where that would lose a bit, as of a NaN's payload."""
    for write in (_shortest, _widest):
        text = _nested(array, write)
        with np.errstate(all="ignore"):
            if np.array(eval(text, {"np": np}), array.dtype).tobytes() == array.tobytes():
                return text
    return None


def _nested(array: Any, write: Any) -> str:
    return list_of(_nested(row, write) for row in array) if array.ndim else spell(write(array[()]))


def _shortest(element: Any) -> Any:
    exact = _widest(element)
    return type(exact)(str(element)) if isinstance(exact, (float, complex)) else exact


def _widest(element: Any) -> Any:
    return element.item()
