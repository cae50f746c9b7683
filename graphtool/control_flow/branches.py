"""Conditions: `if`, `and`, `or` and `not`."""

import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import CellType
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import subjaxprs

from graphtool.control_flow import common_form, faults, limits
from graphtool.control_flow.arithmetic import mark_tested, possible_values, stand_for
from graphtool.control_flow.common_form import UNUSED, Contents, MismatchError
from graphtool.control_flow.conversion import current
from graphtool.control_flow.memory import Sharing
from graphtool.control_flow.number_checks import limit, limits_of
from graphtool.control_flow.possible_values import FLAG
from graphtool.control_flow.staging import BlockRun, stage
from graphtool.control_flow.traced_string import TracedString
from graphtool.control_flow.variables import ITEM, MISSING, Variable

Thunk = Callable[[], Any]


def is_traced(value: object) -> bool:
    return isinstance(value, jax.core.Tracer)


def truth(value: Any) -> Any:
    """A Python bool, or a traced one."""
    if isinstance(value, TracedString):
        return value != ""
    if not is_traced(value):
        return bool(value)
    if value.size != 1:
        problem = f"the condition is an array of shape {value.shape}, which is neither true nor false"
        raise current().fail(current().refusal(problem, "Reduce it with .any() or .all(), or use jnp.where."))
    scalar = value.reshape(()) if value.ndim else value
    mark_tested(scalar)
    return scalar if scalar.dtype == bool else scalar != 0


def if_(test: Any, if_true: Thunk | None, if_false: Thunk | None = None, scratch: str = "") -> Any:
    """`scratch` names the variables that the branches set and nothing reads afterwards."""
    test = truth(test)
    if not is_traced(test):
        taken = if_true if test else if_false
        return taken() if taken else None
    return cond(test, [stage(each or _nothing, [each]) for each in (if_true, if_false)], scratch.split())


def not_(value: Any) -> Any:
    value = truth(value)
    return stand_for(jnp.invert(value), FLAG) if is_traced(value) else not value


def _extreme(builtin: Callable[..., Any], beats: Callable[[Any, Any], Any], *values: Any) -> Any:
    """As in Python, the first stays unless a later one beats it, which also settles what a NaN does."""
    if not any(map(is_traced, values)):
        return builtin(*values)
    best, *others = values
    for other in others:
        best = if_(beats(other, best), partial(_itself, other), partial(_itself, best))
    return best


def _itself(value: Any) -> Any:
    return value


max_, min_ = partial(_extreme, max, operator.gt), partial(_extreme, min, operator.lt)


def _short_circuit(goes_on_if: bool, as_truth: bool, value: Any, *rest: Thunk) -> Any:
    if not rest:
        return truth(value) if as_truth else value
    test, go_on = truth(value), partial(_short_circuit, goes_on_if, as_truth)
    if not is_traced(test):
        return go_on(rest[0](), *rest[1:]) if test == goes_on_if else test if as_truth else value
    is_boolean = as_truth or value is test
    onward = stage(lambda: go_on(rest[0](), *rest[1:]), rest)
    is_test = type(onward.result) is bool or (
        is_traced(onward.result) and (onward.result.dtype, onward.result.shape) == (bool, ())
    )
    if is_boolean and is_test and not onward.values and _is_harmless(onward.program.jaxpr):
        with current().memories.paused():
            joined = (jnp.logical_and if goes_on_if else jnp.logical_or)(test, onward.replay()(onward.result))
        current().memories.merge(onward.writes)
        if possible_values(test) and possible_values(onward.result):
            return stand_for(joined, FLAG)
        return limit(joined, limits.union(limits_of(test), limits_of(onward.result)))
    runs = [onward, stage(lambda: test if as_truth else value, [])]
    return cond(test, runs if goes_on_if else runs[::-1])


and_, both = partial(_short_circuit, True, False), partial(_short_circuit, True, True)
or_, either = partial(_short_circuit, False, False), partial(_short_circuit, False, True)


def _is_harmless(jaxpr: Any) -> bool:
    """Whether it may run when Python would have skipped it. A loop might then never end."""
    names = [each.primitive.name for each in jaxpr.eqns]
    is_plain = not any(name in ("while", faults.raise_if.name) or "callback" in name for name in names)
    return is_plain and not jaxpr.effects and all(map(_is_harmless, subjaxprs(jaxpr)))


def _nothing() -> None:
    pass


def cond(test: Any, runs: Sequence[BlockRun], scratch: Sequence[str] = (), spare: Sequence[str] = ()) -> Any:
    """Join the true run and the false one. The `spare` variables are not needed after the true one."""
    conversion, result = current(), Variable.of_cell(CellType(), "the result")
    changed = {variable: None for run in runs for variable, value in run.values.items() if value is not UNUSED}
    variables = [each for each in changed if not (each.is_local and each.label in scratch)]
    ends = [run.frozen(variables) | {result: run.result} for run in runs]
    ends[0] |= {each: UNUSED for each in variables if each.is_local and each.label in spare}
    _require_one_order(runs)
    forms = {}
    for variable in (result, *variables):
        try:
            forms[variable] = (
                _joined(variable, runs, ends)
                if variable is not result
                else common_form.join(*(run.result for run in runs))
            )
        except MismatchError as mismatch:
            problem = f"{variable.label} is {mismatch.one} if a traced condition holds, and {mismatch.other} if not"
            is_unset = any(end[variable] is MISSING for end in ends)
            hint = (
                "Set it in both branches, or before them."
                if is_unset
                else "Give it arrays of one shape and structure in both."
            )
            if variable is result or not variable.is_local:
                raise conversion.fail(conversion.refusal(problem, hint)) from None
            conversion.lost[variable.label], forms[variable] = conversion.refusal(problem, hint), MISSING

    def branch(run: BlockRun, end: dict[Variable, Any]) -> list[Any]:
        live = run.replay()
        return [array for variable, form in forms.items() for array in common_form.fitted(form, end[variable], live)]

    with conversion.memories.paused():
        chosen, fault = faults.cond(test, *(partial(branch, *pair) for pair in zip(runs, ends, strict=True)))
    chosen = conversion.after_check(fault, chosen)
    if conversion.is_watching:
        chosen = _shared(chosen, forms, runs, ends)
    arrays = iter(chosen)
    values = {variable: common_form.filled(form, arrays) for variable, form in forms.items()}
    for variable, value in values.items():
        variable.set(value)
    for run, end in zip(runs, ends, strict=True):
        copied = [
            (each, variable)
            for variable, form in forms.items()
            if variable is result or variable in run.values
            for each in _copied(form, end[variable])
        ]
        names = Counter(id(each) for each, _ in copied)
        for original, variable in copied:
            if id(original) in run.outside or names[id(original)] > 1:
                _require_unchanged(run.outside.get(id(original), variable.label), original, values[variable])
    return values[result]


def _require_one_order(runs: Sequence[BlockRun]) -> None:
    """Of the keys that both runs add to a dict."""
    added = [[each for each in run.values if each.kind == ITEM and each.get() is MISSING] for run in runs]
    one, other = (sorted(variables, key=lambda each: each.identity) for variables in added)
    if one != other and set(one) == set(other) and faults.are_checked():
        problem = f"{one[0].label} and other keys are added in an order that depends on a traced condition"
        raise current().fail(current().refusal(problem, "Add them in one order, or before the condition."))


def _shared(
    chosen: Sequence[Any], forms: dict[Variable, Any], runs: Sequence[BlockRun], ends: Sequence[dict[Variable, Any]]
) -> list[Any]:
    """Each result shares its memory with whatever either branch gave for it."""
    memories, sides = current().memories, []
    for run, end in zip(runs, ends, strict=True):
        given = [leaf for variable, form in forms.items() for leaf in common_form.in_slots(form, end[variable])]
        sides.append([memories.handed_on(each, run.writes) for each in given])
        memories.merge(run.writes)
    return memories.results(chosen, list(map(Sharing.union, *sides)))


def _joined(variable: Variable, runs: Sequence[BlockRun], ends: Sequence[dict[Variable, Any]]) -> Any:
    """A sum that one branch leaves at its first zero takes the shape that the other gives it."""
    one, other = (end[variable] for end in ends)
    if variable not in runs[1].values:
        return (
            common_form.join(other, one, from_zero=True)
            if type(other) in (int, float)
            else common_form.join(one, other)
        )
    return common_form.join(one, other, from_zero=variable not in runs[0].values)


def _copied(form: Any, value: Any) -> Iterator[Any]:
    if isinstance(form, Contents) and form.original is None and isinstance(value, Contents):
        if not isinstance(value.original, tuple):
            yield value.original
        for pair in zip(form.children, common_form.in_order(value, form), strict=True):
            yield from _copied(*pair)


def _require_unchanged(label: str, *containers: Any) -> None:
    """In Python the chosen container is the original under a second name. Here it is a copy."""
    conversion, before = current(), list(map(common_form.frozen, containers))
    place = conversion.here()

    def check() -> None:
        for old, container in zip(before, containers, strict=True):
            if list(map(id, common_form.leaves(old))) != list(
                map(id, common_form.leaves(common_form.frozen(container)))
            ):
                problem = f"a traced condition chooses whether to use {label}, which is later changed in place"
                raise conversion.refusal(problem, "Make a new one instead of changing it.", place)

    conversion.last_checks.append(check)
