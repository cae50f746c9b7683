"""Read the change to each op off the pairing. An op that changed alike in several calls is listed once."""

from collections import Counter
from collections.abc import Iterator, Sequence

from graphtool.compare.changes import ADDED, CHANGED, REMOVED, REWIRED, Change, Counterpart, FieldChange
from graphtool.compare.differences import (
    attribute_differences,
    literal_differences,
    node_differences,
    spelled,
    value_differences,
)
from graphtool.compare.pairing.deltas import Move, Read
from graphtool.compare.pairing.nodes import NodePairs, key_of, maker_of
from graphtool.compare.pairing.ops import Pairing, pair_programs
from graphtool.compare.pairing.sides import Vertex
from graphtool.ir import Literal, Module, Operand
from graphtool.ir.dialects.attributes import called_function
from graphtool.ir.dialects.ops import common_name, constant_value, short_name
from graphtool.program.calling import is_fusion
from graphtool.program.flow import INPUT, PORT, result_text
from graphtool.program.invocations import Instance, Invocation
from graphtool.support.reachability import reachable

_PLUMBING = ("tuple", "get_tuple_element")

_Compared = dict[tuple[str, str], Counter[Change]]


class OpChanges:
    def __init__(self, pairing: Pairing, compared: _Compared | None = None) -> None:
        """`compared` has the changes within each pair of computations that is not to be compared again."""
        self._pairing, self._nodes = pairing, NodePairs(pairing)
        self._old, self._new = pairing.old.canonical, pairing.new.canonical
        self._aspects = self._new.numbering.aspects
        self._compared = {} if compared is None else compared
        self.found = Counter[Change]()
        """Each with the number of calls that reach it."""
        self.counterparts: dict[str, Counterpart] = {}
        self._constants: dict[tuple[Invocation, str], list[FieldChange]] = {}
        self._wiring: dict[tuple[Invocation, str], list[FieldChange]] = {}
        self._note_counterparts()
        self._note_operands()
        self._note_effect_order()
        self._list_ends(pairing.old.inputs, pairing.new.inputs)
        self._list_nodes()
        self._list_ends(pairing.old.outputs, pairing.new.outputs)

    def _note_counterparts(self) -> None:
        """Of the calls that share a computation, the one that kept most ops speaks for all."""
        for new, old in self._nodes.invocations.items():
            name = new.computation.name
            if (old.computation.name, name) not in self._compared:
                self._compared[old.computation.name, name] = Counter()
                attributes = (self._aspects.attributes(each.computation.attributes) for each in (old, new))
                if differences := attribute_differences(*attributes):
                    self.found[Change(CHANGED, "computation", name, name, differences=tuple(differences))] = 1
            if name not in self.counterparts:
                partners = {node.name: self._nodes.partner(Instance(new, node)) for node in new.wiring.nodes}
                names = {now: was.node.name for now, was in partners.items() if was and was.invocation is old}
                self.counterparts[name] = Counterpart(old.computation.name, names)

    # What an op reads

    def _note_operands(self) -> None:
        for vertex, delta in self._pairing.deltas.items():
            for move in (*delta.constants, *delta.moves):
                if vertex.op.kind == PORT:
                    self._note(vertex.op.instance.invocation.caller, FieldChange(vertex.name, *_names(move)), move)
                elif vertex.op.node and move.position is not None:
                    self._note_operand(vertex, move, move.position)

    def _note_operand(self, vertex: Vertex, move: Move, position: int) -> None:
        """A function that is only given another value has not changed: its call has."""
        assert vertex.partner
        old, new = vertex.partner.op.instance, vertex.op.instance
        was, now = (each.op.uses[position].position for each in (vertex.partner, vertex))
        while (given := _given_by_callers(old, was, new, now)) and self._nodes.partner(given[2]) == given[0]:
            old, was, new, now = given
        names = self._as_now(old.invocation, old.node.operands[was]), spelled(new.node.operands[now])
        if names[0] == names[1] or isinstance(move.before, Literal) or isinstance(move.after, Literal):
            names = _names(move)
        self._note(new, FieldChange(f"operand {now}", *names), move)

    def _as_now(self, invocation: Invocation, operand: Operand) -> str:
        """An old operand under its new name, since the two modules may give one name to different ops."""
        if isinstance(operand, Literal):
            return operand.value
        maker = maker_of(invocation, operand)
        partner = self._nodes.partner(maker)
        return partner.node.name + operand.removeprefix(maker.node.name) if partner else operand

    def _note_effect_order(self) -> None:
        latest: Vertex | None = None
        for vertex in self._pairing.new.vertices:
            if vertex.partner and vertex.op.node and self._new.has_effect(vertex.op.node):
                if latest and latest.partner and vertex.partner.index < latest.partner.index:
                    other = latest.op.instance.node.name
                    self._note(vertex.op.instance, FieldChange("order", f"before {other}", f"after {other}"))
                else:
                    latest = vertex

    def _note(self, instance: Instance | None, difference: FieldChange, move: Move | None = None) -> None:
        assert instance
        is_constant = move and isinstance(move.before, Literal) and isinstance(move.after, Literal)
        table = self._constants if is_constant else self._wiring
        table.setdefault(key_of(instance), []).append(difference)

    # The list

    def with_plumbing(self) -> Counter[Change]:
        """For programs that differ only in how they pack, pass or share values, which no vertex shows."""
        self._list_nodes(with_plumbing=True)
        return self.found

    def _list_nodes(self, with_plumbing: bool = False) -> None:
        nodes, changes = self._nodes, {}
        homes = {old: new for new, old in nodes.invocations.items()}

        def add(kind: str, instance: Instance, home: Invocation, differences: Sequence[FieldChange] = ()) -> None:
            is_plumbing = common_name(instance.node.op) in _PLUMBING and key_of(instance) not in nodes.vertices
            if is_plumbing and not with_plumbing:
                return
            key = kind, id(instance.node), home.computation.name, *differences
            if key not in changes:
                changes[key] = _change(kind, instance, home, differences, nodes.is_wrapper(instance))
            self.found[changes[key]] += 1

        for old in nodes.walk(self._pairing.old.graph.start):
            if not nodes.partner(old):
                add(REMOVED, old, next(homes[each] for each in _outwards(old.invocation) if each in homes))
        for new in nodes.walk(self._pairing.new.graph.start):
            if not (partner := nodes.partner(new)):
                add(ADDED, new, new.invocation)
                continue
            own = [*self._own_differences(partner, new), *self._constants.get(key_of(new), ())]
            wiring = [*self._wiring.get(key_of(new), ()), *self._other_order(partner, new)]
            if with_plumbing:
                wiring += self._other_operands(partner, new)
            if differences := list(dict.fromkeys([*own, *wiring])):
                add(CHANGED if own else REWIRED, new, new.invocation, differences)
            self._list_closed_calls(partner, new)

    def _own_differences(self, old: Instance, new: Instance) -> list[FieldChange]:
        found = literal_differences(self._aspects, old.node, new.node)
        is_alike = self._old.label(old.node) == self._new.label(new.node)
        if not is_alike or new.node.calls or len(old.node.operands) != len(new.node.operands):
            found = node_differences(self._aspects, old.node, new.node) + found
        if key_of(new) not in self._nodes.vertices:
            # A new value is listed at the ops that read the constant, as it is in a jaxpr.
            return [each for each in found if each.what != "value" or constant_value(new.node) is None]
        if self._has_moved(old.invocation, new.invocation):
            found.insert(
                0, FieldChange("computation", old.invocation.computation.name, new.invocation.computation.name)
            )
        return found

    def _has_moved(self, old: Invocation, new: Invocation) -> bool:
        """Into or out of a fusion, or between calls that both sides make. A new `jit` around an op moves nothing."""
        invocations = self._nodes.invocations
        if invocations.get(new) is old:
            return False
        if any(each.caller and is_fusion(each.caller.node) for each in (old, new)):
            return True
        home = next(invocations[each] for each in _outwards(new) if each in invocations)
        return home is not next(each for each in _outwards(old) if not each.caller or self._nodes.partner(each.caller))

    def _other_operands(self, old: Instance, new: Instance) -> Iterator[FieldChange]:
        for position, (was, now) in enumerate(zip(old.node.operands, new.node.operands, strict=False)):
            if (name := self._as_now(old.invocation, was)) != spelled(now):
                yield FieldChange(f"operand {position}", name, spelled(now))

    def _other_order(self, old: Instance, new: Instance) -> list[FieldChange]:
        if not (old.node.after or new.node.after):
            return []
        earlier = (
            Instance(old.invocation, node) for node in old.invocation.wiring.nodes if node.name in old.node.after
        )
        now = [partner.node.name if (partner := self._nodes.partner(each)) else "" for each in earlier]
        if set(now) == set(new.node.after):
            return []
        return [FieldChange("after", ", ".join(old.node.after), ", ".join(new.node.after))]

    def _list_closed_calls(self, old: Instance, new: Instance) -> None:
        """A reducer, or a call that there was no room to inline, is paired as a program of its own."""
        for one, other in zip(self._nodes.closed_calls(old), self._nodes.closed_calls(new), strict=False):
            if self._old.callee(old.node, one).number == self._new.callee(new.node, other).number:
                self.counterparts.setdefault(other.computation, Counterpart(one.computation, {}))
                continue
            if (names := (one.computation, other.computation)) not in self._compared:
                starts = old.invocation.enter(old.node, one), new.invocation.enter(new.node, other)
                inner = OpChanges(pair_programs(self._old, self._new, starts), self._compared)
                self._compared[names] = inner.found
                self.counterparts = inner.counterparts | self.counterparts
            self.found.update(self._compared[names])

    def _list_ends(self, old: Sequence[Vertex], new: Sequence[Vertex]) -> None:
        def add(kind: str, end: Vertex, differences: Sequence[FieldChange] = ()) -> None:
            name = end.op.instance.node.name
            home = self._pairing.new.graph.start.computation.name
            self.found[Change(kind, end.op.kind, name, home, None, end.op.type, tuple(differences))] = 1

        positions = {each: position for side in (old, new) for position, each in enumerate(side)}
        kept = [each for each in new if each.partner]
        for in_order, end in zip((each for each in old if each.partner), kept, strict=True):
            assert end.partner
            own, wiring = self._differences_of_end(end.partner, end)
            if end.partner is not in_order:
                wiring.append(FieldChange("position", str(positions[end.partner]), str(positions[end])))
            if own or wiring:
                add(CHANGED if own or end.op.kind == INPUT else REWIRED, end, own + wiring)
        for kind, side in ((REMOVED, old), (ADDED, new)):
            for end in side:
                if not end.partner:
                    add(kind, end)

    def _differences_of_end(self, old: Vertex, new: Vertex) -> tuple[list[FieldChange], list[FieldChange]]:
        """In itself, and in what it reads."""
        if new.op.kind == INPUT:
            return value_differences(
                self._aspects, old.op.instance.node.results[0], new.op.instance.node.results[0]
            ), []
        if not (delta := self._pairing.deltas.get(new)):
            return [], []
        own = [FieldChange("value", *_names(each)) for each in delta.constants]
        return own, [FieldChange("value", *_names(each)) for each in delta.moves]


def _change(
    kind: str, instance: Instance, home: Invocation, differences: Sequence[FieldChange], is_wrapper: bool
) -> Change:
    invocation, node = instance
    site, type_ = instance.site, ", ".join(result.type for result in node.results)
    holds: tuple[str, ...] = ()
    if kind in (ADDED, REMOVED):
        holds = ops_in(invocation.program.module, [call.computation for call in node.calls])
    place = instance.scope, site.phase, site.source or node.origin.source
    return Change(
        kind, node.op, node.name, home.computation.name, node, type_, tuple(differences), *place, 1, holds, is_wrapper
    )


def _outwards(invocation: Invocation) -> Iterator[Invocation]:
    yield invocation
    yield from (each.invocation for each in invocation.callers())


def _given_by_callers(old: Instance, was: int, new: Instance, now: int) -> tuple[Instance, int, Instance, int] | None:
    """The two calls and their operands, if both ops read the same parameter of a plain call."""
    found = []
    for (invocation, node), position in ((old, was), (new, now)):
        operand, call = node.operands[position], invocation.call
        if isinstance(operand, Literal) or not (invocation.caller and call and call.role == "call"):
            return None
        parameter = invocation.wiring.makers[operand][0]
        if len(call.bindings) != invocation.wiring.first_node or parameter >= len(call.bindings):
            return None
        found.append((parameter, invocation.caller, call.bindings[parameter].operand))
    return (*found[0][1:], *found[1][1:]) if found[0][0] == found[1][0] else None


def _names(move: Move) -> tuple[str, str]:
    return _name(move.before), _name(move.after)


def _name(read: Read | None) -> str:
    """As the new side has it."""
    if read is None:
        return "(none)"
    if isinstance(read, Literal):
        return read.value
    source = read[0] if read[0].is_new else read[0].partner or read[0]
    return (source.op.instance.node.name or source.name) + result_text(read[1])


def ops_in(module: Module, names: Sequence[str]) -> tuple[str, ...]:
    """The kinds of op in these computations and in all that they call."""

    def callees(name: str) -> list[str]:
        return [call.computation for node in module.computations[name].nodes for call in node.calls]

    ordered = [*names, *sorted(set(reachable(names, callees)) - set(names))]
    nodes = (node for name in ordered for node in module.computations[name].nodes)
    return tuple(dict.fromkeys(called_function(node) or short_name(node.op) for node in nodes))
