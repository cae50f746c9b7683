"""The changes that no vertex shows: to the module, to a call's settings, to the order of effects or of arguments."""

import dataclasses
from collections.abc import Collection, Iterator
from typing import NamedTuple

from graphtool.analyses.cost.overlay import Costs
from graphtool.compare.changes import ADDED, CHANGED, REMOVED, Change, FieldChange
from graphtool.compare.diff import Diff
from graphtool.compare.pairing.ops import Pairing
from graphtool.compare.report.edits import Edit
from graphtool.compare.report.retyping import TYPE_ATTRIBUTES, Swap, follows_from
from graphtool.ir.dialects.annotations import DONATION
from graphtool.program.flow import PORT

_ORDER = frozenset({"after", "order"})
_OF_THE_CALLER = frozenset({"position", "count", "used", "tree"})
# What a call says of the values that pass through it.
_OF_VALUES = TYPE_ATTRIBUTES | {"type", "weak_type", "layout", "sharding", "operands", "results", "computation"}
_COUNTS = frozenset(
    {"num_consts", "num_carry", "cond_nconsts", "body_nconsts", "symbolic_zeros", "num_res", "ft_in", "ft_out"}
)
_FUSIONS_OWN = frozenset({"kind", "backend_config"})


class Told(NamedTuple):
    """What the edits have said already."""

    swaps: Collection[Swap]
    new_ends: bool
    """Inputs or outputs came, went or were renamed, which shifts the others."""
    new_shape: bool
    """Vertices came, went or moved, which shifts the operands of calls."""
    donation: bool


def remaining_changes(comparison: Diff, pairing: Pairing, told: Told) -> Iterator[Change]:
    with_vertices = {id(vertex.op.node) for side in pairing[:2] for vertex in side.vertices}

    # A reducer, or a call that there was no room to inline, has no vertices. If its op came or went, so did it.
    flow = pairing.new.graph
    inlined = {op.instance.invocation.computation.name for op in flow.ops}
    inlined |= {each.invocation.computation.name for op in flow.ops for each in op.folded}
    inlined |= {call.computation for vertex in pairing.new.vertices if not vertex.partner for call in vertex.op.closed}

    ports = {each.name for each in pairing.new.vertices if each.op.kind == PORT}

    def is_told(change: Change, difference: FieldChange) -> bool:
        what = difference.what
        if what in _ORDER:
            return False
        if change.op in ("input", "output") and change.computation in inlined:
            return told.new_ends or what not in _OF_THE_CALLER
        if change.computation not in inlined:
            return what in _OF_VALUES and bool(told.swaps)
        if change.node and (id(change.node) in with_vertices or not change.node.calls):
            return True
        if what in DONATION:
            return told.donation or told.new_ends
        if (
            what in _OF_VALUES
            or what in ports
            or what.startswith("operand ")
            or (pairing.is_compiled and what in _FUSIONS_OWN)
        ):
            return True
        is_by_position = what in _COUNTS or difference.new.startswith(("(", "[", "{")) or difference.old.startswith("(")
        return (told.new_shape and is_by_position) or follows_from(difference, told.swaps)

    for change in comparison.changes:
        if change.kind in (ADDED, REMOVED):
            yield from [change] if change.op == "computation" or change.computation not in inlined else ()
        elif left := tuple(each for each in change.differences if not is_told(change, each)):
            yield dataclasses.replace(change, differences=left)


def compiler_edit(pairing: Pairing) -> Edit | None:
    """Fusions and changes of layout, which a compiled program has no vertices for."""
    old, new = (side.rearranging.copy() for side in pairing[:2])
    for counts, side in ((old, pairing.old), (new, pairing.new)):
        counts["fusion"] = sum(times for node, times in side.program.written if node.op == "fusion")
    changed = [f"{name} {old[name]:,} → {new[name]:,}" for name in sorted(old | new) if old[name] != new[name]]
    moved = [side.program.overlay(Costs).total(side.program.main.usage).bytes for side in pairing[:2]]
    # It leads where the compiler is all that changed, and otherwise follows what caused it.
    size = abs(moved[0] - moved[1]) if not (old["fusion"] and new["fusion"]) else 0
    return Edit(CHANGED, "fusions and layouts", ", ".join(changed), bytes=size) if changed else None
