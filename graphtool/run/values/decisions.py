"""Follow the finite elements that a NaN has decided.

    argmax([1, nan, 3])    1        nan > 0    False        int(inf)    2147483647

Such an element has the NaN's tag, and so has whatever is computed from it or chosen by it. The tag is dropped where the
element can make no difference: by a `where` that takes its other side, `& False`, `| True` or a factor of 0.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
from jax.extend.core import Literal

from graphtool.run.values.expressions import library_call
from graphtool.run.values.held import Array, Bundle, Decided, RunValue, are_equal, compact, is_float, is_key, numbers
from graphtool.run.values.origins import is_of_nans
from graphtool.run.values.plan import PlannedOp, is_inexact
from graphtool.run.values.reach import CHOOSING, COMPARING, SCATTERING, Case, Tags, in_windows, largest, reach

_CAST = "convert_element_type"
# Newer JAX keeps `searchsorted` and `nonzero` as one such op each.
_HIGH_LEVEL = "call_hi_primitive"
_ORDERING = frozenset({"sort", "top_k", "approx_top_k"})
# These pass a NaN on as a rule, but some of the CPU's kernels skip one.
_SKIPPING = (CHOOSING - {"max", "min", "clamp"}) | {"reduce", "scatter-max", "scatter-min"}
_POOLING = frozenset({"select_and_scatter_add", "select_and_gather_add"})
_DECIDING = COMPARING | _ORDERING | _POOLING | {"argmax", "argmin", "bitcast_convert_type"}
# JAX documents that these ignore NaNs, and they do so with a comparison or a sort. The other `nan…` use `isnan`.
_IGNORING = frozenset({"fmax", "fmin", "nanquantile"})
_Rule = Callable[[Case, Tags, Sequence[RunValue]], Array]


def always_decides(step: PlannedOp) -> bool:
    """Whether the op would hide any NaN that it was given, and not on purpose."""
    atoms = step.equation.invars
    if step.op not in _DECIDING and step.op not in (_CAST, _HIGH_LEVEL):
        return False
    if not any(is_inexact(each.aval) for each in atoms):
        return False
    if step.op in (_CAST, _HIGH_LEVEL):
        return not any(is_inexact(each.aval) for each in step.equation.outvars)
    if step.op in COMPARING and (atoms[0] is atoms[1] or any(map(_is_infinity, atoms))):
        return False
    return not any(
        each.params.get("name") in _IGNORING and each.instance.node.origin.routine for each in step.outwards()
    )


def may_decide(step: PlannedOp) -> bool:
    return always_decides(step) or (step.op in _SKIPPING and is_inexact(step.equation.outvars[0].aval))


def _is_infinity(atom: Any) -> bool:
    return isinstance(atom, Literal) and bool(np.all(np.isinf(numbers(atom.val))))


def decided_in(case: Case, operands: Sequence[RunValue], result: RunValue) -> Decided:
    if is_float(result.array) and result.range.nan == result.array.size:
        return {}
    layers = []
    for key in dict.fromkeys(key for each in operands for key in each.decided):
        tags = [each.decided_tags(key) if key in each.decided else None for each in operands]
        layers.append((key, _carried(case, tags, operands)))
    for culprit, deciding in _deciding(case, operands):
        made = _carried(case, deciding, operands)
        if case.step.op in _SKIPPING:
            made = made * np.isfinite(numbers(result.array))
        layers.append(((culprit, case.step), made))
    # A NaN has an origin already.
    is_number = ~np.isnan(numbers(result.array)) if result.range.nan else True
    return compact((key, np.broadcast_to(layer * is_number, result.array.shape)) for key, layer in layers)


def _deciding(case: Case, operands: Sequence[RunValue]) -> Iterator[tuple[Hashable, Tags]]:
    """Each culprit that decides something here, with its tags in the operands."""
    step = case.step
    if not any(each.is_tainted for each in operands) or not may_decide(step):
        return
    if step.op in ("eq", "ne") and any(_is_a_test(*pair) for pair in (operands, operands[::-1])):
        return
    choosers = range(len(operands))
    if step.op == "sort":
        choosers = range(step.params["num_keys"])
    elif step.op in _POOLING:
        choosers = range(1, 2)
    tainted = {i: operands[i] for i in choosers if operands[i].is_tainted}
    # An infinity has its place in an order, but no integer stands for it.
    takes_infinities = step.op == _CAST and case.results[0].dtype != bool
    for culprit in dict.fromkeys(culprit for each in tainted.values() for culprit in each.taint):
        if (takes_infinities or is_of_nans(culprit)) and not _is_a_librarys_own(culprit, step):
            yield culprit, [tainted[i].tags(culprit) if i in tainted else None for i in range(len(operands))]


def _is_a_test(value: RunValue, other: RunValue) -> bool:
    """`x == inf`, or `x != x`, whose sides may have been computed twice, as in `x[0] != x[0]`."""
    if other.range.inf == other.array.size:
        return True
    return are_equal(value.taint, other.taint) and np.array_equal(numbers(value.array), numbers(other.array), True)


def _is_a_librarys_own(culprit: Any, step: PlannedOp) -> bool:
    """One call both made the NaN and compared it, as a line search does to reject a candidate."""
    if isinstance(culprit, Bundle):
        return all(_is_a_librarys_own(each, step) for each, _ in culprit.tags)
    maker, call = culprit[0], library_call(step)
    return step.op in COMPARING and maker is not None and call is not None and library_call(maker) == call


def _carried(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    rule = _RULES.get(case.step.op)
    return np.asarray(rule(case, tags, operands)) if rule else reach(case, tags)


def _is_firmly(value: RunValue, number: int) -> Array:
    """Where the value is that number, and no NaN had a say in it."""
    return np.asarray((np.asarray(value.array) == number) & (largest(list(value.decided.values())) == 0))


def _unless(tags: Array | None, is_dropped: Any) -> Array | None:
    return None if tags is None else np.asarray(tags * ~is_dropped)


def _absorbed(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    """Nothing changes `False & x`, `True | x`, `0 * x` or `0 / x`."""
    op = case.step.op
    if op == "or" and case.results[0].dtype != bool:
        return largest(tags)
    number = 1 if op == "or" else 0
    left = tags[0] if op == "div" else _unless(tags[0], _is_firmly(operands[1], number))
    return largest([left, _unless(tags[1], _is_firmly(operands[0], number))])


def _all_or_any(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    if case.results[0].dtype != bool:
        return reach(case, tags)
    is_settled = _is_firmly(operands[0], int(case.step.op == "reduce_or")).any(tuple(case.step.params["axes"]))
    return np.asarray(reach(case, tags) * ~is_settled)


def _weighted(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    """A term of a product is dropped where all the factors that it meets are 0."""
    summed, batches = case.step.params["dimension_numbers"]
    kept = []
    for side, other in ((0, 1), (1, 0)):
        ours, theirs = [(*batches[each], *summed[each]) for each in (side, other)]
        is_zero: Any = np.moveaxis(_is_firmly(operands[other], 0), theirs, range(len(theirs)))
        is_zero = is_zero.all(tuple(range(len(theirs), is_zero.ndim)))
        is_zero = np.expand_dims(is_zero, tuple(range(len(ours), case.operands[side].ndim)))
        kept.append(_unless(tags[side], np.moveaxis(is_zero, range(len(ours)), ours)))
    return reach(case, kept)


def _selected(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    """A choice between equal values decides nothing."""
    _, first, *others = operands
    is_same: Any = np.False_
    if tags[0] is not None and not is_key(first.array):
        is_same = np.all([np.asarray(each.array) == np.asarray(first.array) for each in others], 0)
    return largest([_unless(tags[0], is_same), reach(case, tags)])


def _indexed(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    """A slice, or an update of one, may lie anywhere if its start was decided."""
    starts = tags[1:] if case.step.op == "dynamic_slice" else tags[2:]
    return largest([reach(case, tags), *starts])


def _gathered(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    offsets = case.step.params["dimension_numbers"].offset_dims
    by_index = None if tags[1] is None else np.expand_dims(tags[1].max(-1, initial=0), offsets)
    return largest([reach(case, tags), by_index])


def _scattered(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    """It does not matter where a 0 is added."""
    if tags[1] is None:
        return reach(case, tags)
    by_index = tags[1].max(-1, initial=0)
    if case.step.op in ("scatter-add", "scatter-sub"):
        window = case.step.params["dimension_numbers"].update_window_dims
        by_index = by_index * ~_is_firmly(operands[2], 0).all(tuple(window))
    return largest([reach(case, tags), by_index.max(initial=0)])


def _ordered(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    """One key has a say in every position of its row."""
    params = case.step.params
    axis = params.get("dimension", params.get("reduction_dimension", params.get("axis", -1)))
    keys = [each.max(axis, initial=0, keepdims=True) for each in tags[: params.get("num_keys", 1)] if each is not None]
    return largest([*keys, reach(case, tags) if case.step.op == "sort" else None])


def _searched(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    """Each query of a `searchsorted` decides only its own position. Of another high-level op nothing is known."""
    caller = case.step.caller
    if caller and caller.params.get("name") == "searchsorted" and case.operands[-1].shape == case.results[0].shape:
        return largest([reach(case, [*tags[:-1], None]), tags[-1]])
    return reach(case, tags)


def _unpooled(case: Case, tags: Tags, operands: Sequence[RunValue]) -> Array:
    """The second operand chooses, in each window, the element that gets the cotangent."""
    by_choice = None if tags[1] is None else in_windows(case, tags[1]) * ~_is_firmly(operands[0], 0)
    return reach(case, [largest([tags[0], by_choice]), None])


_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("and", "or", "mul", "div"), _absorbed),
    **dict.fromkeys(("reduce_and", "reduce_or"), _all_or_any),
    **dict.fromkeys(("dynamic_slice", "dynamic_update_slice"), _indexed),
    **dict.fromkeys(SCATTERING, _scattered),
    **dict.fromkeys(_ORDERING, _ordered),
    _HIGH_LEVEL: _searched,
    "dot_general": _weighted,
    "gather": _gathered,
    "select_n": _selected,
    "select_and_scatter_add": _unpooled,
}
