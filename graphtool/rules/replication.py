"""Find the large arrays of which several devices each hold a copy.

An input's sharding says so. In a compiled program so does the flow: what is made only from copies is a copy too.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphtool.analyses.sharding.table import ShardingTable, whole_axes
from graphtool.ir import lookup
from graphtool.ir.dialects import meshes
from graphtool.ir.dialects.attributes import reduced_axes
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import facts_of
from graphtool.ir.placement import Sharding
from graphtool.ir.types import bytes_of, dimensions_of
from graphtool.program.calling import is_fusion
from graphtool.program.flow import INPUT, Op
from graphtool.program.program import Program

LARGE = 1 << 20
LARGE_PART = 64 << 20
"""For an array that some axis does split. Nearly every weight of a model that is split by width has such copies."""


class Copies(NamedTuple):
    op: Op
    type: str
    bytes: int
    """On each device."""
    copies: int
    axes: tuple[str, ...]
    """Those along which the copies lie, where they have names."""


class Replication:
    def __init__(self, program: Program, table: ShardingTable) -> None:
        self._program, self._table, self._devices = program, table, table.devices or 1
        self._sizes = {name: size for mesh in table.meshes[:1] for name, size in mesh.axes if size > 1}
        if math.prod(self._sizes.values()) != self._devices:
            self._sizes = {}
        self._every_axis = frozenset(self._sizes or [""])

    def copies(self) -> list[Copies]:
        """The largest first."""
        if self._devices < 2:
            return []
        ops = self._program.graph.ops
        inputs = {op: self._sharding(op) for op in ops if op.kind == INPUT}
        found = [copies for op, each in inputs.items() if each and (copies := self._of_input(op, each))]
        if self._table.has_local_types:
            found += self._made(ops, inputs)
        return sorted(found, key=lambda each: -each.bytes)

    def _sharding(self, op: Op) -> Sharding | None:
        arrays = self._table.arrays(op.instance)
        return arrays[0].sharding if len(arrays) == 1 else None

    def _of_input(self, op: Op, sharding: Sharding) -> Copies | None:
        axes = whole_axes(sharding)
        ways = math.prod(sharding.ways or [self._sizes.get(each, 1) for each in axes])
        size = (bytes_of(op.type) or 0) // (1 if self._table.has_local_types else ways)
        if sharding.manual or sharding.unreduced or ways >= self._devices or size < (LARGE_PART if axes else LARGE):
            return None
        along = tuple(each for each in self._sizes if each not in axes and "" not in axes)
        return Copies(op, self._table.text(self._table.arrays(op.instance)[0]), size, self._devices // ways, along)

    def _made(self, ops: Sequence[Op], inputs: dict[Op, Sharding | None]) -> Iterator[Copies]:
        """Only where the copies start: what follows from a large one is no news."""
        varying: dict[Op, frozenset[str]] = {}
        blank: dict[Op, frozenset[int]] = {}
        told: set[Op] = set()
        gathered: set[Op] = set()
        for op in ops:
            varying[op] = axes = self._varies_along(op, inputs.get(op), varying)
            if axes:
                continue
            if dimensions := _blank_dimensions(op, blank):
                blank[op] = dimensions
            elif (size := bytes_of(op.type) or 0) < LARGE or op.is_dead:
                continue
            elif op.kind == INPUT or not told.isdisjoint(op.sources):
                told.add(op)
            elif _is_gathered(op, gathered):
                gathered.add(op)
            elif _is_stored(op):
                told.add(op)
                yield Copies(op, op.type, size, self._devices, tuple(self._sizes))

    def _varies_along(self, op: Op, stated: Sharding | None, varying: dict[Op, frozenset[str]]) -> frozenset[str]:
        if stated:
            axes = frozenset(whole_axes(stated))
            is_plain = axes <= self._every_axis and "" not in axes and not (stated.manual or stated.unreduced)
            return axes if is_plain else self._every_axis
        if not op.node or op.node.effects or (not op.sources and op.kind != Kind.CONSTANT):
            return self._every_axis
        axes = varying[op.sources[0]] if op.sources else frozenset()
        for source in op.sources[1:]:
            axes = axes if varying[source] is axes else axes | varying[source]
        if op.kind != Kind.COLLECTIVE or (facts := facts_of(op.node)).has(Trait.ASYNC_END):
            return axes
        if facts.name not in ("all_gather", "all_reduce"):
            return self._every_axis
        members = meshes.group_size(op.node, self._devices)
        across = meshes.axes_of(op.node, self._table.meshes[:1], self._devices)
        if members == self._devices:
            return frozenset()
        return axes.difference(across) if math.prod(self._sizes.get(each, 0) for each in across) == members else axes


def _blank_dimensions(op: Op, blank: dict[Op, frozenset[int]]) -> frozenset[int]:
    """Those along which nothing varies, as in zeros. Equal arrays of that kind may well be parts of a larger one."""
    if not op.node or op.kind == Kind.COLLECTIVE:
        return frozenset()
    every = frozenset(at for at, size in enumerate(dimensions_of(op.type) or ()) if size > 1)
    name = facts_of(op.node).name
    if name == "broadcast" and op.sources[0] not in blank:
        return every.difference(reduced_axes(op.node))
    if op.kind == Kind.ELEMENTWISE:
        return every.intersection(*(blank.get(each, ()) for each in op.sources))
    return every if name == "iota" or any(each in blank for each in op.sources) else frozenset()


def _is_gathered(op: Op, gathered: set[Op]) -> bool:
    """What XLA gathers for one op to read is listed with the collectives."""
    if op.kind != Kind.COLLECTIVE:
        return op.kind == Kind.LAYOUT and not gathered.isdisjoint(op.sources)
    assert op.node
    if facts_of(op.node).has(Trait.ASYNC_START):
        return True
    return not lookup(op.origin.metadata, "op_name").endswith(("sharding_constraint", "reshard", "device_put"))


def _is_stored(op: Op) -> bool:
    invocation, node = op.instance
    is_fused = invocation.caller and is_fusion(invocation.caller.node)
    return op.node is not None and (not is_fused or node.results[0].name in invocation.computation.outputs)
