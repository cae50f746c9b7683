"""Decide, for each element of a result that is not finite, whether the op made it or only passed it on.

A NaN is passed on if a NaN reaches it, and an infinity if an infinity does. So `inf - inf` makes a NaN, and its birth
keeps the tags of the infinities.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jax.extend.core import Literal

from graphtool.run.values.held import Array, RunValue, Taint, are_equal, is_float, numbers, range_of, tidied, united
from graphtool.run.values.origins import Birth, Births, is_of_nans
from graphtool.run.values.reach import CHOOSING, ELEMENTWISE, MOVING, Case, is_elementwise, reach
from graphtool.run.values.report import CONSTANT, INF, NAN

_Test = Callable[[Array], Array]
_WHOLLY_SPOILT = ELEMENTWISE | {"dot_general", "reduce_sum", "reduce_max", "conv_general_dilated"}
_NEUTRAL = {"max": -np.inf, "min": np.inf}
_MAX_OPERANDS = 4


def taint_of(
    case: Case, operands: Sequence[RunValue], result: RunValue, births: Births, new: Callable[[str], Birth]
) -> Taint:
    """`new` starts the record of a birth of some kind, here and now."""
    taint = _evident(case, operands, result) or _by_element(case, operands, result, births, new)
    if case.step.op == "select_n" and operands[0].taint:
        return _as_tested(taint, operands[0].taint, result, births)
    return taint


def told_by(case: Case, operands: Sequence[RunValue]) -> Taint:
    """The NaNs that a boolean tells of: `isnan(x)` is `x != x`."""
    atoms = case.step.equation.invars
    if case.step.op in ("ne", "eq") and atoms[0] is atoms[1] and operands[0].range.nan:
        is_nan = np.isnan(numbers(operands[0].array))
        return united([{culprit: layer * is_nan for culprit, layer in operands[0].taint.items()}])
    return united(each.taint for each in operands if each.taint and each.array.dtype == bool)


def _as_tested(taint: Taint, tested: Taint, result: RunValue, births: Births) -> Taint:
    """`where(isnan(x).any(), nan, y)`, as in a median, passes x's NaN on."""
    layers: Taint = {}
    result.taint = taint
    for culprit, layer in taint.items():
        birth, _ = births.find(int(layer.max()))
        tags = result.tags(culprit)
        blamed = {culprit: tags}
        if (birth.op, birth.kind) == (CONSTANT, NAN):
            blamed = {each: (tags > 0) * tag for each, tag in tested.items()}
        for each, moved in blamed.items():
            layers[each] = np.maximum(layers.get(each, 0), moved)
    return tidied(layers, result.range)


def _evident(case: Case, operands: Sequence[RunValue], result: RunValue) -> Taint:
    """Once a NaN has spread, nearly every op is one of these two cases, which need no look at the elements."""
    op, tainted = case.step.op, [each for each in operands if each.is_tainted]
    if not tainted or not all(each.is_uniform for each in tainted):
        return {}
    # A gather fills in a NaN of its own for an index that is out of bounds.
    if op in MOVING and op != "gather" and all(are_equal(each.taint, tainted[0].taint) for each in tainted):
        return tainted[0].taint
    if op in _WHOLLY_SPOILT and all(each.range.nan == each.array.size for each in (*tainted, result)):
        return united(each.taint for each in tainted)
    return {}


def _by_element(
    case: Case, operands: Sequence[RunValue], result: RunValue, births: Births, new: Callable[[str], Birth]
) -> Taint:
    values = numbers(result.array)
    layers: Taint = {}
    tests: list[tuple[str, _Test]] = [(NAN, np.isnan)] if result.range.nan else []
    if result.range.inf:
        tests += [(INF, np.isposinf), (INF, np.isneginf)] if case.step.op in CHOOSING else [(INF, np.isinf)]
    for kind, test in tests:
        is_wrong = test(values)
        if kind == INF and case.step.op in CHOOSING:
            # On the CPU a long maximum skips NaNs, and gives -inf if there is nothing else.
            for culprit, tags in _reaching(case, operands, np.isnan).items():
                layers[culprit] = np.maximum(layers.get(culprit, 0), tags * test(values))
                is_wrong = is_wrong & (tags == 0)
        is_new = is_wrong
        for culprit, tags in _reaching(case, operands, test).items():
            layers[culprit] = np.maximum(layers.get(culprit, 0), tags * is_wrong)
            is_new = is_new & (tags == 0)
        if is_new.any():
            birth = new(kind)
            layer = births.add(birth, values, np.asarray(is_new))
            layers[birth.culprit] = np.maximum(layers.get(birth.culprit, 0), layer)
            _describe(birth, case, operands)
    return tidied({culprit: np.asarray(layer) for culprit, layer in layers.items()}, result.range)


def _reaching(case: Case, operands: Sequence[RunValue], test: _Test) -> Taint:
    """Of the operands' elements that pass the test. An infinity that stands for a NaN passes for one."""
    tainted = {i: each for i, each in enumerate(operands) if each.is_tainted and not _is_neutral(case, i)}
    passing = {i: test(numbers(each.array)) for i, each in tainted.items()}
    reaching: Taint = {}
    for culprit in dict.fromkeys(culprit for each in tainted.values() for culprit in each.taint):
        tags: list[Array | None] = [None] * len(operands)
        for i, operand in tainted.items():
            if culprit in operand.taint and test is np.isnan and operand.range.inf and is_of_nans(culprit):
                tags[i] = operand.tags(culprit)
            elif culprit in operand.taint and passing[i].any():
                tags[i] = np.asarray(operand.taint[culprit] * passing[i])
        if any(each is not None for each in tags):
            reaching[culprit] = reach(case, tags)
    return reaching


def _is_neutral(case: Case, position: int) -> bool:
    """A maximum that starts from -inf, as a softmax's does, owes that nothing."""
    if case.step.op not in _NEUTRAL or not isinstance(atom := case.step.equation.invars[position], Literal):
        return False
    is_alone = not all(isinstance(each, Literal) for each in case.step.equation.invars)
    return is_alone and bool(np.all(case.operands[position] == _NEUTRAL[case.step.op])) and not np.ndim(atom.val)


def _describe(birth: Birth, case: Case, operands: Sequence[RunValue]) -> None:
    def there(array: Array) -> Array:
        return np.asarray(np.broadcast_to(array, birth.shape).flat[birth.positions])

    shown = operands[:_MAX_OPERANDS]
    if is_elementwise(case):
        birth.operands = [there(np.asarray(each.array)) for each in shown]
    else:
        birth.operands = [
            range_of(numbers(each.array)) if is_float(each.array) or _is_integer(each) else None for each in shown
        ]
    if case.step.op == "triangular_solve" and not case.step.params["unit_diagonal"]:
        birth.is_singular = not np.diagonal(np.asarray(case.operands[0]), 0, -2, -1).all()
    if birth.kind == NAN:
        birth.infinities = [there(tags) for tags in _reaching(case, operands, np.isinf).values()]


def _is_integer(value: RunValue) -> bool:
    return isinstance(getattr(value.array, "dtype", None), np.dtype) and value.array.dtype.kind in "iu"
