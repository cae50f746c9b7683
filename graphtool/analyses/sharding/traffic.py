"""Each collective with its mesh axes, its module and the line that caused it.

XLA leaves some with no line, and gives one that it has merged from several the line of the first:

    all-reduce(dot at model.py:7, dot at model.py:9)    counts as one part for each line
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from graphtool.analyses.cost.overlay import Costs
from graphtool.analyses.provenance import input_gathered_by, unmerged
from graphtool.analyses.sharding import needs
from graphtool.analyses.sharding.collectives import collective_instances
from graphtool.analyses.sharding.table import ShardingTable
from graphtool.ir import Frame, Node, lookup
from graphtool.ir.dialects import meshes
from graphtool.ir.dialects.costing import outcome
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import facts_of
from graphtool.ir.types import array_type, bytes_of, element_of, size_of, tuple_elements
from graphtool.program.flow import Op
from graphtool.program.invocations import Instance
from graphtool.program.program import Program
from graphtool.program.sites import Site, has_line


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
    needed_by: Frame | None = None
    """The line of the op that forces it, where that can be told."""
    inputs: tuple[str, ...] = ()
    """Those of the program's inputs that it gathers."""


class _TransferCause(NamedTuple):
    of_line: Instance
    of_module: Instance
    needed_by: Frame | None = None
    input: str = ""


class Traffic:
    def __init__(self, program: Program, table: ShardingTable) -> None:
        self._program, self._table = program, table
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
                if (size := bytes_of(type_)) is None:
                    continue
                at = site if causes[0].of_line is instance else _site(causes[0].of_line)
                # Before XLA has partitioned a program, each collective is one that the user wrote.
                needed_by = causes[0].needed_by if self._program.module.dialect == "hlo" else at.file_line
                key = node.op, type_, at.file_line, needed_by, axes, devices
                same = groups.get(key, Transfer(node, type_, size, 0, at, (), axes, devices, needed_by))
                modules = dict.fromkeys([*same.modules, *(self._module(each.of_module) for each in causes)])
                inputs = dict.fromkeys([*same.inputs, *(each.input for each in causes if each.input)])
                groups[key] = same._replace(times=same.times + times, modules=tuple(modules), inputs=tuple(inputs))
        return sorted(groups.values(), key=lambda each: (-each.bytes, -each.times))

    def _parts(self, instance: Instance) -> list[tuple[str, list[_TransferCause]]]:
        """What it gives for each line, with the ops that tell why."""
        node = instance.node
        types = [outcome(facts_of(node), each.type) for each in node.results]
        op = self._op(instance) if self._has_lines else None
        if op is None or len(op.uses) != len(node.operands):
            inputs = [input_gathered_by(instance, at) for at in range(len(node.operands))] or [""]
            return [(each, [_TransferCause(instance, instance, input=name) for name in inputs]) for each in types]
        parts: dict[object, list[tuple[str, _TransferCause]]] = {}
        for type_, cause in self._merged(instance, op, types[0]):
            parts.setdefault((_site(cause.of_line).file_line, cause.needed_by), []).append((type_, cause))
        if len(parts) > 1:
            return [(_tuple_of([each for each, _ in part]), [each for _, each in part]) for part in parts.values()]
        if parts:
            return [(types[0], [cause for part in parts.values() for _, cause in part])]
        near = instance if node.origin.stack else self._near(instance, op, None) or instance
        cause = _TransferCause(near, near, self._needed_by(instance, near, op, None), input_gathered_by(instance, 0))
        return [(types[0], [cause])]

    def _merged(self, instance: Instance, op: Op, type_: str) -> Iterator[tuple[str, _TransferCause]]:
        """XLA merges collectives into one of several operands, and on a GPU joins those end to end."""
        name, elements = facts_of(instance.node).name, tuple_elements(type_) or ()
        if len(elements) == len(op.uses) > 1 and "all_to_all" not in name:
            for at, element in enumerate(elements):
                original = unmerged(op.instance, at)
                near = self._near(instance, op, at) or original or instance
                # The table of modules knows the ops of the flow, and not what takes a result out of a tuple.
                of_module = near if self._program.has_modules else original or near
                needed_by = self._needed_by(original, original or near, op, at)
                yield element, _TransferCause(original or near, of_module, needed_by, input_gathered_by(instance, at))
        elif name == "all_reduce" and len(op.uses) == 1 and (joined := _joined_by_xla(op)):
            for at, use in enumerate(joined.uses):
                maker = needs.maker_before(joined, at)
                cause = _TransferCause(maker, maker, _own_line(maker)) if maker else _TransferCause(instance, instance)
                yield array_type(element_of(type_), [size_of(use.value.type)]), cause

    def _module(self, instance: Instance) -> str:
        op = self._op(instance) if instance.invocation.caller else None
        return self._program.graph.module_name(op.instance if op else instance)

    @cached_property
    def _has_lines(self) -> bool:
        is_compiled = self._program.module.dialect == "hlo"
        return is_compiled and any(has_line(node) for node, _ in self._program.written if node.origin.stack)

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

    def _near(self, instance: Instance, op: Op, element: int | None) -> Instance | None:
        """An array is summed for the op that made its terms, and moved for the op that reads it."""
        if _is_a_sum(instance):
            return needs.maker_before(op, element or 0)
        return needs.first_reader(op, element, self._users, needs.tells)

    def _needed_by(self, recorded: Instance | None, near: Instance, op: Op, element: int | None) -> Frame | None:
        if _is_a_sum(op.instance):
            return _own_line(near)
        constraints = self._table.placement.constraints
        if facts_of(op.instance.node).name == "all_gather":
            axes = set(meshes.axes_of(op.instance.node, self._table.meshes, self._table.devices))
            # A constraint that leaves the array split did not ask for the gather, which may have its record.
            idle = [each for each in constraints if axes and axes <= set(each.axes)]
            constraints = tuple(each for each in constraints if each not in idle)
            idle_lines = {each.line for each in idle} - {each.line for each in constraints}
            if recorded and (line := recorded.site.line) and line[:2] in idle_lines:
                recorded = None
        return needs.forcing_line(recorded, op, element, self._users, constraints)


def _is_a_sum(instance: Instance) -> bool:
    return facts_of(instance.node).name in ("all_reduce", "reduce_scatter")


def _own_line(instance: Instance) -> Frame | None:
    return instance.site.file_line if has_line(instance.node) else None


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
