"""What each collective gives one device, from what its whole group gave."""

import functools
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from graphtool.errors import GraphtoolError
from graphtool.run.values.devices import Seat, piece
from graphtool.run.values.held import RunValue, joined, part
from graphtool.run.values.ledger import Ledger, Moment
from graphtool.run.values.plan import PLACING, PlannedOp

_REDUCTIONS: dict[str, Any] = {"psum": np.add, "psum_invariant": np.add, "pmax": np.maximum, "pmin": np.minimum}


def _axes(step: PlannedOp) -> tuple[Any, ...]:
    axes = step.params.get("axis_name", step.params.get("axes", ()))
    return tuple(axes) if isinstance(axes, (tuple, list)) else (axes,)


def is_collective(step: PlannedOp) -> bool:
    """Under `vmap` a `psum` has only numbered axes, and is a plain sum."""
    return step.op not in PLACING and not all(isinstance(axis, int) for axis in _axes(step))


def run(step: PlannedOp, operands: Sequence[RunValue], moment: Moment, ledger: Ledger) -> list[RunValue]:
    axes = [axis for axis in _axes(step) if not isinstance(axis, int)]
    seats: list[Seat] = [seat for seat in moment.seats if seat.team.sizes.keys() >= set(axes)]
    if not seats:
        raise _unknown(step, "over the axes of two shard_maps at once")
    team, device = seats[0]
    group = team.group(device, axes)
    if step.op == "axis_index":
        return [RunValue(np.asarray(group.index(device), np.int32))]
    for indices in step.params.get("axis_index_groups") or ():
        if device in (members := [group[index] for index in indices]):
            group = members
            break
    if numbered := tuple(axis for axis in _axes(step) if isinstance(axis, int)):
        operands = ledger.settle(step, operands, step.bind([each.array for each in operands], axes=numbered), moment)
    inner = tuple(place for place in moment.device if place[0] not in team.sizes)
    given = team.exchange(device, (step, moment.trips, inner), operands, group)
    return [_result(step, each, group.index(device), moment, ledger) for each in zip(*given, strict=True)]


def _result(step: PlannedOp, values: Sequence[RunValue], own: int, moment: Moment, ledger: Ledger) -> RunValue:
    params = step.params
    if step.op == "reduce_scatter":
        dimension = params["scatter_dimension"]
        mine = partial(piece, index=own, count=len(values), dimension=dimension)
        values = [
            part(each, mine if params["tiled"] else partial(np.take, indices=own, axis=dimension)) for each in values
        ]
    if step.op in (*_REDUCTIONS, "reduce_scatter"):
        total = functools.reduce(_REDUCTIONS.get(step.op, np.add), [np.asarray(each.array) for each in values])
        return ledger.settle(step, values, [np.asarray(total)], moment)[0]
    result = _moved(step, values, own)
    ledger.widen(step, result.range)
    ledger.carried[step].update(result.taint)
    return result


def _moved(step: PlannedOp, values: Sequence[RunValue], own: int) -> RunValue:
    params = step.params
    if step.op in ("all_gather", "all_gather_invariant", "all_gather_reduced"):
        return joined(
            values, partial(np.concatenate if params["tiled"] else np.stack, axis=params["all_gather_dimension"])
        )
    if step.op == "all_to_all":
        mine = partial(piece, index=own, count=len(values), dimension=params["split_axis"])
        return joined([part(each, mine) for each in values], partial(np.concatenate, axis=params["concat_axis"]))
    if step.op == "pbroadcast":
        return values[int(params["source"])]
    if step.op == "ppermute":
        sources = [source for source, target in params["perm"] if target == own]
        return values[sources[0]] if sources else RunValue(np.zeros(values[own].array.shape, values[own].array.dtype))
    raise _unknown(step, "across devices")


def _unknown(step: PlannedOp, how: str) -> GraphtoolError:
    return GraphtoolError(f"values cannot run the {step.title} {how}")
