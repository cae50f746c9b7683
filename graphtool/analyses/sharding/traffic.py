"""Each collective with its mesh axes, its module and the line that caused it.

XLA leaves some with no line, and gives one that it has merged from several the line of the first:

    all-reduce(dot at model.py:7, dot at model.py:9)    counts as one part for each line
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from graphtool.analyses.cost.overlay import Costs
from graphtool.analyses.sharding.collectives import collective_instances
from graphtool.analyses.sharding.table import ShardingTable
from graphtool.ir import Node, lookup
from graphtool.ir.dialects import meshes
from graphtool.ir.dialects.costing import outcome
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import facts_named, facts_of, tuple_index
from graphtool.ir.types import array_type, bytes_of, element_of, size_of, tuple_elements
from graphtool.program.flow import Op, Wire, behind
from graphtool.program.invocations import Instance
from graphtool.program.program import Program
from graphtool.program.sites import Site

_MAX_STEPS = 24


class Transfer(NamedTuple):
    """Equal collectives of one line, or its part in merged ones."""

    node: Node
    type: str
    bytes: int
    times: int
    site: Site
    modules: tuple[str, ...]
    axes: tuple[str, ...]
    """Empty where they have no names."""
    devices: int | None
    """In one group. A permutation has none."""


class _Cause(NamedTuple):
    of_line: Instance
    of_module: Instance


class Traffic:
    def __init__(self, program: Program, table: ShardingTable) -> None:
        self._program, self._table = program, table
        self._program = program
        self.count = 0
        """Of the collectives that run, a merged one counting once."""
        self.transfers = self._transfers()
        """The largest first."""

    def _transfers(self) -> list[Transfer]:
        groups: dict[object, Transfer] = {}
        for instance, site, times in collective_instances(self._program.overlay(Costs)):
            node = instance.node
            axes = meshes.axes_of(node, self._table.meshes, self._table.devices)
            devices = meshes.group_size(node, self._table.devices)
            self.count += times * len(node.results)
            for type_, causes in self._parts(instance):
                if (size := bytes_of(type_)) is not None:
                    at = site if causes[0].of_line is instance else _site(causes[0].of_line)
                    key = node.op, type_, at.file_line, axes, devices
                    same = groups.get(key, Transfer(node, type_, size, 0, at, (), axes, devices))
                    modules = dict.fromkeys([*same.modules, *(self._module(each.of_module) for each in causes)])
                    groups[key] = same._replace(times=same.times + times, modules=tuple(modules))
        return sorted(groups.values(), key=lambda each: (-each.bytes, -each.times))

    def _parts(self, instance: Instance) -> list[tuple[str, list[_Cause]]]:
        """What it gives for each line, with the ops that tell why."""
        node = instance.node
        types = [outcome(facts_of(node), each.type) for each in node.results]
        op = self._op(instance) if self._has_lines else None
        if op is None or len(op.uses) != len(node.operands):
            return [(each, [_Cause(instance, instance)]) for each in types]
        parts: dict[object, list[tuple[str, _Cause]]] = {}
        for type_, cause in self._merged(instance, op, types[0]):
            parts.setdefault(_site(cause.of_line).file_line, []).append((type_, cause))
        if len(parts) > 1:
            return [(_tuple_of([each for each, _ in part]), [each for _, each in part]) for part in parts.values()]
        if parts:
            return [(types[0], [cause for part in parts.values() for _, cause in part])]
        near = instance if node.origin.stack else self._cause(instance, op, None) or instance
        return [(types[0], [_Cause(near, near)])]

    def _merged(self, instance: Instance, op: Op, type_: str) -> Iterator[tuple[str, _Cause]]:
        """XLA merges collectives into one of several operands, and on a GPU joins those end to end."""
        name, elements = facts_of(instance.node).name, tuple_elements(type_) or ()
        if len(elements) == len(op.uses) > 1 and "all_to_all" not in name:
            for at, element in enumerate(elements):
                original = _original(op.instance, at, name)
                near = self._cause(instance, op, at) or original or instance
                # The table of modules knows the ops of the flow, and not what takes a result out of a tuple.
                yield element, _Cause(original or near, near if self._program.has_modules else original or near)
        elif name == "all_reduce" and len(op.uses) == 1 and (joined := _joined_by_xla(op)):
            for at, use in enumerate(joined.uses):
                near = self._before(joined, at) or instance
                yield array_type(element_of(type_), [size_of(use.value.type)]), _Cause(near, near)

    def _module(self, instance: Instance) -> str:
        op = self._op(instance) if instance.invocation.caller else None
        return self._program.graph.module_name(op.instance if op else instance)

    @cached_property
    def _has_lines(self) -> bool:
        is_compiled = self._program.module.dialect == "hlo"
        return is_compiled and any(_has_line(node) for node, _ in self._program.written if node.origin.stack)

    @cached_property
    def _users(self) -> dict[Op, list[Op]]:
        return self._program.graph.users

    def _op(self, instance: Instance) -> Op | None:
        """One that an asynchronous start wraps has no place of its own in the flow."""
        for each in (instance, *instance.invocation.callers()):
            op = self._program.graph.op(each)
            if op and op.node is each.node:
                return op
        return None

    def _cause(self, instance: Instance, op: Op, element: int | None) -> Instance | None:
        """An array is gathered for the op that reads it, and summed for the op that made its terms."""
        if facts_of(instance.node).name == "all_gather":
            return self._after(op, element) or self._before(op, element or 0)
        return self._before(op, element or 0) or self._after(op, element)

    def _before(self, op: Op, position: int) -> Instance | None:
        for _ in range(_MAX_STEPS):
            if position >= len(op.uses) or not isinstance(wire := behind(op.uses[position].value), Wire):
                break
            op = wire.source
            # What a loop stacks was made by the op whose result it writes.
            position = 1 if op.node and facts_of(op.node).has(Trait.UPDATES) else 0
            if not position and _tells(op):
                return op.instance
        return None

    def _after(self, op: Op, element: int | None) -> Instance | None:
        pending = [(op, element)]
        for source, element in pending:
            for user in self._users[source] if len(pending) < _MAX_STEPS else ():
                wires = [use.value for use in user.uses if isinstance(use.value, Wire) and use.value.source is source]
                if element is not None and not all(each.result for each in wires):
                    pending.append((user, element))
                elif element is None or any(each.result[-1] == element for each in wires):
                    if _tells(user):
                        return user.instance
                    pending.append((user, None))
        return None


def _has_line(node: Node) -> bool:
    return any(not frame.library for frame in node.origin.stack)


def _tells(op: Op) -> bool:
    """A copy or a constant may have been given the line of the collective that reads it."""
    return op.node is not None and op.kind not in (Kind.LAYOUT, Kind.CONSTANT, Kind.COLLECTIVE) and _has_line(op.node)


def _joined_by_xla(op: Op) -> Op | None:
    while len(op.sources) == 1:
        (op,) = op.sources
        if op.node and facts_of(op.node).name == "concatenate":
            return None if "," in op.type or lookup(op.origin.metadata, "op_name").endswith("concatenate") else op
        if op.kind != Kind.LAYOUT:
            break
    return None


def _tuple_of(types: Sequence[str]) -> str:
    return types[0] if len(types) == 1 else f"({', '.join(types)})"


def _site(cause: Instance) -> Site:
    """A fused op has the whole of its scope."""
    site, caller = cause.site, cause.invocation.caller
    return site._replace(scope=cause.node.origin.scope) if caller and caller.node.calls[0].role == "fusion" else site


def _original(merged: Instance, element: int, name: str) -> Instance | None:
    """What takes a result out of the tuple may keep the line of a gather, or of a collective that the user wrote."""
    invocation, wiring = merged.invocation, merged.invocation.wiring
    pending = [merged.node]
    for node in pending:
        for position, _ in wiring.users[wiring.makers[node.results[0].name][0]]:
            user = wiring.nodes[position]
            if facts_of(user).has(Trait.ASYNC_END):
                pending.append(user)
            elif tuple_index(user) == element and _has_line(user):
                primitive = lookup(user.origin.metadata, "op_name").rpartition("/")[2]
                tells = primitive and (name == "all_gather" or facts_named(primitive).kind == Kind.COLLECTIVE)
                return Instance(invocation, user) if tells else None
    return None
