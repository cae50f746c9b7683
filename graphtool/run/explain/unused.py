"""Statements and inputs that no result needs.

A derivative leaves dead ops that are nobody's mistake: `grad` computes the function's value and drops it.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from graphtool.errors import count
from graphtool.program.flow import INPUT, Op
from graphtool.run.explain.advice import Advice
from graphtool.run.explain.observation import Observation
from graphtool.run.explain.placing import OpsByLine
from graphtool.run.explain.report import Finding
from graphtool.support.reachability import reachable

_MAX_NAMED = 3


def find_unused(observation: Observation, placement: OpsByLine, advice: Advice) -> Iterator[Finding]:
    excused = _left_by_derivatives(placement)
    yield from _dead_code(placement, excused, advice)
    yield from _unused_inputs(observation, placement, excused | _left_by_libraries(placement))


def _left_by_derivatives(placement: OpsByLine) -> set[Op]:
    """The dead ops that lead to a value which a derivative dropped, and not the user."""
    dead = [op for op in placement.flow.ops if placement.is_dead(op)]
    read = {source for op in dead for source in _needs(op)}
    discarding = {each for each, made in placement.made.items() if made.is_dead and each.discards_its_value}
    dropped = [op for op in dead if op not in read and placement.phases[op]]
    ends = [op for op in dropped if discarding.isdisjoint(placement.chains[op])]
    return _with_what_they_need(ends, placement)


def _left_by_libraries(placement: OpsByLine) -> set[Op]:
    """The dead ops behind a side result of a useful library call, such as a batch norm's new averages."""
    useful = {statement for statement, made in placement.made.items() if not made.is_dead}
    inside = (
        op for op in placement.flow.ops if placement.is_dead(op) and op.origin.stack and op.origin.stack[0].library
    )
    return _with_what_they_need([op for op in inside if useful.issuperset(placement.chains[op])], placement)


def _with_what_they_need(dead: list[Op], placement: OpsByLine) -> set[Op]:
    return reachable(dead, lambda op: [source for source in _needs(op) if placement.is_dead(source)])


def _needs(op: Op) -> list[Op]:
    guards = [*op.region.guards, *(op.region.parent.guards if op.region.parent else ())]
    return [each for each in (*op.sources, op.next, *guards) if each and each is not op]


def _dead_code(placement: OpsByLine, excused: set[Op], advice: Advice) -> Iterator[Finding]:
    in_flow = set(placement.flow.ops)
    blamed = {
        statement: ops
        for statement, made in placement.made.items()
        if made.is_dead and (ops := [op for op in made if op in in_flow and op not in excused])
    }
    for statement, ops in blamed.items():
        # Where a whole call is dead, the call is the finding, and not each line of the helper.
        if any(next(each for each in reversed(placement.chains[op]) if each in blamed) is statement for op in ops):
            yield Finding(
                "dead-code",
                statement.file.name,
                statement.line,
                f"This makes {count(len(ops), 'op')} that no result and no effect needs.",
                advice.discarding,
            )


def _unused_inputs(observation: Observation, placement: OpsByLine, excused: set[Op]) -> Iterator[Finding]:
    leaves: dict[str, list[Op]] = defaultdict(list)
    for op in placement.flow.ops:
        if op.kind == INPUT:
            leaves[re.split(r"\W", op.label)[0] if op.label not in observation.arguments else op.label].append(op)
    for name, value in observation.arguments.items():
        unused = [op.label for op in leaves[name] if placement.is_dead(op) and op not in excused]
        is_whole = len(unused) == len(leaves[name])
        # A model or an optimiser holds arrays for modes that this call is not in, such as a dropout key.
        if not unused or name.startswith("_") or not (is_whole or _is_plain_tree(value)):
            continue
        if place := parameter_place(name, observation):
            yield Finding(
                "unused-input",
                *place,
                f"No result and no effect depends on the values in {name if is_whole else _listed(unused)}.",
                "Check for a mistyped name, or remove the input. If only its shape matters, pass that instead.",
            )


def parameter_place(name: str, observation: Observation) -> tuple[str, int] | None:
    """Where the first function that has such a parameter names it, or else where the user's code starts."""
    for definition, calls in observation.calls.items():
        for parameter in ast.walk(definition.args):
            if isinstance(parameter, ast.arg) and parameter.arg == name:
                return calls.header.file.name, parameter.lineno
    return next(((statement.file.name, statement.line) for statement in observation.runs), None)


def _is_plain_tree(value: Any) -> bool:
    if type(value) in (dict, list, tuple):
        return all(map(_is_plain_tree, value.values() if type(value) is dict else value))
    return isinstance(value, int | float | str | None) or hasattr(type(value), "dtype")


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MAX_NAMED
    named = ", ".join(names[:_MAX_NAMED])
    return f"{named} and {more:,} more" if more > 0 else named
