"""A loop that is compiled together with the measuring of its ops. It gives their ranges, and follows no origins.

A table has a row for each watched op: minus its least value, its greatest, and its numbers of NaNs and of infinities.
An op that can hide a NaN, as a comparison does, has another row, which counts those that it hid.
"""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal

from graphtool.ir.report import Range
from graphtool.run.values.collectives import is_collective
from graphtool.run.values.decisions import always_decides, may_decide
from graphtool.run.values.held import is_float, is_key
from graphtool.run.values.plan import Body, PlannedOp, placeholder
from graphtool.run.values.trips import Loop

STRETCH = 1024
"""The most trips that one call runs."""

_NOTHING = np.array([-np.inf, -np.inf, 0, 0])
_Measured = tuple[list[Any], Any]
"""Some results, and the table of the ops that made them."""


def can_compile(loop: PlannedOp) -> bool:
    """A trip that brings something new is run again op by op, so it must have no effect."""
    return not any(
        step.instance.node.effects
        or step.op == "shard_map"
        or is_collective(step)
        or not all(isinstance(each.aval, jax.core.ShapedArray) for each in step.equation.invars)
        for body in loop.bodies
        for step in body.walk()
    )


def _watched(bodies: Sequence[Body]) -> list[tuple[PlannedOp, bool]]:
    """The rows of a table: each a step, and whether the row is that of what it decides."""
    rows = []
    for body in bodies:
        for step in body.walk():
            if step.is_watched:
                rows.append((step, False))
            if may_decide(step):
                rows.append((step, True))
    return rows


class CompiledLoop:
    def __init__(self, step: PlannedOp) -> None:
        self.loop = Loop.of(step)
        self._rows = _watched(step.bodies)
        self._is_decision = np.array([is_decision for _, is_decision in self._rows], bool)
        self.watched = [each for each, is_decision in self._rows if not is_decision]
        self._step = step
        self._advance = jax.jit(self._trips)

    def run(
        self, fixed: Sequence[Any], carry: Sequence[Any], start: int, stop: int, pattern: Any
    ) -> tuple[int, list[Any], list[Any], dict[PlannedOp, Range]]:
        """Stops before the first trip whose results are not finite, or in which a NaN decides something.

        Given a pattern, it stops instead before the first trip that does not repeat it.

        A pattern is one trip's results and its table's counts. This gives the number of trips run, the carry, the rows
        for the stacked results, and the ranges.
        """
        if pattern:
            pattern = pattern[0], pattern[1].astype(_nothing(0).dtype)
        done, carry, rows, table = self._advance(list(fixed), list(carry), np.int32(start), np.int32(stop), pattern)
        of_results = np.asarray(table)[~self._is_decision].tolist()
        ranges = [Range(-low, high, int(nan), int(inf)) for low, high, nan, inf in of_results]
        return int(done), list(carry), rows, dict(zip(self.watched, ranges, strict=True))

    def _trips(self, fixed: list[Any], carry: list[Any], start: Any, stop: Any, pattern: Any) -> Any:
        loop = self.loop
        first, second, _ = loop.ends
        of_condition, constants, sliced = fixed[:first], fixed[first:second], fixed[second:]

        def one(state: Any) -> Any:
            _, done, carry, stacks, table = state
            rows = [lax.dynamic_index_in_dim(each, loop.row(start + done), keepdims=False) for each in sliced]
            is_kept, results, own = _trip(loop, of_condition, constants, carry, rows)
            if pattern:
                is_kept &= jnp.all(own[~self._is_decision, 2:] == pattern[1])
            else:
                is_kept &= jnp.all(own[self._is_decision, 2] == 0)
            for position, result in enumerate(results):
                if is_float(result):
                    is_kept &= _is_like(result, pattern[0][position]) if pattern else jnp.isfinite(result).all()
            made = zip(stacks, results[len(carry) :], strict=True)
            stacks = [lax.dynamic_update_index_in_dim(stack, row, done, 0) for stack, row in made]
            carry = [_where(is_kept, new, old) for new, old in zip(results, carry, strict=False)]
            return is_kept, done + is_kept, carry, stacks, jnp.where(is_kept, _merged(table, own), table)

        stacked = [each.aval for each in self._step.equation.outvars[len(carry) :]]
        stacks = [jnp.zeros((min(STRETCH, each.shape[0]), *each.shape[1:]), each.dtype) for each in stacked]
        state = jnp.bool(True), jnp.int32(0), carry, stacks, _nothing(len(self._rows))
        return lax.while_loop(lambda state: state[0] & (start + state[1] < stop), one, state)[1:]


def _is_like(one: Any, other: Any) -> Any:
    return jnp.all((jnp.isnan(one) == jnp.isnan(other)) & (jnp.isinf(one) == jnp.isinf(other)))


def _where(condition: Any, one: Any, other: Any) -> Any:
    return lax.select(lax.broadcast_in_dim(condition, one.shape, range(condition.ndim)), one, other)


def _nothing(rows: int) -> Any:
    return np.tile(_NOTHING, (rows, 1)).astype(jax.dtypes.canonicalize_dtype(float))


def _merged(one: Any, other: Any) -> Any:
    return jnp.where(np.arange(4) < 2, jnp.maximum(one, other), one + other)


def _row_for(array: Any) -> Any:
    dtype = _nothing(0).dtype
    if jnp.iscomplexobj(array):
        larger = jnp.where(abs(array.real) >= abs(array.imag), array.real, array.imag)
        array = jnp.where(jnp.isnan(array), np.nan, larger)
    values = lax.convert_element_type(array, dtype)
    is_finite, is_nan, least = lax.is_finite(values), lax.ne(values, values), lax.full_like(values, -np.inf)
    columns = [lax.select(is_finite, each, least) for each in (lax.neg(values), values)]
    columns += [lax.convert_element_type(each, dtype) for each in (is_nan, ~(is_finite | is_nan))]
    if values.ndim:
        # One pass gives all four.
        def both(one: Any, other: Any) -> Any:
            return lax.max(one[0], other[0]), lax.max(one[1], other[1]), one[2] + other[2], one[3] + other[3]

        columns = lax.reduce(tuple(columns), tuple(_NOTHING.astype(dtype)), both, range(values.ndim))
    return jnp.stack(columns)[None]


def _row_of_decisions(step: PlannedOp, operands: Sequence[Any], results: Sequence[Any]) -> Any:
    is_cast = step.op == "convert_element_type" and results[0].dtype != bool
    is_hidden = jnp.bool(False)
    for operand in filter(is_float, operands):
        is_hidden |= jnp.any(~jnp.isfinite(operand) if is_cast else jnp.isnan(operand))
    if not always_decides(step):
        is_hidden &= ~jnp.isnan(results[0]).any()
    return jnp.where(np.arange(4) == 2, is_hidden, _nothing(1))


def _trip(
    loop: Loop, of_condition: Sequence[Any], constants: Sequence[Any], carry: Sequence[Any], rows: Sequence[Any]
) -> tuple[Any, list[Any], Any]:
    """Whether the loop goes on, and if so what comes of it."""
    if not loop.condition:
        return jnp.bool(True), *_measured(loop.body, [*constants, *carry, *rows])
    (going,), of_test = _measured(loop.condition, [*of_condition, *carry])

    def go_on() -> _Measured:
        results, table = _measured(loop.body, [*constants, *carry])
        return [_where(going, *pair) for pair in zip(results, carry, strict=True)] if going.ndim else results, table

    # After its last trip a body may not be fit to run: a loop inside it might never end.
    results, table = lax.cond(going.any(), go_on, lambda: (list(carry), _nothing(len(_watched([loop.body])))))
    return going.any(), results, jnp.concatenate([of_test, table])


def _measured(body: Body, arguments: Sequence[Any]) -> _Measured:
    values = body.constants | dict(zip(body.jaxpr.invars, arguments, strict=True))

    def read(atom: Any) -> Any:
        value = atom.val if isinstance(atom, Literal) else values[atom]
        return value if is_key(atom.aval) or isinstance(value, jax.core.Tracer) else np.asarray(value, atom.aval.dtype)

    tables = [_nothing(0)]
    for step in body.steps:
        if not step.is_live:
            results = [placeholder(each.aval) for each in step.equation.outvars]
        elif step.bodies:
            results, table = _called(step, list(map(read, step.equation.invars)))
            tables.append(table)
        else:
            operands = list(map(read, step.equation.invars))
            results = step.bind(operands)
            if step.is_watched:
                tables.append(functools.reduce(_merged, [_row_for(each) for each in results if is_float(each)]))
            if may_decide(step):
                tables.append(_row_of_decisions(step, operands, results))
        values.update(zip(step.equation.outvars, results, strict=True))
    return list(map(read, body.jaxpr.outvars)), jnp.concatenate(tables)


def _called(step: PlannedOp, operands: list[Any]) -> _Measured:
    if step.op == "cond":

        def branch(taken: Body) -> _Measured:
            results, table = _measured(taken, operands[1:])
            tables = [table if each is taken else _nothing(len(_watched([each]))) for each in step.bodies]
            return results, jnp.concatenate(tables)

        return lax.switch(operands[0], [functools.partial(branch, each) for each in step.bodies])  # type: ignore[no-any-return]
    if step.op not in ("scan", "while"):
        return _measured(step.bodies[0], step.passed(operands))
    loop = Loop.of(step)
    of_condition, constants, carry, sliced = loop.split(operands)

    def one(state: Any, rows: Any) -> Any:
        going, results, table = _trip(loop, of_condition, constants, state[1], rows)
        return (going, results[: len(carry)], _merged(state[2], table)), results[len(carry) :]

    state = jnp.bool(True), carry, _nothing(len(_watched(step.bodies)))
    stacks: list[Any] = []
    if loop.condition:
        state = lax.while_loop(lambda state: state[0], lambda state: one(state, ())[0], state)
    else:
        state, stacks = lax.scan(one, state, sliced, loop.length, loop.is_reversed)
    return [*state[1], *stacks], state[2]
