"""Work that tracing repeats: a Python loop's body for each trip, and a whole function for each static value."""

import ast
from collections import Counter
from collections.abc import Collection, Hashable, Iterator

from graphtool.errors import count, shorten
from graphtool.ir import Literal
from graphtool.ir.dialects.attributes import called_function
from graphtool.ir.dialects.ops import common_name
from graphtool.ir.types import size_of
from graphtool.program.flow import OUTPUT, Op, Wire
from graphtool.run.explain.advice import Advice
from graphtool.run.explain.observation import Observation
from graphtool.run.explain.placing import OpsByLine
from graphtool.run.explain.report import Finding
from graphtool.run.explain.source import Definition, Statement, first_line
from graphtool.run.explain.unused import parameter_place

MIN_TRIPS = 16
_TRACED_ONCE = ("jit", "PartitionedCall", "StatefulPartitionedCall")
"""The ops for a function that is traced once for each signature."""


def find_unrolled_loops(observation: Observation, placement: OpsByLine, advice: Advice) -> Iterator[Finding]:
    for statement in observation.runs:
        trips, statements = _loop_at(statement, observation, placement)
        if trips < MIN_TRIPS:
            continue
        ops = placement.ops_of(statements)
        inside = set(statements)
        # With the ports of the scans and conditionals in it, which are no statement's ops.
        forward = {
            op
            for op, chain in placement.chains.items()
            if placement.phases[op] != "backward" and not inside.isdisjoint(chain)
        }
        # A loop that only walks over what one call returned repeats no op.
        repeats = max(Counter((placement.chains[op], op.label) for op in forward).values(), default=0)
        if repeats >= trips / 2 and not _has_arrays_for_each_trip(forward, trips, placement):
            yield Finding(
                "unrolled-loop",
                statement.file.name,
                statement.line,
                f"This Python loop is unrolled: its {count(trips, 'trip')} became {count(len(ops), 'op')}.",
                advice.looping,
            )


def _loop_at(statement: Statement, observation: Observation, placement: OpsByLine) -> tuple[int, list[Statement]]:
    """The trips of an average run, and the statements that take part. Other statements make no trips."""
    runs, clause = observation.runs[statement], statement.clauses[0]
    nodes = [node for part in statement.parts() for node in ast.walk(part)]
    trips, statements = 0, [statement]
    if isinstance(clause, (ast.For, ast.While)):
        statements = statement.file.between(statement.line, clause.body[-1].end_lineno or 0)
        body = statement.file.between(first_line(clause.body[0]), statements[-1].line)
        if body and body[0] is statement:
            trips = runs.most
        elif body and body[0] in observation.runs:
            trips = observation.runs[body[0]].starts
    elif any(isinstance(node, ast.comprehension) for node in nodes):
        trips = runs.most
    elif any(isinstance(node, ast.Name) and node.id == "sum" for node in nodes) and statement in placement.made:
        # Python's own sum loops where no line is reported.
        own = placement.made[statement].own
        trips = sum(common_name(op.label) == "add" and placement.phases[op] != "backward" for op in own)
    return trips // runs.starts, statements


def _has_arrays_for_each_trip(ops: set[Op], trips: int, placement: OpsByLine) -> bool:
    """As a loop over layers has, which reads or makes each one's own weights. There is no one array to scan over."""
    readers: Counter[Hashable] = Counter()
    for op in ops:
        for use in op.uses:
            if isinstance(use.value, Wire) and use.value.source not in ops:
                readers[use.value.source] += 1
            elif isinstance(use.value, Literal) and size_of(use.value.type) > 1:
                readers[id(use.value)] += 1
    returned = sum(op.kind == OUTPUT and not ops.isdisjoint(op.sources) for op in placement.flow.ops)
    return returned + sum(number < trips / 2 for number in readers.values()) >= trips / 2


def _jitted_functions(placement: OpsByLine) -> set[Definition]:
    """The name alone would take a helper called `clip` for the jitted `jnp.clip` that it calls."""
    jitted = set()
    computations = placement.module.computations
    for node in (node for each in computations.values() for node in each.nodes if node.op in _TRACED_ONCE):
        for inner in (inner for call in node.calls for inner in computations[call.computation].nodes):
            chain = placement.chain_of(inner.origin.stack)
            jitted |= {
                each for statement in chain for each in statement.functions if each.name == called_function(node)
            }
    return jitted


def find_retraces(observation: Observation, placement: OpsByLine, statics: Collection[str]) -> Iterator[Finding]:
    jitted = _jitted_functions(placement)
    remedy = "If it only feeds arithmetic, pass it as an array. If it sets a shape or a branch, keep to a few values."
    static = set(statics)
    for definition, calls in observation.calls.items():
        # Only a static argument reaches a jitted function as a Python value.
        if definition not in jitted:
            continue
        for name, values in calls.values.items():
            if len(values) > 1:
                static.discard(name)
                listed = shorten(", ".join(map(repr, values)), 40)
                message = f"{definition.name} was traced again for each value of its static argument {name}: {listed}."
                yield Finding("retrace", calls.header.file.name, definition.lineno, message, remedy)
            elif definition is next(iter(observation.calls)):
                static.add(name)
    for name, value in observation.arguments.items():
        # A flag or the name of a mode has few values. A number can have a new one on every call.
        if name in static and type(value) in (int, float) and (place := parameter_place(name, observation)):
            message = f"{name}={value!r} is static, so each new value traces and compiles the function again."
            yield Finding("retrace", *place, message, remedy)
