"""Each value's sharding, as XLA propagated it or else as the module states it, and the ops at which it changes."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from graphtool.ir import Node, Operand, Value
from graphtool.ir.dialects import meshes
from graphtool.ir.dialects.attributes import dot_axes
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import common_name, facts_of, label_of, short_name
from graphtool.ir.dialects.shardings import StatedShardings, axes_splitting, has_local_types, whole_type, written
from graphtool.ir.placement import CallPath, Leaves, Placement, Sharding
from graphtool.ir.types import dimensions_of, leaves_of, size_of
from graphtool.program.calling import is_fusion
from graphtool.program.invocations import Instance, Invocation
from graphtool.program.program import Program

_CONSTRAINTS = ("sharding_constraint", "reshard", "copy", "device_put")


class ShardedArray(NamedTuple):
    type: str
    """As the module has it."""
    sharding: Sharding | None = None


def whole_axes(sharding: Sharding) -> list[str]:
    """Those that split it. A part of one counts for the axis."""
    return list(dict.fromkeys(re.sub(r"\(\d+ of \d+\)$", "", each) for each in axes_splitting(sharding)))


def across(axes: Sequence[str], devices: int | None) -> str:
    return f"over {', '.join(axes)}" if axes else f"over {devices:,} devices" if devices else ""


class ShardingTable:
    def __init__(self, program: Program) -> None:
        self._program, module = program, program.module
        self.placement = module.report.placement or Placement()
        self._stated = StatedShardings(module)
        self.meshes, self.devices = self._stated.meshes, meshes.device_count(module, self._stated.meshes)
        self._calls_like = cache(self._worked_out_calls)

    @cached_property
    def has_local_types(self) -> bool:
        return has_local_types(self._program.module)

    def text(self, array: ShardedArray) -> str:
        """With the sizes of the whole array, where its sharding is known."""
        type_, sharding = array
        if sharding is None:
            return type_
        return written(whole_type(type_, sharding) if self.has_local_types else type_, sharding)

    def arrays(self, instance: Instance) -> list[ShardedArray]:
        """All that the op makes."""
        return [each for result in instance.node.results for each in self.of_value(instance, result)]

    def of_value(self, instance: Instance, result: Value) -> list[ShardedArray]:
        """A sharding is unknown where the calls that the instance stands for disagree."""
        distinct = zip(*self._readings(self._calls_like(instance.invocation), instance.node, result), strict=True)
        shardings = (each[0] if len(set(each)) == 1 else None for each in distinct)
        return list(map(ShardedArray, leaves_of(result.type), shardings))

    def named(self, invocation: Invocation, value: Operand) -> list[ShardedArray]:
        if not isinstance(value, str):
            return [ShardedArray(value.type)]
        position, number = invocation.wiring.makers[value]
        maker = invocation.wiring.nodes[position]
        return self.of_value(Instance(invocation, maker), maker.results[number])

    def in_any_call(self, computation: str, node: Node) -> Iterator[ShardedArray]:
        calls = list(self.placement.values.get(computation, {}).values())
        for result in node.results:
            for leaves in self._readings(calls, node, result):
                yield from map(ShardedArray, leaves_of(result.type), leaves)

    def everything(self) -> Iterator[ShardedArray]:
        for place, node in self._program.everything:
            yield from self.in_any_call(place.computation, node)
        yield from itertools.starmap(ShardedArray, self.placement.results)

    def _readings(self, calls: Sequence[Mapping[str, Leaves]], node: Node, result: Value) -> list[Leaves]:
        stated = self._stated.of(node, result)
        found = dict.fromkeys(values.get(result.name, ()) for values in calls)
        # The module of a diff has the placement of one side only.
        readings = [tuple(map(_either, each, stated)) for each in found if _fits(each, result.type)]
        return readings if readings and len(readings) == len(found) else [stated]

    def _worked_out_calls(self, invocation: Invocation) -> list[Mapping[str, Leaves]]:
        """One call, unless the picture starts below the entry."""
        calls, steps = self.placement.values.get(invocation.computation.name, {}), []
        while invocation.caller:
            steps.append((invocation.caller.node.name, invocation.computation.name))
            invocation = invocation.caller.invocation
        path: CallPath = tuple(reversed(steps))
        if invocation is self._program.main:
            return [calls[path]] if path in calls else []
        return [values for whole, values in calls.items() if whole[len(whole) - len(path) :] == path]

    def change(self, instance: Instance) -> str:
        """How the op has to move its operands' data between devices. Empty if it does not, or that is not known."""
        invocation, node = instance
        facts = facts_of(node)
        if facts.kind == Kind.COLLECTIVE and not (node.calls and node.calls[0].role == "async"):
            if facts.has(Trait.FREE) or facts.has(Trait.ASYNC_END):
                return ""
            members = meshes.group_size(node, self.devices)
            name = short_name(node.op).removesuffix("-start")
            return f"{name} {across(meshes.axes_of(node, self.meshes, self.devices), members)}".rstrip()
        if facts.has(Trait.ASYNC_START) and node.calls:
            return "; ".join(filter(None, map(self.change, _wrapped(instance))))
        if wanted := self._stated.wanted_by(node, list(map(invocation.wiring.type_of, node.operands))):
            pairs = zip(self._operands(instance), wanted, strict=True)
            moved = [self.text(given) for given, needed in pairs if not _is_split_as(given.sharding, needed)]
            return f"reshards {', '.join(dict.fromkeys(moved))}" if moved else ""
        if self.has_local_types or (node.calls and node.calls[0].role not in ("reducer", "comparator")):
            return ""
        results = [each for each in self.arrays(instance) if each.sharding]
        if not results or facts.name in ("tuple", "get_tuple_element", "optimization_barrier"):
            return ""
        return self._change(node, self._operands(instance), results)

    def _operands(self, instance: Instance) -> list[ShardedArray]:
        """Of a tuple, its first array."""
        return [[*self.named(instance.invocation, each), ShardedArray("")][0] for each in instance.node.operands]

    def _change(self, node: Node, operands: Sequence[ShardedArray], results: Sequence[ShardedArray]) -> str:
        facts, (type_, result) = facts_of(node), results[0]
        assert result
        is_constraint = common_name(node.op) in _CONSTRAINTS or label_of(node) == "Sharding"
        kept = {axis for _, each in results if each for axis in (*whole_axes(each), *each.unreduced)}
        summed = dot_axes(node.attributes) if facts.kind == Kind.CONTRACTION else {}
        contracted: dict[str, None] = {}
        lost: dict[str, None] = {}
        free: list[str] = []
        for side, operand in zip(("lhs", "rhs", *[""] * len(operands)), operands, strict=False):
            before = operand.sharding
            if before is None or before.manual != result.manual or size_of(operand.type) == 1:
                continue
            if (is_constraint or facts.kind == Kind.ELEMENTWISE or facts.name == "convert") and dimensions_of(
                operand.type
            ) == dimensions_of(type_):
                # Taking a part of what a device already has is a change only where the user asked for it.
                is_finer = all(new[: len(old)] == old for old, new in zip(before.dims, result.dims, strict=False))
                if not is_same(before, result) and (is_constraint or not is_finer):
                    return f"reshards {self.text(operand)}"
                continue
            inner, batch = (summed.get((side, use), []) for use in ("contracting", "batch"))
            contracted |= {each: None for at, axes in enumerate(before.dims) if at in inner for each in axes}
            free += [each for at, axes in enumerate(before.dims) if summed and at not in inner + batch for each in axes]
            gone = [each for each in whole_axes(before) if each not in kept and each not in contracted]
            if gone and facts.kind not in (Kind.REDUCTION, Kind.CONTRACTION):
                return f"reshards {self.text(operand)}"
            lost |= dict.fromkeys(gone)
        # One axis cannot split both the rows and the columns of a product.
        shared = dict.fromkeys(each for each in free if free.count(each) > 1)
        found = [("contracts", contracted), ("gathers", shared | lost)]
        if facts.kind == Kind.REDUCTION:
            found = [("reduces", lost)]
        changes = [(words, list(filter(None, axes))) for words, axes in found]
        return "; ".join(f"{words} {across(axes, None)}" for words, axes in changes if axes)

    def category(self, sharding: Sharding) -> tuple[int, str]:
        """What shardings of one colour have in common, after a number that puts the simplest first."""
        if sharding.manual:
            return 100, f"manual {across(list(filter(None, sharding.manual)), None)}".strip()
        axes, order = whole_axes(sharding), [name for mesh in self.meshes for name, _ in mesh.axes]
        if "" in axes:
            return 50, f"split {math.prod(sharding.ways):,} ways"
        return len(axes), " + ".join(sorted(axes, key=[*order, *sorted(axes)].index)) or "replicated"


def is_same(one: Sharding, other: Sharding) -> bool:
    has_ways = one.ways and other.ways
    return (one.dims, one.unreduced) == (other.dims, other.unreduced) and (not has_ways or one.ways == other.ways)


def _wrapped(start: Instance) -> Iterator[Instance]:
    inside = start.invocation.enter(start.node, start.node.calls[0])
    for node in inside.computation.nodes:
        yield from _wrapped(Instance(inside, node)) if is_fusion(node) else [Instance(inside, node)]


def _is_split_as(given: Sharding | None, needed: Sharding | None) -> bool:
    """As far as is known, and along the axes that a `shard_map` makes manual. Taking a part moves no data."""
    if not (given and needed):
        return True
    dims = zip(given.dims, needed.dims, strict=False)
    own = [(tuple(each for each in axes if each in needed.manual), wanted) for axes, wanted in dims]
    return all(wanted[: len(axes)] == axes for axes, wanted in own)


def _either(propagated: Sharding | None, stated: Sharding | None) -> Sharding | None:
    return propagated._replace(varying=stated.varying) if propagated and stated else propagated or stated


def _fits(leaves: Leaves, type_: str) -> bool:
    types = leaves_of(type_)
    return len(leaves) == len(types) and all(
        not each or (sizes := dimensions_of(part)) is None or len(sizes) == len(each.dims)
        for each, part in zip(leaves, types, strict=True)
    )
