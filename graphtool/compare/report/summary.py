"""Make the entries of a report: equal edits become one, and the costliest come first.

+ sin in layer_0, + sin in layer_1, …     becomes    + sin  ×48  in layer_0 … layer_47
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property

from graphtool.analyses.cost.overlay import Costs
from graphtool.compare.changes import KINDS
from graphtool.compare.diff import Diff
from graphtool.compare.pairing.ops import Pairing
from graphtool.compare.pairing.sides import Provenance, Vertex
from graphtool.compare.report.edits import Edit
from graphtool.compare.report.entries import COUNTED, DiffEntry
from graphtool.compare.report.op_entries import entry_for, grouped_entries
from graphtool.compare.report.places import line_of, places_of, spans
from graphtool.compare.report.search import find_edits
from graphtool.ir.dialects.facts import Cost
from graphtool.program.flow import INPUT, OUTPUT
from graphtool.support.isolation import no_collection
from graphtool.support.nesting import room_to_nest
from graphtool.support.units import number_text

_COUNTED_AS = {Provenance.OWN: "ops", Provenance.DERIVED: "backward", Provenance.UPDATE: "update"}


class DiffReport:
    def __init__(self, comparison: Diff) -> None:
        self.comparison = comparison

    @property
    def headline(self) -> str:
        totals = Counter(change.kind for change in self.comparison.changes)
        return ", ".join(f"{totals[kind]:,} {kind}" for kind in KINDS if totals[kind]) or "No changes."

    @cached_property
    def edits(self) -> list[Edit]:
        return self._found[0]

    @cached_property
    def _found(self) -> tuple[list[Edit], list[DiffEntry]]:
        if not (pairing := self.comparison.pairing):
            return [], grouped_entries(self.comparison.changes)
        with room_to_nest(), no_collection():
            edits, left = find_edits(self.comparison, pairing)
        # The verdict does not rest on the edits, so what they cannot tell is told in ops.
        return edits, grouped_entries(left if edits or left else self.comparison.changes)

    @cached_property
    def entries(self) -> list[DiffEntry]:
        groups: dict[Hashable, list[Edit]] = {}
        for edit in self.edits:
            groups.setdefault((edit.kind, edit.subject, edit.detail), []).append(edit)
        pairing = self.comparison.pairing
        with room_to_nest(), no_collection():
            ranked = [_ranked_entry(each, pairing) for each in groups.values()] if pairing else []
        return [entry for _, entry in sorted(ranked, key=lambda each: -each[0])] + self._found[1]

    @property
    def op_entries(self) -> list[DiffEntry]:
        return list(map(entry_for, self.comparison.changes))


def _ranked_entry(edits: Sequence[Edit], pairing: Pairing) -> tuple[int, DiffEntry]:
    first = edits[0]
    vertices = list(dict.fromkeys(vertex for edit in edits for vertex in (*edit.vertices, *edit.followers)))
    removed, added = (
        _cost([vertex for vertex in vertices if not vertex.partner and vertex.is_new == is_new], pairing)
        for is_new in (False, True)
    )
    kept = _cost([vertex for vertex in vertices if vertex.partner], pairing)
    rank = sum(cost.flops + cost.bytes for cost in (removed, added, kept)) + sum(each.bytes for each in edits)
    each_places = [places_of(each, pairing.modules) for each in edits]
    places = tuple(dict.fromkeys(place for each in each_places for place in each)) if all(each_places) else ()
    weights = sum(each.weights for each in edits)
    entry = DiffEntry(
        first.kind,
        first.subject + (first.signature if len({each.signature for each in edits}) == 1 else ""),
        "; ".join(filter(None, [first.detail, _lengths_text(edits), _weights_text(weights, first.kind)])),
        sum(each.times for each in edits),
        spans(places),
        line_of(edits),
        places,
        _counts(vertices),
        weights,
        added.flops - removed.flops,
        tuple(edits),
    )
    return rank, entry


def _cost(vertices: Sequence[Vertex], pairing: Pairing) -> Cost:
    if not vertices:
        return Cost()
    costs = (pairing.new if vertices[0].is_new else pairing.old).program.overlay(Costs)
    own = [vertex.op for vertex in vertices if vertex.op.node and vertex.is_new == vertices[0].is_new]
    return costs.over(member for op in own for member in op.own_members())


def _lengths_text(edits: Sequence[Edit]) -> str:
    lengths = edits[0].lengths
    return f"{lengths[0]} → {lengths[1]}" if lengths and all(each.lengths == lengths for each in edits) else ""


def _weights_text(weights: int, kind: str) -> str:
    more_or_fewer = "" if kind != "changed" else "more " if weights > 0 else "fewer "
    return f"{number_text(abs(weights))} {more_or_fewer}weight{'s' if abs(weights) > 1 else ''}" if weights else ""


def _counts(vertices: Sequence[Vertex]) -> dict[str, int]:
    ends = {INPUT: "inputs", OUTPUT: "outputs"}
    counts = Counter(
        ends.get(vertex.op.kind, _COUNTED_AS[vertex.provenance])
        for vertex in vertices
        if vertex.op.node or vertex.is_end
    )
    return {name: counts[name] for name in COUNTED if counts[name]}
