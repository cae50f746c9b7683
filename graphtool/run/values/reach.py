"""Which elements of an op's result each element of its operands reaches.

A rule takes the tags of the operands, with None for one that has none, and gives for each element of the result the
largest tag that reaches it. It may leave axes to be broadcast. An op that has no rule lets everything reach everything.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax

from graphtool.run.values.held import Array
from graphtool.run.values.plan import PLACING, PlannedOp

Tags = Sequence[Array | None]


class Case(NamedTuple):
    """One run of an op, and which of its results is asked about."""

    step: PlannedOp
    operands: Sequence[Any]
    results: Sequence[Any]
    which: int


def op_names(text: str) -> frozenset[str]:
    return frozenset(text.split())


COMPARING = op_names("eq eq_to ge gt le le_to lt lt_to ne")
ELEMENTWISE = COMPARING | op_names("""
    and clz is_finite not or population_count shift_left shift_right_arithmetic shift_right_logical xor
    abs acos acosh acospi add add_any addupdate asin asinh asinpi atan atan2 atan2pi atanh atanpi bessel_i0e bessel_i1e
    cbrt ceil clamp complex conj convert_element_type cos cosh cospi digamma div erf erf_inv erfc exp exp2 exp2m1 expm1
    floor fma fmuladd igamma igamma_grad_a igammac imag integer_pow lgamma log log1p log2 log2p1 logistic max min mul
    neg nextafter one_minus_square polygamma polynomial pow real reduce_precision regularized_incomplete_beta rem round
    rsqrt sign sin sinh sinpi sqrt square sub tan tanh tanpi zeta""")
SAME_ELEMENTS = PLACING | op_names("copy name optimization_barrier reshape rev squeeze stage stop_gradient transpose")
"""Each result has the elements of the operand in its position, each once."""
MOVING = SAME_ELEMENTS | op_names("""
    broadcast_in_dim concatenate dynamic_slice dynamic_update_slice gather pad scatter select_n slice sort split stack
    tile top_k unstack""")
CHOOSING = op_names("clamp cummax cummin max min pmax pmin reduce_max reduce_min reduce_window_max reduce_window_min")
"""An infinity in the result is one of the same sign among the operands."""
_ACROSS_DEVICES = op_names("psum psum_invariant pmax pmin reduce_scatter")

SCATTERING = op_names("scatter scatter-add scatter-sub scatter-mul scatter-min scatter-max")
_MOVED_OPERANDS = {
    "dynamic_slice": slice(1),
    "dynamic_update_slice": slice(2),
    "gather": slice(1),
    "select_n": slice(1, None),
}
"""Their other operands say where to move these."""


def is_elementwise(case: Case) -> bool:
    """A collective's operands are what each device gave."""
    shape = case.results[case.which].shape
    op = case.step.op
    if op in _ACROSS_DEVICES or op == "bitcast_convert_type":
        return all(each.shape == shape for each in case.operands)
    return op in ELEMENTWISE


def reach(case: Case, tags: Tags) -> Array:
    rule = _elementwise if is_elementwise(case) else _RULES.get(case.step.op, _everywhere)
    return np.asarray(rule(case, tags))


def largest(arrays: Sequence[Array | None]) -> Array:
    given: list[Any] = [np.int32(0), *(each for each in arrays if each is not None)]
    return np.asarray(functools.reduce(np.maximum, given))


def _filled(case: Case, tags: Tags, position: int) -> Array:
    given = tags[position]
    return np.zeros(case.operands[position].shape, np.int32) if given is None else given


def _elementwise(case: Case, tags: Tags) -> Array:
    return largest(tags)


def _everywhere(case: Case, tags: Tags) -> Array:
    return largest([each.max(initial=0) for each in tags if each is not None])


def _same_position(case: Case, tags: Tags) -> Array:
    return _filled(case, tags, case.which)


def _moved(case: Case, tags: Tags) -> Any:
    """The op itself moves the tags, by its own indices and predicates."""
    moved = range(len(case.operands))[_MOVED_OPERANDS.get(case.step.op, slice(None))]
    operands = [_filled(case, tags, i) if i in moved else each for i, each in enumerate(case.operands)]
    changes = {"fill_value": 0} if case.step.op == "gather" else {}
    return case.step.bind(operands, **changes)[case.which]


def _scattered(case: Case, tags: Tags) -> Any:
    params = case.step.params
    scatter = lax.scatter if case.step.op == "scatter" and params["update_jaxpr"] is None else lax.scatter_max
    target, updates = _filled(case, tags, 0), _filled(case, tags, 2)
    return scatter(target, case.operands[1], updates, params["dimension_numbers"], mode=params["mode"])


def _sorted(case: Case, tags: Tags) -> Any:
    keys = case.operands[: case.step.params["num_keys"]]
    return case.step.bind([*keys, _filled(case, tags, case.which)], is_stable=True)[-1]


def _top(case: Case, tags: Tags) -> Array:
    return np.take_along_axis(_filled(case, tags, 0), np.asarray(case.results[1]), case.step.params.get("axis", -1))


def _reduced(case: Case, tags: Tags) -> Array:
    params = case.step.params
    axes = tuple(params["axes"] if "axes" in params else params["dimensions"])
    return largest([each.max(axes, initial=0) if each.ndim else each for each in tags if each is not None])


def _cumulative(case: Case, tags: Tags) -> Array:
    axis, given = case.step.params["axis"], _filled(case, tags, 0)
    if case.step.params["reverse"]:
        return np.flip(np.maximum.accumulate(np.flip(given, axis), axis), axis)
    return np.maximum.accumulate(given, axis)


def in_windows(case: Case, tags: Array) -> Array:
    """The largest tag in each of the op's windows."""
    params = case.step.params
    window = params["window_dimensions"], params["window_strides"], params["padding"]
    dilations = params.get("base_dilation"), params.get("window_dilation")
    return np.asarray(lax.reduce_window(tags, np.int32(0), lax.max, *window, *dilations))


def _windowed(case: Case, tags: Tags) -> Array:
    return in_windows(case, np.broadcast_to(largest(tags), case.operands[0].shape))


def _contracted(case: Case, tags: Tags) -> Array:
    """The result's axes are the batch's, then the left operand's other ones, then the right's."""
    summed, batches = case.step.params["dimension_numbers"]
    free = [
        [axis for axis in range(case.operands[side].ndim) if axis not in (*summed[side], *batches[side])]
        for side in (0, 1)
    ]
    sides = []
    for side, given in enumerate(tags[:2]):
        if given is not None:
            ordered = given.transpose([*batches[side], *free[side], *summed[side]])
            kept = ordered.max(tuple(range(given.ndim - len(summed[side]), given.ndim)), initial=0)
            start = len(batches[0]) + (0 if side else len(free[0]))
            sides.append(np.expand_dims(kept, tuple(range(start, start + len(free[1 - side])))))
    return largest(sides)


def _convolved(case: Case, tags: Tags) -> Array:
    """Worked out with the axes in the order of batch, feature and space."""
    params = case.step.params
    of_input, of_kernel, of_result = params["dimension_numbers"]
    kernel_shape = [case.operands[1].shape[axis] for axis in of_kernel]
    features, space = kernel_shape[0], kernel_shape[2:]
    sides = []
    if tags[0] is not None:
        given = tags[0].transpose(of_input)
        batches, groups = params["batch_group_count"], params["feature_group_count"]
        grouped = given.reshape(batches, len(given) // batches, groups, kernel_shape[1], *given.shape[2:]).max(3)
        grouped = grouped.swapaxes(0, 1).reshape(len(given) // batches, batches * groups, *given.shape[2:])
        strides, *dilations = [(1, 1, *params[key]) for key in ("window_strides", "lhs_dilation", "rhs_dilation")]
        padding = ((0, 0), (0, 0), *params["padding"])
        windows = lax.reduce_window(grouped, np.int32(0), lax.max, (1, 1, *space), strides, padding, *dilations)
        sides.append(np.repeat(np.asarray(windows), features // (batches * groups), 1))
    if tags[1] is not None:
        # Padding's zeros meet the kernel too, so a NaN in it spoils its whole feature.
        by_feature = tags[1].transpose(of_kernel).reshape(features, -1).max(1)
        sides.append(by_feature.reshape(1, features, *(1 for _ in space)))
    return largest(sides).transpose(np.argsort(of_result))


def _by_matrix(case: Case, tags: Tags) -> Array:
    batch, rank = case.operands[0].ndim - 2, case.results[case.which].ndim
    first = largest([each.max(tuple(range(batch, each.ndim)), initial=0) for each in tags if each is not None])
    return np.expand_dims(first, tuple(range(first.ndim, rank)))


def _transformed(case: Case, tags: Tags) -> Array:
    axes = tuple(range(-len(case.step.params["fft_lengths"]), 0))
    return np.asarray(_filled(case, tags, 0).max(axes, initial=0, keepdims=True))


def _unpooled(case: Case, tags: Tags) -> Array:
    """Only the cotangent's values move; the other operand chooses where to."""
    if tags[0] is None:
        return np.zeros((), np.int32)
    marks = jax.numpy.asarray(tags[0] > 0, case.operands[0].dtype)
    return np.asarray((np.asarray(case.step.bind([marks, case.operands[1]])[0]) > 0) * tags[0].max(initial=0))


_RULES: dict[str, Callable[[Case, Tags], Any]] = {
    **dict.fromkeys(MOVING, _moved),
    **dict.fromkeys(PLACING | op_names("copy name optimization_barrier stage stop_gradient"), _same_position),
    **dict.fromkeys(SCATTERING, _scattered),
    **dict.fromkeys(op_names("argmax argmin reduce_and reduce_or reduce_xor"), _reduced),
    **dict.fromkeys(op_names("reduce reduce_sum reduce_prod reduce_max reduce_min psum pmax pmin"), _reduced),
    **dict.fromkeys(op_names("cumsum cumprod cummax cummin cumlogsumexp"), _cumulative),
    **dict.fromkeys(op_names("reduce_window_sum reduce_window_max reduce_window_min select_and_gather_add"), _windowed),
    **dict.fromkeys(op_names("cholesky eig eigh geqrf householder_product lu qr svd triangular_solve"), _by_matrix),
    "sort": _sorted,
    "top_k": _top,
    "dot_general": _contracted,
    "conv_general_dilated": _convolved,
    "fft": _transformed,
    "select_and_scatter_add": _unpooled,
}
