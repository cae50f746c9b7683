"""Run a plan op by op. Calls and branches are followed here; loops, refs and devices have files of their own."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from graphtool.errors import GraphtoolError, shorten
from graphtool.exporters.jax.values import to_numpy
from graphtool.run.values import collectives, devices, refs
from graphtool.run.values.effects import Effects, has_effect
from graphtool.run.values.held import Array, RunValue, everywhere, first_parting, is_key
from graphtool.run.values.ledger import Ledger, Moment
from graphtool.run.values.loops import Loops
from graphtool.run.values.origins import Birth
from graphtool.run.values.plan import Body, PlannedOp, placeholder

_MAX_MOVED = 1 << 16
_MOVES: dict[str, Callable[[list[Array], dict[str, Any], tuple[int, ...]], Any]] = {
    "broadcast_in_dim": lambda x, params, shape: np.broadcast_to(
        np.expand_dims(x[0], tuple(set(range(len(shape))) - set(params["broadcast_dimensions"]))), shape
    ),
    "concatenate": lambda x, params, shape: np.concatenate(x, params["dimension"]),
    "reshape": lambda x, params, shape: x[0].transpose(params["dimensions"] or range(x[0].ndim)).reshape(shape),
    "slice": lambda x, params, shape: x[0][
        tuple(map(slice, params["start_indices"], params["limit_indices"], params["strides"] or [1] * len(shape)))
    ],
    "squeeze": lambda x, params, shape: x[0].reshape(shape),
    "transpose": lambda x, params, shape: x[0].transpose(params["permutation"]),
}


def on_one_device(array: Any, dtype: Any = None) -> Any:
    if isinstance(array, jax.Array) and is_key(array):
        return jax.random.wrap_key_data(jax.numpy.asarray(to_numpy(array)), impl=jax.random.key_impl(array))
    return np.asarray(array, dtype)


class Interpreter:
    def __init__(self, ledger: Ledger, effects: Effects) -> None:
        self._ledger, self._effects = ledger, effects
        self._loops = Loops(ledger, self.run)
        self._constants: dict[tuple[PlannedOp | None, int], RunValue] = {}
        self.closed_over: dict[int, RunValue] = {}
        """Copies of the refs that the function closes over."""

    def run(self, body: Body, arguments: Sequence[RunValue], moment: Moment) -> list[RunValue]:
        values = dict(zip(body.jaxpr.invars, arguments, strict=True))

        def read(atom: Any, step: PlannedOp | None) -> RunValue:
            if isinstance(atom, Literal):
                return self._constant(atom.val, atom, step)
            return values[atom] if atom in values else self._constant(body.constants[atom], atom, step)

        for step in body.steps:
            equation = step.equation
            if step.is_live:
                results = self._run_step(step, [read(each, step) for each in equation.invars], moment)
            else:
                results = [RunValue(placeholder(each.aval)) for each in equation.outvars]
            values.update(zip(equation.outvars, results, strict=True))
            for variable in step.last_uses:
                values.pop(variable, None)
        return [read(each, body.caller) for each in body.jaxpr.outvars]

    def _constant(self, array: Any, atom: Any, reader: PlannedOp | None) -> RunValue:
        births = self._ledger.births
        if isinstance(array, jax.Ref):
            if id(array) not in self.closed_over:
                self.closed_over[id(array)] = refs.new(births.given(RunValue(on_one_device(array[...])), reader))
            return self.closed_over[id(array)]
        key = reader, id(atom)
        if key not in self._constants:
            self._constants[key] = births.given(RunValue(on_one_device(array, atom.aval.dtype)), reader)
        return self._constants[key]

    def _run_step(self, step: PlannedOp, operands: list[RunValue], moment: Moment) -> list[RunValue]:
        if step.bodies:
            return self._call(step, operands, moment)
        if moment.seats and collectives.is_collective(step):
            return collectives.run(step, operands, moment, self._ledger)
        try:
            if step.op in refs.OPS:
                return refs.run(step, operands, moment, self._ledger)
            evaluate = self._effects.run if has_effect(step) else _evaluated
            arrays = evaluate(step, [each.array for each in operands])
        except Exception as error:
            raise _failure(step, error, self._ledger.births.latest_nan()) from error
        return self._ledger.settle(step, operands, arrays, moment)

    def _call(self, step: PlannedOp, operands: list[RunValue], moment: Moment) -> list[RunValue]:
        if step.op in ("scan", "while"):
            return self._loops.run(step, operands, moment)
        if step.op == "shard_map":
            return devices.run(step, operands, moment, self.run)
        if step.op != "cond":
            return self.run(step.bodies[0], step.passed(operands), moment)
        index, *given = operands
        results = self.run(step.bodies[min(max(int(index.array), 0), len(step.bodies) - 1)], given, moment)
        if index.decided:
            results = [each.with_decided(everywhere(index)) for each in results]
            refs.mark_decided(step, given, everywhere(index), self._ledger)
        if index.parting:
            # The two versions may have taken different branches, whose ops are then never compared.
            results = [each.with_parting(first_parting([index, each])) for each in results]
        return results


def _evaluated(step: PlannedOp, arrays: list[Any]) -> list[Any]:
    """JAX compiles each op for each shape, which takes far longer than NumPy does to move a few elements."""
    move = _MOVES.get(step.op)
    if move and (aval := step.equation.outvars[0].aval).size <= _MAX_MOVED and not is_key(aval):
        return [np.array(move(list(map(np.asarray, arrays)), step.params, aval.shape), order="C")]
    return list(jax.block_until_ready(step.bind(arrays)))


def cause_of(error: Exception) -> str:
    """A callback's own exception is on the last line of JAX's."""
    lines = [line for line in str(error).strip().splitlines() if line.strip()] or [""]
    told = [line for line in lines if "Error: " in line or "Exception: " in line]
    return shorten(told[-1].strip() if told else f"{type(error).__name__}: {lines[0]}", 300)


def _failure(step: PlannedOp, error: Exception, nan: Birth | None) -> GraphtoolError:
    """A solver that gives up has often met a NaN."""
    hint = "Add --debug for the trace."
    if nan:
        source = nan.step.title if nan.step else f"the input {nan.name}"
        hint = f"The last NaN before that, which may have been masked, came from {source}. {hint}"
    return GraphtoolError(f"{step.title} failed when it ran: {cause_of(error)}", hint)
