"""Give each vertex its partner on the other side: first within calls and routines that correspond, then across them."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import NamedTuple

from graphtool.compare.canonical import Canonical
from graphtool.compare.pairing import ends
from graphtool.compare.pairing.adjacency import Adjacency
from graphtool.compare.pairing.deltas import Delta, deltas_of
from graphtool.compare.pairing.matching import UNMATCHED, Matching, by_key
from graphtool.compare.pairing.modules import ModulePairs, is_function
from graphtool.compare.pairing.sides import Side, Vertex, is_compiled
from graphtool.ir import Literal
from graphtool.program.invocations import Invocation
from graphtool.program.module_calls import ModuleCall
from graphtool.program.phases import BACKWARD

# Any two norms share a few ops. With less than this in common, one has replaced the other.
_MOST_OF_IT = 0.8


class Pairing(NamedTuple):
    old: Side
    new: Side
    modules: ModulePairs
    is_compiled: bool
    """Whether either side is."""
    deltas: dict[Vertex, Delta]
    replaced: dict[Vertex, Vertex]
    """From a new op that has no partner to the old one that stood between the same neighbours."""


def pair_programs(before: Canonical, after: Canonical, callees: tuple[Invocation, Invocation] | None = None) -> Pairing:
    """With `callees`, only those are paired, and their inputs and outputs go by position."""
    starts = callees or (before.program.main, after.program.main)
    is_loose = is_compiled(before.module) or is_compiled(after.module)
    old, new = Side(before, starts[0], False, is_loose), Side(after, starts[1], True, is_loose)
    modules = ModulePairs(old, new)
    if callees:
        ends.pair_in_order(old.inputs, new.inputs)
    ends.pair_inputs(old, new, modules)
    ends.pair_outputs_by_name(old, new)
    _match(old, new, partial(_place_and_name, modules, old.scopes & new.scopes))
    _match_across_calls(old, new, modules)
    ends.pair_outputs_by_source(old, new)
    return Pairing(old, new, modules, is_loose, deltas_of(new, is_loose), _replacements(old, new))


def _match_across_calls(old: Side, new: Side, modules: ModulePairs) -> None:
    if all(any(not (each.partner or each.is_end) for each in side.vertices) for side in (old, new)):
        strays = {each for side in (old, new) for each in side.vertices if not each.partner}
        _match(old, new, _name)
        _part_chance_pairs((*old.vertices, *new.vertices), strays, modules)


def _home_of(vertex: Vertex, modules: ModulePairs) -> ModuleCall:
    """The nearest call that both sides make, as the new side has it."""
    shared = next(each for each in vertex.call.upwards() if each in modules.partners)
    return shared if vertex.is_new else modules.partners[shared]


def _name(vertex: Vertex) -> Hashable:
    return vertex.name, vertex.op.phase == BACKWARD


def _place_and_name(modules: ModulePairs, shared_scopes: set[tuple[str, ...]], vertex: Vertex) -> Hashable:
    call = vertex.call
    if call not in modules.partners:
        # A helper that has come or gone leaves its ops in the call around it.
        is_helper = is_function(call) or any(each in modules.partners for each in modules.walk(call))
        if not is_helper:
            return vertex.name, call
    # Where one function makes every layer, only a scope tells the ops of a new layer from those of an old one.
    scope = vertex.scope if is_function(call) and vertex.scope not in shared_scopes else ()
    return vertex.name, vertex.op.phase == BACKWARD, _home_of(vertex, modules), vertex.routine, scope


def _match(old: Side, new: Side, key: Callable[[Vertex], Hashable]) -> None:
    seeds = [(each.index, each.partner.index) for each in old.vertices if each.partner]
    matching = Matching(Adjacency(old, key), Adjacency(new, key), seeds)
    # The matching may undo a seed for a better fit, but an earlier round knew more.
    for vertex, position in zip(old.vertices, matching.to_new, strict=True):
        if position != UNMATCHED and not (vertex.partner or new.vertices[position].partner):
            vertex.partner, new.vertices[position].partner = new.vertices[position], vertex


def _part_chance_pairs(vertices: Iterable[Vertex], strays: set[Vertex], modules: ModulePairs) -> None:
    """A module or a routine that came or went keeps its new partners only if most of it has found some."""
    groups: dict[Hashable, list[Vertex]] = {}
    for vertex in vertices:
        if vertex.routine or vertex.call not in modules.partners:
            groups.setdefault((vertex.call, vertex.routine), []).append(vertex)
    pending = list(groups)
    while pending:
        group = groups[pending.pop()]
        if sum(bool(each.partner) for each in group) < _MOST_OF_IT * len(group):
            disturbed = set()
            for vertex in group:
                if vertex in strays and (other := vertex.partner):
                    vertex.partner = other.partner = None
                    disturbed.add((other.call, other.routine))
            pending += disturbed & groups.keys()


def _replacements(old: Side, new: Side) -> dict[Vertex, Vertex]:
    """`cos` in the place of `sin`."""

    def as_new(vertex: Vertex) -> Vertex:
        return vertex if vertex.is_new else vertex.partner or vertex

    def neighbours(vertex: Vertex) -> Hashable:
        sources = [None if isinstance(each, Literal) else as_new(each[0]) for each in vertex.reads]
        return len(vertex.op.instance.node.calls), *sources, frozenset(map(as_new, vertex.users))

    def left(side: Side) -> list[Vertex]:
        return [each for each in side.vertices if each.op.node and each.users and not each.partner]

    groups = by_key(left(old), left(new), neighbours, neighbours)
    return {others[0]: ones[0] for ones, others in groups if len(ones) == len(others) == 1}
