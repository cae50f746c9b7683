"""Find the one form that several values of a variable can all take in the graph.

    0 and f32[3]'s sum    give    a slot of f32[]
    {"n": 1, "w": w} and {"n": 2, "w": w}    give    {"n": a slot of i32[], "w": w}

A form is a `Slot`, `Strings`, a `Contents` of forms, or any other value, which stands for itself.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from graphtool.control_flow import faults, limits, zero_sums
from graphtool.control_flow.arithmetic import fits, possible_values, stand_for
from graphtool.control_flow.conversion import current
from graphtool.control_flow.limits import Limits
from graphtool.control_flow.number_checks import converted, limit, limits_of
from graphtool.control_flow.possible_values import ARRAY, PossibleValues
from graphtool.control_flow.traced_string import TracedString
from graphtool.control_flow.variables import MISSING
from graphtool.errors import shorten
from graphtool.ir.types import array_type, element_name

_SCALARS = (bool, int, float, complex)


class _Unused:
    def __repr__(self) -> str:
        return "UNUSED"


UNUSED: Any = _Unused()
"""The value of a variable that will not be read before it is set again. It agrees with any other."""


class MismatchError(Exception):
    def __init__(self, one: Any, other: Any) -> None:
        self.one, self.other = _described(one), _described(other)
        if self.one == self.other:
            self.other = "another"


@dataclass(frozen=True)
class Slot:
    shape: tuple[Any, ...]
    dtype: Any
    is_weak: bool
    varying: frozenset[Any] = frozenset()
    """The axes of a `shard_map` along which it differs."""
    is_python: bool = False
    """Plain Python would have a Python number here, every time."""
    possible: PossibleValues = field(default=ARRAY, compare=False)
    limits: Limits | None = None
    is_zero_sum: bool = False
    """Plain Python may still have a scalar here. A second array says whether it does."""

    @property
    def flag(self) -> "Slot":
        return Slot((), np.dtype(bool), False, self.varying)

    @property
    def abstract(self) -> Any:
        plain = jax.ShapeDtypeStruct(self.shape, self.dtype, weak_type=self.is_weak)
        return jax.eval_shape(lambda: self.fitted(UNUSED)) if self.varying else plain

    def fitted(self, value: Any) -> Any:
        value = self._typed(value)
        missing = self.varying and self.varying - jax.typeof(value).manual_axis_type.varying
        return jax.lax.pcast(value, tuple(sorted(missing)), to="varying") if missing else value

    def _typed(self, value: Any) -> Any:
        if not self.is_weak:
            return (
                jnp.zeros(self.shape, self.dtype)
                if value is UNUSED
                else jnp.broadcast_to(_cast(value, self.dtype), self.shape)
            )
        one = self.dtype.type(1).item()
        if value is UNUSED or type(value) in _SCALARS:
            value = one * (0 if value is UNUSED else value)
            return jnp.full(self.shape, value) if self.shape else value
        return value if value.dtype == self.dtype else value * one


@dataclass(frozen=True)
class Strings:
    options: tuple[str, ...]

    def fitted(self, value: Any) -> Any:
        if not isinstance(value, TracedString):
            return np.int32(0 if value is UNUSED else self.options.index(value))
        numbers = [np.int32(self.options.index(each)) for each in value.options]
        return value.index if numbers == list(range(len(numbers))) else value.look_up(numbers)


@dataclass(frozen=True, eq=False)
class Contents:
    """A container's contents at one moment."""

    structure: Any
    keys: tuple[Any, ...] | None
    """A dict's, in its own order. JAX would sort them."""
    children: tuple[Any, ...]
    original: Any = None


def _cast(value: Any, dtype: Any) -> Any:
    if type(value) in _SCALARS:
        return np.asarray(value, dtype)
    is_right = value.dtype == dtype and not jax.typeof(value).weak_type
    return value if is_right else jax.lax.convert_element_type(value, dtype)


def frozen(value: Any, within: tuple[int, ...] = ()) -> Any:
    """So that later changes to its containers do not show."""
    if isinstance(value, (TracedString, jax.Array, jax.core.Tracer, *_SCALARS)) or value is None or id(value) in within:
        return value
    within += (id(value),)
    if type(value) is dict:
        return Contents(dict, tuple(value), tuple(frozen(each, within) for each in value.values()), value)
    visits = iter([False])
    children, structure = jax.tree.flatten(value, is_leaf=lambda _: next(visits, True))
    if len(children) == 1 and children[0] is value:
        return value
    return Contents(structure, None, tuple(frozen(each, within) for each in children), value)


def leaves(form: Any) -> Iterator[Any]:
    if isinstance(form, Contents):
        for child in form.children:
            yield from leaves(child)
    else:
        yield form.index if isinstance(form, TracedString) else form


def join(one: Any, other: Any, from_zero: bool = False) -> Any:
    """With `from_zero`, a Python zero in `one` may take any shape, as the start of a sum does."""
    if one is other:
        return one
    if one is UNUSED or other is UNUSED:
        return _opened(other if one is UNUSED else one)
    if isinstance(one, Contents) and isinstance(other, Contents):
        if one.original is other.original is not None:
            # The same object, whose changed entries are variables of their own.
            return one
        if one.structure != other.structure or set(one.keys or ()) != set(other.keys or ()):
            raise MismatchError(one, other)
        if one.keys != other.keys and faults.are_checked():
            raise MismatchError(one, other)
        pairs = zip(one.children, in_order(other, one), strict=True)
        return Contents(one.structure, one.keys, tuple(join(*pair, from_zero) for pair in pairs))
    if type(one) is type(other) and type(one) in (*_SCALARS, str, bytes, range) and repr(one) == repr(other):
        return one
    if _options(one) and _options(other):
        return Strings(tuple(dict.fromkeys(_options(one) + _options(other))))
    first, second = _slot(one), _slot(other)
    if (
        not first
        or not second
        or (first.shape != second.shape and not (from_zero and type(one) in _SCALARS and one == 0))
    ):
        raise MismatchError(one, other)
    dtype, is_weak = first.dtype, first.is_weak and second.is_weak
    try:
        if first.dtype != second.dtype:
            kinds = [each.dtype.type(0).item() if each.is_weak else each.dtype for each in (first, second)]
            dtype, is_weak = jax.dtypes.result_type(*kinds, return_weak_type_flag=True)
        is_exact = _holds(dtype, one, first) and _holds(dtype, other, second)
    except (TypeError, ValueError, OverflowError):
        is_exact = False
    if not is_exact or (faults.are_checked() and _wrap_differently(first, second)):
        raise MismatchError(one, other)
    current().note_numpy(one)
    current().note_numpy(other)
    is_python, possible = first.is_python and second.is_python, first.possible.union(second.possible)
    is_zero_sum = faults.are_checked() and (first.shape != second.shape or first.is_zero_sum or second.is_zero_sum)
    known = None if second.shape else limits.union(first.limits, second.limits)
    return Slot(second.shape, dtype, is_weak, first.varying | second.varying, is_python, possible, known, is_zero_sum)


def _wrap_differently(one: Slot, other: Slot) -> bool:
    are_integers = all(jnp.issubdtype(each.dtype, jnp.integer) and not each.is_weak for each in (one, other))
    return are_integers and one.dtype != other.dtype


def _holds(dtype: Any, form: Any, slot: Slot) -> bool:
    if type(form) is int:
        return bool(np.asarray(form, dtype).item() == form)
    if type(form) is float:
        return fits(form, dtype)
    if isinstance(form, (np.ndarray, np.generic)) and form.dtype.kind in "iu" and faults.are_checked():
        return bool(np.array_equal(form.astype(dtype), form))
    is_integer = all(jnp.issubdtype(each, jnp.integer) for each in (dtype, slot.dtype))
    return not is_integer or slot.is_weak or np.can_cast(slot.dtype, dtype)


def in_order(tree: Contents, like: Contents) -> tuple[Any, ...]:
    if tree.keys is None or like.keys is None:
        return tree.children
    return tuple(map(dict(zip(tree.keys, tree.children, strict=True)).__getitem__, like.keys))


def _opened(form: Any) -> Any:
    """With a slot for whatever is traced."""
    if isinstance(form, Contents):
        return Contents(form.structure, form.keys, tuple(map(_opened, form.children)))
    if isinstance(form, TracedString):
        return Strings(form.options)
    return (isinstance(form, jax.core.Tracer) and _slot(form)) or form


def _options(form: Any) -> tuple[str, ...]:
    if isinstance(form, (TracedString, Strings)):
        return form.options
    return (form,) if type(form) is str else ()


def _slot(form: Any) -> Slot | None:
    if isinstance(form, Slot):
        return form
    is_numpy = isinstance(form, (np.ndarray, np.generic)) and form.dtype.kind not in "OSU"
    if not (is_numpy or type(form) in _SCALARS or isinstance(form, jax.Array)) or isinstance(form, jax.Ref):
        return None
    aval = jax.typeof(0 if type(form) is int else form)
    is_weak = aval.weak_type and aval.dtype != bool
    possible = possible_values(form) or (PossibleValues() if is_weak and not aval.shape else ARRAY)
    is_python = type(form) in _SCALARS or id(form) in current().promoted or not possible.may_be_array
    varying, is_zero_sum = aval.manual_axis_type.varying, len(zero_sums.parts(form)) == 2
    return Slot(aval.shape, aval.dtype, is_weak, varying, is_python, possible, limits_of(form), is_zero_sum)


def with_slots(form: Any, change: Callable[[Slot, int], Slot]) -> Any:
    """`change` also gets each slot's position among `slots(form)`."""
    position = 0

    def changed(form: Any) -> Any:
        nonlocal position
        if isinstance(form, Contents) and form.original is None:
            return replace(form, children=tuple(map(changed, form.children)))
        new = change(form, position) if isinstance(form, Slot) else form
        position += len(slots(form))
        return new

    return changed(form)


def slots(form: Any) -> list[Slot]:
    index = Slot((), np.dtype("int32"), False)
    found = []
    for each in leaves(form):
        if isinstance(each, Slot):
            found += [each, each.flag] if each.is_zero_sum else [each]
        elif isinstance(each, Strings):
            found.append(index)
    return found


def is_same(one: Any, other: Any) -> bool:
    if isinstance(one, Contents) and isinstance(other, Contents) and one is not other:
        return one.original is other.original and all(map(is_same, one.children, other.children))
    return one is other or (isinstance(one, (Slot, Strings)) and one == other)


def fitted(form: Any, value: Any, live: Callable[[Any], Any] = lambda leaf: leaf) -> list[Any]:
    """The arrays that put a frozen value into the form's slots. `live` replaces the tracers of a finished trace."""
    if isinstance(form, Contents) and form.original is None:
        children = in_order(value, form) if isinstance(value, Contents) else [UNUSED] * len(form.children)
        return [array for pair in zip(form.children, children, strict=True) for array in fitted(*pair, live)]
    if isinstance(form, Strings):
        return [
            form.fitted(TracedString(live(value.index), value.options) if isinstance(value, TracedString) else value)
        ]
    if not isinstance(form, Slot):
        return []
    original, *flag = zero_sums.parts(value)
    array = live(original)
    if array is not original and (known := limits_of(original)):
        limit(array, known)
    arrays = [converted(array, form.dtype, form.fitted(array))]
    if form.is_zero_sum:
        arrays.append(form.flag.fitted(live(flag[0]) if flag else type(value) in _SCALARS))
    return arrays


def in_slots(form: Any, value: Any) -> list[Any]:
    """What a frozen value has for each of the form's slots, as it is."""
    if isinstance(form, Contents) and form.original is None:
        children = in_order(value, form) if isinstance(value, Contents) else [UNUSED] * len(form.children)
        return [leaf for pair in zip(form.children, children, strict=True) for leaf in in_slots(*pair)]
    if isinstance(form, Slot) and form.is_zero_sum:
        return [value, None]
    return [value] if isinstance(form, (Slot, Strings)) else []


def filled(form: Any, arrays: Iterator[Any]) -> Any:
    if isinstance(form, Contents):
        if form.original is not None:
            return form.original
        children = [filled(each, arrays) for each in form.children]
        return form.structure.unflatten(children) if form.keys is None else dict(zip(form.keys, children, strict=True))
    if isinstance(form, Strings):
        return TracedString(next(arrays), form.options)
    if not isinstance(form, Slot):
        return form
    array = next(arrays)
    if form.is_zero_sum:
        return zero_sums.flagged(array, next(arrays))
    limit(array, form.limits)
    if form.is_python:
        current().promoted[id(array)] = array
    # Of what is an array on some paths, only an integer can go wrong on the others.
    if not form.possible.may_be_array or (form.possible.values and form.dtype == jnp.result_type(int)):
        stand_for(array, form.possible)
    return array


def _described(form: Any) -> str:
    if form is MISSING:
        return "not set"
    if isinstance(form, Contents):
        return (
            f"a dict of {', '.join(map(repr, form.keys))}"
            if form.keys
            else shorten(str(form.structure).removeprefix("PyTreeDef"))
        )
    if _options(form):
        return "a string"
    if type(form) not in _SCALARS and (slot := _slot(form)):
        return array_type(element_name(slot.dtype.name), slot.shape)
    return shorten(repr(form)) if form is None or type(form) in _SCALARS else f"a {type(form).__name__}"
