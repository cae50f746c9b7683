"""A checkpoint, a `jit` or a loop that was put around vertices which were there already, or taken from around them."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cache
from typing import NamedTuple

from graphtool.compare.changes import ADDED, REMOVED
from graphtool.compare.pairing.ops import Pairing
from graphtool.compare.pairing.sides import Provenance, Side, Vertex
from graphtool.compare.report.edits import Edit, first_of, shared_call
from graphtool.compare.report.moves import name_within
from graphtool.ir import LayerForm
from graphtool.ir.dialects.ops import short_name
from graphtool.program.calling import is_conditional, is_fusion, is_loop
from graphtool.program.invocations import Instance, Invocation

CHECKPOINT = "checkpoint"
_SPELLINGS = {"remat2": CHECKPOINT, "remat3": CHECKPOINT, "remat": CHECKPOINT, "pjit": "jit"}


class _Wrapper(NamedTuple):
    kind: str
    identity: Hashable


def wrapper_edits(pairing: Pairing) -> list[Edit]:
    around = _Surroundings(pairing.is_compiled)
    edits = [
        edit for kind, side in ((REMOVED, pairing.old), (ADDED, pairing.new)) for edit in _edits(kind, side, around)
    ]
    checkpointed = {vertex for edit in edits if edit.subject.startswith(CHECKPOINT) for vertex in edit.vertices}
    checkpointed |= {vertex.partner for vertex in checkpointed if vertex.partner}
    return [each for each in edits if each.subject.startswith(CHECKPOINT) or not checkpointed.issuperset(each.vertices)]


class _Surroundings:
    def __init__(self, is_compiled: bool) -> None:
        self._is_compiled = is_compiled
        self._of_invocation = cache(self._worked_out)

    def of(self, instance: Instance) -> tuple[_Wrapper, ...]:
        """Outermost first."""
        invocation, node = instance
        found = self._of_invocation(invocation)
        for layer in node.origin.layers:
            if layer.form == LayerForm.TRANSFORMATION:
                owner = (
                    invocation.caller.invocation
                    if invocation.caller and is_fusion(invocation.caller.node)
                    else invocation
                )
                found += (_Wrapper(CHECKPOINT, (owner, node.origin.layers[: node.origin.layers.index(layer) + 1])),)
        return found

    def _worked_out(self, invocation: Invocation) -> tuple[_Wrapper, ...]:
        if not (caller := invocation.caller):
            return ()
        if is_fusion(caller.node):
            return self._of_invocation(caller.invocation)
        name = short_name(caller.node.op)
        is_inlined = self._is_compiled and not (is_loop(caller.node) or is_conditional(caller.node))
        own = () if is_inlined else (_Wrapper(_SPELLINGS.get(name, name), invocation),)
        return self.of(caller) + own


def _edits(kind: str, side: Side, around: _Surroundings) -> Iterator[Edit]:
    held: dict[_Wrapper, list[Vertex]] = {}
    unchanged: set[_Wrapper] = set()
    sizes = Counter(vertex.call for vertex in _kept(side))
    for vertex in _kept(side):
        assert vertex.partner
        own, others = around.of(vertex.op.instance), around.of(vertex.partner.op.instance)
        kinds, other_kinds = [each.kind for each in own], [each.kind for each in others]
        for wrapper in own:
            held.setdefault(wrapper, []).append(vertex)
            if kinds.count(wrapper.kind) <= other_kinds.count(wrapper.kind):
                unchanged.add(wrapper)
    told: set[tuple[str, Vertex]] = set()
    for wrapper, vertices in held.items():
        if wrapper not in unchanged and (wrapper.kind, vertices[0]) not in told:
            told.update((wrapper.kind, vertex) for vertex in vertices)
            scope = shared_call(vertices)
            is_whole = len(vertices) == sum(sizes[each] for each in [scope, *side.graph.modules.walk(scope)])
            what = scope.kind or "everything" if is_whole else first_of(name_within(scope, each) for each in vertices)
            calls = [scope] if is_whole and scope.parent else []
            yield Edit(kind, f"{wrapper.kind} around {what}", vertices=vertices, calls=calls, scopes=[scope])


def _kept(side: Side) -> list[Vertex]:
    """A vertex that no data flows through may be moved out of its wrapper."""
    from_data = side.graph.weights.from_data
    kept = [
        each
        for each in side.vertices
        if each.partner and each.op.node and each.provenance == each.partner.provenance != Provenance.DERIVED
    ]
    # And one that XLA made has no record of a checkpoint.
    kept = [
        each
        for each in kept
        if each.op.origin.layers or each.call.parent is None or side.program.module.dialect != "hlo"
    ]
    return [each for each in kept if each.op in from_data] or kept
