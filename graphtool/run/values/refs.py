"""Read and write refs. A ref is one `RunValue` for as long as it lives, whose taint changes as it is written."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from graphtool.run.values.held import Array, Decided, RunValue, compact, everywhere, first_parting, tidied
from graphtool.run.values.ledger import Ledger, Moment
from graphtool.run.values.plan import PlannedOp

OPS = frozenset({"new_ref", "get", "swap", "addupdate", "freeze"})


def new(value: RunValue) -> RunValue:
    ref = RunValue(jax.new_ref(jax.numpy.array(value.array)), parting=value.parting)
    ref.taint, ref.decided = value.taint, value.decided
    return ref


def contents(ref: RunValue) -> RunValue:
    value = RunValue(ref.array[...], parting=ref.parting)
    value.taint, value.decided = ref.taint, ref.decided
    return value


def mark_decided(step: PlannedOp, operands: Sequence[RunValue], decided: Decided, ledger: Ledger) -> None:
    """A NaN chose the branch or ended the loop, and so whether the refs that it can write were written."""
    if any(each.op in ("swap", "addupdate") for body in step.bodies for each in body.walk()):
        for ref in operands:
            if isinstance(ref.array, jax.Ref):
                ref.decided = compact([*ref.decided.items(), *decided.items()])
                ledger.written.add(ref)


def run(step: PlannedOp, operands: Sequence[RunValue], moment: Moment, ledger: Ledger) -> list[RunValue]:
    if step.op == "new_ref":
        return [new(operands[0])]
    ref = operands[0]
    if step.op == "freeze":
        return [contents(ref)]
    places = operands[1 if step.op == "get" else 2 :]
    indices = [each.array for each in places]
    by_index = [pair for each in places for pair in everywhere(each).items()]
    before = contents(ref) if ref.taint else None
    old = RunValue(_read(step, ref.array, indices), parting=ref.parting)
    if before and not old.range.is_finite:
        positions = _positions(step, ref, indices)
        old.taint = tidied({each: np.asarray(before.tags(each).flat[positions]) for each in ref.taint}, old.range)
    if ref.decided or by_index:
        positions = _positions(step, ref, indices)
        old.decided = compact([*((key, ref.decided_tags(key).flat[positions]) for key in ref.decided), *by_index])
    if step.op == "get":
        ledger.widen(step, old.range)
        return [old]
    written = operands[1]
    ledger.written.add(ref)
    step.bind([each.array for each in operands])
    if step.op == "addupdate":
        (written,) = ledger.settle(step, [old, written], [_read(step, ref.array, indices)], moment)
    ledger.widen(step, written.range)
    if before or written.taint:
        positions, layers = _positions(step, ref, indices), {}
        for culprit in ref.taint | written.taint:
            layers[culprit] = before.tags(culprit).copy() if before else np.zeros(ref.array.shape, np.int32)
            layers[culprit].flat[positions] = written.tags(culprit)
        ref.taint = tidied(layers, contents(ref).range)
    if ref.decided or written.decided or by_index:
        positions = _positions(step, ref, indices)
        decided = {key: ref.decided_tags(key).copy() for key in ref.decided | written.decided}
        for key, layer in decided.items():
            layer.flat[positions] = written.decided_tags(key)
        ref.decided = compact([*decided.items(), *by_index])
    ref.parting = first_parting([ref, written])
    return [old] if step.op == "swap" else []


def _read(step: PlannedOp, ref: Any, indices: Sequence[Any]) -> Any:
    """At the place that the step reads or writes."""
    return _get().bind(ref, *indices, tree=step.params["tree"])


def _positions(step: PlannedOp, ref: RunValue, indices: Sequence[Any]) -> Array:
    numbered = jax.new_ref(np.arange(ref.array.size, dtype=np.int32).reshape(ref.array.shape))
    return np.asarray(_read(step, numbered, indices))


@functools.cache
def _get() -> Any:
    """The primitive has no public name."""
    return jax.make_jaxpr(lambda: jax.new_ref(0)[...])().eqns[-1].primitive
