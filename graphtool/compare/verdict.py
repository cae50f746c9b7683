"""Decide whether two modules differ, and if so, explain how."""

import dataclasses
from collections import Counter
from collections.abc import Collection, Iterator

from graphtool.compare.aspects import Aspects
from graphtool.compare.canonical import Canonical, ValueNumbering
from graphtool.compare.changes import ADDED, CHANGED, REMOVED, Change, FieldChange
from graphtool.compare.diff import Diff
from graphtool.compare.differences import attribute_differences, readable
from graphtool.compare.interfaces import interface_changes
from graphtool.compare.op_changes import OpChanges, ops_in
from graphtool.compare.pairing.ops import Pairing, pair_programs
from graphtool.compare.recorded import as_both_recorded, has_elided_constant
from graphtool.errors import GraphtoolError
from graphtool.ir import Module
from graphtool.ir.dialects.annotations import STATIC_INTEGERS
from graphtool.support.isolation import no_collection
from graphtool.support.nesting import room_to_nest


@room_to_nest()
def compare(old: Module, new: Module, ignore: Collection[str] = ()) -> Diff:
    if old.dialect != new.dialect:
        lowered = max(old.dialect, new.dialect, key=lambda dialect: dialect != "jaxpr")
        hint = f"Take both to one stage. --stage applies to a Python target: try --stage {lowered}."
        raise GraphtoolError(f"cannot compare {old.dialect} with {new.dialect}: their ops are different", hint)
    comparison = Diff(*as_both_recorded(old, new), unreduced=new)
    old, new = comparison.old, comparison.new
    with no_collection():
        numbering = ValueNumbering(Aspects(ignore))
        sides = Canonical(old, numbering), Canonical(new, numbering)
        is_same_graph = sides[0].form(old.entry).number == sides[1].form(new.entry).number
        of_interface = interface_changes(old, new, is_same_graph)
        if of_interface or sides[0].whole() != sides[1].whole():
            _explain(comparison, pair_programs(*sides), of_interface, is_same_graph)
            comparison.notes += filter(None, [comparison.other_producer])
        if "constants" not in ignore and any(map(has_elided_constant, (old, new))):
            comparison.notes.append("A dump leaves large constants out, so a change in one cannot be seen.")
    return comparison


def _explain(comparison: Diff, pairing: Pairing, of_interface: list[Change], is_same_graph: bool) -> None:
    old, new = pairing.old.canonical, pairing.new.canonical
    of_ops = OpChanges(pairing)
    found = Counter(_module_changes(old, new, is_same_graph)) + of_ops.found
    # A new type says nothing of which input is which.
    explained = {each.op for each in found if each.node is None and not (each.kind == CHANGED and _stays(each))}
    found.update(each for each in of_interface if each.op not in explained)
    found.update([*_uncalled(REMOVED, old, new, new.module.entry), *_uncalled(ADDED, new, old, new.module.entry)])
    found = found or of_ops.with_plumbing()
    if not found:
        # The verdict does not rest on the pairing, so a difference that it cannot place is still reported.
        unplaced = FieldChange("wiring", "as it was", "different in a way that no single op shows")
        found[Change(CHANGED, "module", new.module.name, new.module.entry, differences=(unplaced,))] = 1
    comparison.pairing, comparison.counterparts = pairing, of_ops.counterparts
    comparison.changes = [dataclasses.replace(change, times=times) for change, times in found.items()]


def _module_changes(before: Canonical, after: Canonical, is_same_graph: bool) -> Iterator[Change]:
    old, new, aspects = before.module, after.module, after.numbering.aspects
    differences = attribute_differences(aspects.of_module(old), aspects.of_module(new))
    if not is_same_graph:
        # They are then most often the sizes whose change the ops already show.
        differences = [each for each in differences if each.what != STATIC_INTEGERS]
    if differences:
        shown = tuple(readable(each, old.attributes, new.attributes) for each in differences)
        yield Change(CHANGED, "module", new.name, new.entry, differences=shown)


def _uncalled(kind: str, side: Canonical, other: Canonical, entry: str) -> Iterator[Change]:
    """The computations that nothing calls, and that the other side lacks."""
    unpaired = Counter(other.form(each.name).number for each in other.uncalled())
    for each in side.uncalled():
        number = side.form(each.name).number
        unpaired[number] -= 1
        if unpaired[number] < 0:
            yield Change(kind, "computation", each.original or each.name, entry, holds=ops_in(side.module, [each.name]))


def _stays(change: Change) -> bool:
    return all(each.what != "position" for each in change.differences)
