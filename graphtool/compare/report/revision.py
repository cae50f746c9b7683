"""Place the edits on the new program's ops, for its figure."""

from graphtool.analyses.changes import SIGNS, Mark, Removal, Revision, Spot
from graphtool.compare.changes import ADDED, CHANGED, REMOVED, Change
from graphtool.compare.merging import removed_name
from graphtool.compare.pairing.sides import Provenance, Side, Vertex
from graphtool.compare.report.edits import Edit
from graphtool.compare.report.entries import DiffEntry
from graphtool.compare.report.summary import DiffReport
from graphtool.program.flow import INPUT
from graphtool.support.reachability import reachable


def revision_of(report: DiffReport) -> Revision | None:
    if not (pairing := report.comparison.pairing):
        return None
    marks: dict[int, Mark] = {}
    removals = []
    for edit in report.edits:
        note = SIGNS.get(edit.kind, SIGNS[CHANGED]) + edit.subject
        if edit.kind == REMOVED and edit.vertices and not edit.vertices[0].partner:
            removals += _removal(edit, note, pairing.new)
            continue
        for vertex in _shown(edit, pairing.new):
            kind = ADDED if edit.kind == ADDED and not vertex.partner else CHANGED
            # A box already has the name of the op or the module.
            is_setting = edit.kind == CHANGED and edit.detail
            marks.setdefault(vertex.op.index, Mark(kind, SIGNS[CHANGED] + edit.detail if is_setting else note))
    return Revision(report.comparison.new, marks, tuple(removals))


def spots_of(entry: DiffEntry, report: DiffReport) -> tuple[Spot, ...]:
    """In the module that has the removed ops put back. Where it has none of them, their neighbours stand in."""
    comparison, spots = report.comparison, list[Spot]()
    new_names = {each.computation: name for name, each in comparison.counterparts.items()}
    for told in entry.told:
        if isinstance(told, Change):
            name = removed_name(told.node.name) if told.kind == REMOVED and told.node else told.name
            spots.append((told.computation, name, None))
        elif isinstance(told, Edit) and comparison.pairing:
            gone = [each for each in told.vertices if not (each.is_new or each.partner)]
            for invocation, node in (each.op.instance for each in gone):
                spots.append((new_names.get(invocation.computation.name, ""), removed_name(node.name), None))
            near = [other.partner for each in gone for other in each.users if other.partner]
            ends = [each if each.is_new else each.partner for each in told.followers if each.is_end]
            for vertex in filter(None, _shown(told, comparison.pairing.new) or near[:1] or ends):
                invocation, node = vertex.op.instance
                calls = tuple(each.node.name for each in invocation.callers())
                spots.append((invocation.computation.name, node.name, calls))
    return tuple(spots)


def _shown(edit: Edit, new: Side) -> list[Vertex]:
    """Weights have no box, so the vertices that use them stand for them."""
    if edit.vertices:
        own = [each for each in edit.followers if each.provenance == edit.vertices[0].provenance and not each.partner]
        found = (
            each if each.is_new else each.partner for each in (*edit.vertices, *own) if not each.is_end or each.partner
        )
        return [each for each in found if each]
    weights = new.graph.weights
    inputs = [each for each in edit.followers if each.op.kind == INPUT and each.is_new]

    def onwards(vertex: Vertex) -> list[Vertex]:
        return (
            []
            if vertex.op in weights.from_data
            else [each for each in vertex.users if each.provenance == Provenance.OWN]
        )

    return [each for each in reachable(inputs, onwards) if each.op in weights.from_data]


def _removal(edit: Edit, note: str, new: Side) -> list[Removal]:
    """Between what it read and what read it. In an update or a backward pass, which are one box, any neighbour does."""
    gone = [
        each
        for each in (*edit.vertices, *edit.followers)
        if each.provenance == edit.vertices[0].provenance and not each.partner
    ]
    sources = [
        source.partner for vertex in gone for source in vertex.sources if source.partner and source.op.kind != INPUT
    ]
    sources += [source.partner for vertex in gone for source in vertex.sources if source.partner]
    readers = [user.partner for vertex in gone for user in vertex.users if user.partner]
    readers.sort(key=lambda each: each.provenance != edit.vertices[0].provenance)
    if edit.vertices[0].provenance != Provenance.OWN:
        sources = readers = readers or sources
    sources.sort(key=lambda each: each.op not in new.graph.weights.from_data)
    ends = [*sources[:1], *readers[:1]]
    return [Removal(ends[0].op.index, ends[-1].op.index, note)] if ends else []
