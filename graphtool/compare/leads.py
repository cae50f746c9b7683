"""What the pairing of whole programs says about the nodes of two computations."""

from collections import Counter

from graphtool.compare.changes import ADDED, CHANGED, REMOVED, Change, FieldChange
from graphtool.compare.pairing.ends import are_in_place
from graphtool.compare.pairing.ops import Pairing
from graphtool.compare.pairing.sides import Vertex
from graphtool.program.invocations import Instance, Invocation

Pairs = tuple[tuple[int, int], ...]


class Leads:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._nodes: dict[tuple[Invocation, Invocation], dict[str, str]] = {}
        for vertex in pairing.old.vertices:
            if vertex.partner and vertex.op.node and vertex.partner.op.node:
                self._note(vertex.op.instance, vertex.partner.op.instance)
        # Of the calls that share a computation, the one that is most alike speaks for all.
        self._by_names = {
            (old.computation.name, new.computation.name): nodes
            for (old, new), nodes in sorted(self._nodes.items(), key=lambda item: len(item[1]))
        }
        self.inputs = _positions(pairing.old.inputs, pairing.new.inputs)
        self.outputs = _positions(pairing.old.outputs, pairing.new.outputs)
        self.output_counts = len(pairing.old.outputs), len(pairing.new.outputs)
        self.are_inputs_in_place = are_in_place(pairing.old.inputs, pairing.new.inputs)

    def _note(self, old: Instance, new: Instance) -> None:
        if old.invocation.depth != new.invocation.depth or old.node.op != new.node.op:
            return
        callers = old.invocation.caller, new.invocation.caller
        if (old.invocation, new.invocation) not in self._nodes and callers[0] and callers[1]:
            self._note(callers[0], callers[1])
        self._nodes.setdefault((old.invocation, new.invocation), {}).setdefault(old.node.name, new.node.name)

    def nodes(self, old: str, new: str) -> dict[str, str]:
        """From old names to new ones, one to one."""
        first = {after: before for before, after in reversed(self._by_names.get((old, new), {}).items())}
        return {before: after for after, before in first.items()}

    def with_ops_followed(self, found: Counter[Change]) -> Counter[Change]:
        """An op that went into a fusion, out of one or into another has moved, and was neither removed nor added."""
        if not self._pairing.is_compiled:
            return found
        vertices = {
            id(vertex.op.node): vertex for side in self._pairing[:2] for vertex in side.vertices if vertex.op.node
        }
        result, told = Counter[Change](), set[Vertex]()
        for change, times in found.items():
            vertex = vertices.get(id(change.node)) if change.kind in (ADDED, REMOVED) else None
            if not (vertex and vertex.partner):
                result[change] = times
            elif (new := vertex if vertex.is_new else vertex.partner) not in told:
                told.add(new)
                result[_moved(new)] = times
        return result


def _moved(new: Vertex) -> Change:
    assert new.partner
    node = new.op.instance.node
    homes = [each.op.instance.invocation.computation.name for each in (new.partner, new)]
    differences = [FieldChange("computation", *homes), FieldChange("type", new.partner.op.type, new.op.type)]
    site = new.op.instance.site
    return Change(
        CHANGED,
        node.op,
        node.name,
        homes[1],
        node,
        new.op.type,
        tuple(each for each in differences if each.old != each.new or each.what == "computation"),
        *site,
    )


def _positions(old: list[Vertex], new: list[Vertex]) -> Pairs:
    positions = {vertex: position for position, vertex in enumerate(new)}
    return tuple((position, positions[vertex.partner]) for position, vertex in enumerate(old) if vertex.partner)
