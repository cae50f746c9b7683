"""A value while the graph runs: its array, its range, and where each element that is not finite came from.

    array   [1.0, nan, nan]
    taint   {the log: [0, 9, 0], the sqrt: [0, 0, 7]}

A tag names one element of one `Birth`. Earlier births have larger tags and 0 is none, so a maximum keeps the first.
Each op that is to blame has a layer of its own, so a sum of two NaNs keeps both.

A finite element may have been decided by a NaN, as the result of `nan > 0` is. Those tags have layers of their own.
"""

import functools
import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np

from graphtool.ir.report import Range

Array = np.ndarray[Any, Any]
Taint = dict[Hashable, Array]
"""A layer with no axes is the tag of every element that is not finite. A taint is never changed in place."""

Decided = dict[tuple[Hashable, Any], Array]
"""By the culprit, and the step at which it decided. A layer with no axes is the tag of every element."""

_FEW_LAYERS = 8


class Bundle(NamedTuple):
    """Culprits that spoil the same elements share a layer, so that hundreds of them cost no more than one."""

    tags: frozenset[tuple[Hashable, int]]
    kind: str


def members(culprit: Hashable, tag: int) -> Iterable[tuple[Hashable, int]]:
    """The culprits and the tags that one tag of a layer stands for."""
    return culprit.tags if isinstance(culprit, Bundle) else [(culprit, tag)]


class RunValue:
    __slots__ = ("__weakref__", "_range", "array", "decided", "parting", "taint")

    def __init__(self, array: Any, known: Range | None = None, parting: Any = None) -> None:
        self.array = array
        self.taint: Taint = {}
        self.decided: Decided = {}
        self.parting = parting
        """Under `--against`, where this value began to differ."""
        self._range = known

    @property
    def range(self) -> Range:
        if self._range is None:
            self._range = range_of(numbers(self.array)) if is_float(self.array) else Range()
        return self._range

    @property
    def is_tainted(self) -> bool:
        """A boolean has a taint too where it tells of a NaN, but holds none itself."""
        return bool(self.taint) and not self.range.is_finite

    @property
    def is_uniform(self) -> bool:
        return not any(layer.ndim for layer in self.taint.values())

    def with_parting(self, parting: Any) -> "RunValue":
        value = RunValue(self.array, self._range, parting)
        value.taint, value.decided = self.taint, self.decided
        return value

    def with_decided(self, more: Decided) -> "RunValue":
        value = self.with_parting(self.parting)
        value.decided = compact([*self.decided.items(), *more.items()])
        return value

    def decided_tags(self, key: tuple[Hashable, Any]) -> Array:
        return np.broadcast_to(self.decided.get(key, np.int32(0)), self.array.shape)

    def tags(self, culprit: Hashable) -> Array:
        layer = self.taint.get(culprit)
        if layer is None:
            return np.zeros(self.array.shape, np.int32)
        return layer if layer.ndim else np.asarray(~np.isfinite(numbers(self.array)) * layer)


@functools.cache
def _is_inexact(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.inexact))


def is_float(array: Any) -> bool:
    return not isinstance(array, jax.Ref) and hasattr(array, "dtype") and _is_inexact(array.dtype)


def is_key(array: Any) -> bool:
    return not isinstance(array.dtype, np.dtype)


def numbers(array: Any) -> Array:
    """As floats that NumPy is quick with. A complex number stands as its larger part."""
    host = np.asarray(array)
    if host.dtype.kind == "c":
        return np.where(np.isnan(host), np.nan, np.where(abs(host.real) >= abs(host.imag), host.real, host.imag))
    return host if host.dtype.kind == "f" and host.itemsize >= 4 else host.astype(np.float32)


def range_of(values: Array) -> Range:
    if values.size == 1:
        low = high = values.item()
    elif values.size:
        low, high = values.min().item(), values.max().item()
    else:
        return Range()
    if math.isfinite(low) and math.isfinite(high):
        return Range(low, high)
    nan = int(np.count_nonzero(np.isnan(values))) if math.isnan(low) else 0
    if nan == values.size:
        return Range(nan=nan)
    finite = values[np.isfinite(values)]
    return range_of(finite)._replace(nan=nan, inf=values.size - finite.size - nan)


def tidied(layers: Taint, of: Range) -> Taint:
    """Without empty layers, and with as few axes and layers as will do."""
    firsts = {culprit: int(layer.max(initial=0)) for culprit, layer in layers.items()}
    order = sorted(filter(firsts.__getitem__, layers), key=firsts.__getitem__, reverse=True)
    taint: Taint = {}
    for culprit in order:
        layer = layers[culprit]
        is_uniform = not layer.ndim or np.count_nonzero(layer == firsts[culprit]) == of.nan + of.inf
        taint[culprit] = np.asarray(firsts[culprit], np.int32) if is_uniform else layer
    return _bundled(taint) if len(taint) > _FEW_LAYERS else taint


def _bundled(taint: Taint) -> Taint:
    """Layers that each have one tag, on the same elements, become one."""
    groups: dict[Hashable, list[Any]] = {}
    for culprit, layer in taint.items():
        is_tagged = layer > 0
        has_one_tag = np.array_equal(is_tagged, layer == layer.max())
        kind = cast(tuple[Any, ...], culprit)[-1]
        groups.setdefault((kind, layer.ndim, is_tagged.tobytes()) if has_one_tag else culprit, []).append(culprit)
    bundled: Taint = {}
    for first, *others in groups.values():
        key = first
        if others:
            tags = (pair for each in (first, *others) for pair in members(each, int(taint[each].max())))
            # Of one culprit's tags, the largest comes last and is kept.
            key = Bundle(frozenset(dict(sorted(tags, key=lambda pair: pair[1])).items()), first[-1])
        bundled[key] = np.asarray(np.maximum(bundled.get(key, 0), taint[first]))
    return bundled


def compact(layers: Iterable[tuple[tuple[Hashable, Any], Array]]) -> Decided:
    """Without empty layers, nor a culprit's later decisions where an earlier one covers the same elements."""
    merged: Decided = {}
    for key, layer in layers:
        merged[key] = np.asarray(np.maximum(merged[key], layer) if key in merged else layer)
    decided: Decided = {}
    covered: dict[Hashable, Any] = {}
    for key, layer in merged.items():
        before = covered.get(key[0], np.False_)
        if np.any((layer > 0) & ~before):
            covered[key[0]] = before | (layer > 0)
            decided[key] = np.asarray(layer.max()) if layer.min() == layer.max() else layer
    return decided


def everywhere(value: RunValue) -> Decided:
    """For all the elements of whatever the value chooses as a whole, such as a branch's results."""
    return {key: np.asarray(layer.max()) for key, layer in value.decided.items()}


def united(taints: Iterable[Taint]) -> Taint:
    """Each culprit's first tag, for every element."""
    firsts: Taint = {}
    for taint in taints:
        for culprit, layer in taint.items():
            firsts[culprit] = np.asarray(layer.max(initial=int(firsts.get(culprit, 0))))
    return tidied(firsts, Range())


def are_equal(one: Mapping[Any, Array], other: Mapping[Any, Array]) -> bool:
    return one.keys() == other.keys() and all(np.array_equal(one[key], other[key]) for key in one)


def first_parting(values: Iterable[RunValue]) -> Any:
    return min((each.parting for each in values if each.parting), default=None)


def _on_host(move: Callable[[list[Array]], Array], arrays: Sequence[Any]) -> Any:
    if not is_key(arrays[0]):
        return np.asarray(move([np.asarray(each) for each in arrays]))
    data: Any = move([np.asarray(jax.random.key_data(each)) for each in arrays])
    return jax.random.wrap_key_data(data, dtype=arrays[0].dtype)


def part(whole: RunValue, take: Callable[[Array], Array]) -> RunValue:
    """`take` only picks or moves elements, and counts axes from the front."""
    value = RunValue(_on_host(lambda arrays: take(arrays[0]), [whole.array]), parting=whole.parting)
    if whole.is_tainted and not value.range.is_finite:
        layers = {culprit: np.asarray(take(layer)) if layer.ndim else layer for culprit, layer in whole.taint.items()}
        value.taint = tidied(layers, value.range)
    if whole.decided:
        value.decided = compact((key, take(whole.decided_tags(key))) for key in whole.decided)
    return value


def joined(parts: Sequence[RunValue], join: Callable[[list[Array]], Array]) -> RunValue:
    """`join` is to several arrays what `take` is to one."""
    value = RunValue(_on_host(join, [each.array for each in parts]), parting=first_parting(parts))
    if culprits := dict.fromkeys(culprit for each in parts if each.is_tainted for culprit in each.taint):
        layers = {culprit: np.asarray(join([each.tags(culprit) for each in parts])) for culprit in culprits}
        value.taint = tidied(layers, value.range)
    if keys := dict.fromkeys(key for each in parts for key in each.decided):
        value.decided = compact((key, join([each.decided_tags(key) for each in parts])) for key in keys)
    return value
