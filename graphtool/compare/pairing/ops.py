"""Give each vertex its partner on the other side: first within calls and routines that correspond, then across them."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import NamedTuple

from graphtool.compare.canonical import Canonical
from graphtool.compare.pairing import ends
from graphtool.compare.pairing.matching import UNMATCHED, Matching
from graphtool.compare.pairing.modules import Unit, pair_units
from graphtool.compare.pairing.sides import Provenance, Side, Vertex, is_compiled
from graphtool.compare.vertices import LITERAL, Graph
from graphtool.ir import Literal
from graphtool.ir.dialects.annotations import LAYERS
from graphtool.ir.dialects.facts import Kind
from graphtool.program.phases import BACKWARD

# Any two norms share a few ops. With less than this in common, one has replaced the other.
_MOST_OF_IT = 0.8


class Pairing(NamedTuple):
    old: Side
    new: Side
    is_compiled: bool
    """Whether either is."""


def pair_programs(before: Canonical, after: Canonical) -> Pairing:
    is_loose = is_compiled(before.module) or is_compiled(after.module)
    old, new = Side(before, False, is_loose), Side(after, True, is_loose)
    pair_units(old.units.root, new.units.root)
    ends.pair_inputs(old, new)
    ends.pair_outputs_by_name(old, new)
    are_recorded = (LAYERS in before.module.unrecorded) == (LAYERS in after.module.unrecorded)
    _match(old, new, partial(_place_and_name, old.scopes & new.scopes) if are_recorded else _name)
    if are_recorded and all(any(not (each.partner or each.is_end) for each in side.vertices) for side in (old, new)):
        strays = {each for side in (old, new) for each in side.vertices if not each.partner}
        _match(old, new, _name)
        _part_chance_pairs(_of_one_side_only(old, new) if is_loose else (*old.vertices, *new.vertices), strays)
    ends.pair_outputs_by_source(old, new)
    return Pairing(old, new, is_loose)


def _home_of(unit: Unit, is_new: bool) -> Unit:
    """The nearest call that both sides make, as the new side has it."""
    shared = next(each for each in unit.upwards() if each.partner)
    return shared if is_new else shared.partner or shared


def _name(vertex: Vertex) -> Hashable:
    return vertex.name, vertex.op.phase == BACKWARD


def _place_and_name(shared_scopes: set[tuple[str, ...]], vertex: Vertex) -> Hashable:
    unit = vertex.unit
    if not unit.partner:
        # A helper that has come or gone leaves its ops in the call around it.
        is_helper = unit.is_function or any(each.partner for each in unit.walk())
        if not is_helper:
            return vertex.name, unit
    # Where one function makes every layer, only a scope tells the ops of a new layer from those of an old one.
    scope = vertex.scope if unit.is_function and vertex.scope not in shared_scopes else ()
    return vertex.name, vertex.op.phase == BACKWARD, _home_of(unit, vertex.is_new), vertex.routine, scope


def _match(old: Side, new: Side, key: Callable[[Vertex], Hashable]) -> None:
    seeds = [(each.index, each.partner.index) for each in old.vertices if each.partner]
    matching = Matching(_Steps(old, key), _Steps(new, key), seeds)
    # The matching may undo a seed for a better fit, but an earlier round knew more.
    for vertex, position in zip(old.vertices, matching.to_new, strict=True):
        if position != UNMATCHED and not (vertex.partner or new.vertices[position].partner):
            vertex.partner, new.vertices[position].partner = new.vertices[position], vertex


def _of_one_side_only(old: Side, new: Side) -> list[Vertex]:
    """A compiler rewrites the insides of a routine that both sides call, and lends an op the record of another."""

    def place(vertex: Vertex) -> Hashable:
        return _home_of(vertex.unit, vertex.is_new), vertex.routine

    shared = set(map(place, old.vertices)) & set(map(place, new.vertices))
    return [each for each in (*old.vertices, *new.vertices) if not each.unit.partner or place(each) not in shared]


def _part_chance_pairs(vertices: Iterable[Vertex], strays: set[Vertex]) -> None:
    """A module or a routine that came or went keeps its new partners only if most of it has found some."""
    groups: dict[Hashable, list[Vertex]] = {}
    for vertex in vertices:
        if vertex.routine or not vertex.unit.partner:
            groups.setdefault((vertex.unit, vertex.routine), []).append(vertex)
    pending = list(groups)
    while pending:
        group = groups[pending.pop()]
        judged = [each for each in group if each.provenance != Provenance.DERIVED] or group
        if sum(bool(each.partner) for each in judged) < _MOST_OF_IT * len(judged):
            disturbed = set()
            for vertex in group:
                if vertex in strays and (other := vertex.partner):
                    vertex.partner = other.partner = None
                    disturbed.add((other.unit, other.routine))
            pending += disturbed & groups.keys()


class _Steps(Graph):
    def __init__(self, side: Side, key: Callable[[Vertex], Hashable]) -> None:
        self._vertices = vertices = side.vertices
        self.first_node, self.first_output = len(side.inputs), len(vertices) - len(side.outputs)
        number = side.canonical.numbering.number
        self.ops = [None if vertex.is_end else number(key(vertex)) for vertex in vertices]
        self.labels = [number((op, vertex.label)) for op, vertex in zip(self.ops, vertices, strict=True)]
        self.places = [(vertex.op.origin.scope, vertex.provenance) for vertex in vertices]
        self.inputs = [
            [LITERAL if isinstance(each, Literal) else each[0].index for each in vertex.reads] for vertex in vertices
        ]
        self.users = [[] for _ in vertices]
        for user, sources in enumerate(self.inputs):
            for port, source in enumerate(sources):
                if source != LITERAL:
                    self.users[source].append((user, port))

    def is_layout(self, vertex: int) -> bool:
        return self._vertices[vertex].op.kind == Kind.LAYOUT
