"""Give the values of a compiled module their shardings, which the partitioner has dropped.

An op that XLA made for a tagged one has that one's sharding, if it does the same work, gives one device's share of it,
and is the last step for it. Otherwise its operands tell, since in a partitioned program only a collective moves data.
"""

import math
from collections.abc import Sequence

from graphtool.exporters.hlo.propagated import OpTags, Propagated, joined
from graphtool.exporters.hlo.spreading import Spreading, Tagged, agreed, unknown
from graphtool.ir import Node, Value, lookup
from graphtool.ir.dialects import meshes
from graphtool.ir.dialects.attributes import dot_axes, integers, reduced_axes
from graphtool.ir.dialects.costing import outcome
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import common_name, facts_of, kind_of
from graphtool.ir.dialects.shardings import axes_splitting, replicated
from graphtool.ir.placement import Leaves, Mesh, Sharding
from graphtool.ir.types import dimensions_of, leaves_of, tuple_elements
from graphtool.program.flow import Op
from graphtool.program.invocations import Instance
from graphtool.program.program import Program

_SUMMING = (Kind.CONTRACTION, Kind.REDUCTION)
_KEEPS_PLACES = ("copy", "convert", "bitcast_convert", "reduce_precision")


class Partitioned(Spreading):
    def __init__(self, program: Program, tagged: Tagged, propagated: Propagated, known: Sequence[Mesh]) -> None:
        super().__init__(program, tagged, propagated)
        self._meshes, self._devices = known, meshes.device_count(program.module, known)
        flow = program.graph
        self._ops = {(op.instance.invocation, op.node.name): op for op in flow.ops if op.node}
        self._users = flow.users
        self._spread: set[Op] = set()
        """Broadcasts of what is known. Along their new dimensions they fit any sharding."""

    def at_boundary(self, made: object, value: Value, handed: Leaves) -> Leaves:
        return handed

    def of_op(self, instance: Instance, tags: OpTags, operands: list[Leaves]) -> list[Leaves]:
        node = instance.node
        (result,), facts = node.results, facts_of(node)
        op = self._ops.get((instance.invocation, node.name))
        given = tuple(each for leaves in operands for each in leaves)
        if facts.has(Trait.ASYNC_END):
            leaves = _finished(instance, given)
        elif (moved := self._of_collective(instance, given)) and (any(moved) or facts.has(Trait.ASYNC_START)):
            # A start holds its operands, its results and perhaps some state.
            leaves = moved if len(moved) == len(unknown(result)) else (*given, *moved, *unknown(result))
            leaves = leaves[: len(unknown(result))]
        elif facts.name == "optimization_barrier":
            leaves = operands[0]
        elif op is None or facts.has(Trait.ASYNC_START):
            leaves = ()
        else:
            # A library's call also returns a workspace.
            shape = dimensions_of(outcome(facts, result.type))
            found = None if shape is None else self._of_array(op, tags, shape, [each[0] for each in operands if each])
            leaves = (found, *unknown(result)[1:])
        return [leaves if len(leaves) == len(unknown(result)) else unknown(result)]

    def _of_collective(self, instance: Instance, given: Leaves) -> Leaves:
        """Of an all-reduce or an all-gather, or a start that wraps one. Empty for any other op."""
        node = instance.node
        while node.calls and node.calls[0].role in ("async", "fusion"):
            node, *others = self.program.module.computations[node.calls[0].computation].nodes or (Node("", ""),)
            if others:
                return ()
        name, types = common_name(node.op), leaves_of(outcome(facts_of(node), node.results[0].type)) if node.op else ()
        if name not in ("all_reduce", "all_gather") or len(types) != len(given):
            return ()
        return tuple((self._reduced if name == "all_reduce" else self._gathered)(node, each) for each in given)

    def _gathered(self, node: Node, part: Sharding | None) -> Sharding | None:
        axes, listed = self._axes(node), reduced_axes(node)
        if part is None or part.manual or not axes or len(listed) != 1 or listed[0] >= len(part.dims):
            return None
        (at,), members = listed, meshes.group_size(node, self._devices) or 1
        left = part.dims[at][: len(part.dims[at]) - len(axes)]
        if part.dims[at][len(left) :] != axes:
            return None
        dims = (*part.dims[:at], left, *part.dims[at + 1 :])
        return part._replace(dims=dims, ways=(*part.ways[:at], part.ways[at] // members, *part.ways[at + 1 :]))

    def _of_array(
        self, op: Op, tags: OpTags, shape: tuple[int, ...], operands: list[Sharding | None]
    ) -> Sharding | None:
        derived = self._derived(op, shape, operands)
        if derived and len(derived.dims) != len(shape):
            derived = None
        if derived and derived.unreduced:
            return derived
        # Only the tag tells where a `shard_map` starts and ends.
        return self._as_tagged(op, tags, shape) or derived

    def _as_tagged(self, op: Op, tags: OpTags, shape: tuple[int, ...]) -> Sharding | None:
        assert op.node
        later = [user for user in self._users[op] if user.node]
        sums = [user.node for user in later if user.node and common_name(user.node.op) == "all_reduce"]
        if any(_may_lead_to_a_sum(user) for user in later if user.node not in sums) and op.kind in _SUMMING:
            return None
        if any(self._tags_of(user) == tags and user.node not in sums for user in later):
            return None
        found = agreed(
            sharding
            for name, type_, sharding in self.propagated.results.get(tags, ())
            if _does_the_work(op.node, name) and _share(type_, sharding) == shape
        )
        if found is None or _could_be_transposed(found, shape):
            return None
        if not sums or found.manual:
            return found
        axes = self._axes(sums[0])
        is_term = axes and len(sums) == len(later) and set(axes).isdisjoint(axes_splitting(found))
        return found._replace(unreduced=axes) if is_term else None

    def _tags_of(self, op: Op) -> OpTags:
        tags: OpTags = ()
        for invocation, node in reversed([op.instance, *op.instance.invocation.callers()]):
            if node is op.node or node.calls[0].role != "fusion":
                tags = joined(tags, self.tagged.get((invocation.computation.name, node.name), ()))
        return self.propagated.within((), tags)

    def _axes(self, node: Node) -> tuple[str, ...]:
        """Empty for a collective along only a part of some axis."""
        axes, members = meshes.axes_of(node, self._meshes, self._devices), meshes.group_size(node, self._devices)
        sizes = {name: size for mesh in reversed(self._meshes) for name, size in mesh.axes}
        return axes if math.prod(sizes.get(each, 0) for each in axes) == members else ()

    def _reduced(self, node: Node, term: Sharding | None) -> Sharding | None:
        axes = set(self._axes(node))
        if term is None or not axes or not axes <= {*term.unreduced, *term.manual}:
            return None
        return term._replace(unreduced=tuple(each for each in term.unreduced if each not in axes))

    def _derived(self, op: Op, shape: tuple[int, ...], operands: list[Sharding | None]) -> Sharding | None:
        node, wiring = op.node, op.instance.invocation.wiring
        assert node
        name, first = common_name(node.op), operands[0] if operands else None
        if name == "constant":
            return replicated(len(shape))
        if op.kind == Kind.ELEMENTWISE or name in _KEEPS_PLACES:
            sources = zip(operands, op.sources, strict=False)
            return agreed(each for each, source in sources if source not in self._spread)
        if name == "dynamic_update_slice":
            # Where every device writes at the same place, no dimension that is split is cut.
            part = dimensions_of(wiring.type_of(node.operands[1])) or ()
            return _uncut(operands[1], part, shape) if all(operands[2:]) else None
        if first is None:
            return None
        before, listed = dimensions_of(wiring.type_of(node.operands[0])) or (), reduced_axes(node)
        if name == "broadcast":
            self._spread.add(op)
        if name in ("slice", "dynamic_slice") and all(operands):
            return _uncut(first, before, shape)
        if name == "reshape":
            return _reshaped(first, before, shape)
        if name == "bitcast" and isinstance(source := node.operands[0], str):
            old, new = _major_first(wiring.nodes[wiring.makers[source][0]], before), _major_first(node, shape)
            if old is None or new is None:
                return None
            found = _reshaped(_picked(first, old), [before[at] for at in old], [shape[at] for at in new])
            return found and _picked(found, [new.index(at) for at in range(len(shape))])
        if name == "transpose":
            return _picked(first, listed)
        if name == "reduce" and len(operands) == 2:
            return _summed(_picked(first, [at for at in range(len(before)) if at not in listed]), first, listed)
        if op.kind == Kind.CONTRACTION and len(operands) == 2 and operands[1]:
            return _of_dot(node, first, operands[1])
        return None


def _finished(done: Instance, started: Leaves) -> Leaves:
    count = len(unknown(done.node.results[0]))
    held = tuple_elements(done.invocation.wiring.type_of(done.node.operands[0])) or ()
    return started if len(started) == count or not held else started[len(leaves_of(held[0])) :][:count]


def _uncut(sharding: Sharding | None, one: Sequence[int], other: Sequence[int]) -> Sharding | None:
    """The sharding, if the two shapes differ in no dimension that it splits."""
    dims = zip(sharding.dims if sharding else (), one, other, strict=False)
    return None if any(axes and size != same for axes, size, same in dims) else sharding


def _major_first(node: Node, shape: Sequence[int]) -> list[int] | None:
    """The dimensions as they lie in memory. None for a layout with tiles."""
    layout = lookup(node.results[0].details, "layout")
    if not layout:
        return list(range(len(shape)))
    order = integers(layout)[::-1]
    return order if ":" not in layout and sorted(order) == list(range(len(shape))) else None


def _reshaped(sharding: Sharding, before: Sequence[int], after: Sequence[int]) -> Sharding | None:
    """A dimension that is split hands its axes to the one that starts at the same element."""
    starts = {math.prod(after[:at]): at for at, size in enumerate(after) if size > 1}
    dims, ways = [*replicated(len(after)).dims], [1] * len(after)
    for at, axes in enumerate(sharding.dims):
        if axes:
            if before[at] == 1 or (new := starts.get(math.prod(before[:at]))) is None:
                return None
            dims[new], ways[new] = axes, sharding.ways[at]
    return sharding._replace(dims=tuple(dims), ways=tuple(ways)) if math.prod(before) == math.prod(after) else None


def _may_lead_to_a_sum(op: Op) -> bool:
    """A GPU flattens the terms that it sums, and wraps the all-reduce."""
    return op.node is not None and (common_name(op.node.op) == "bitcast" or facts_of(op.node).has(Trait.ASYNC_START))


def _does_the_work(node: Node, name: str) -> bool:
    own = common_name(node.op)
    if name == "copy":
        return own in ("all_gather", "dynamic_slice", "collective_permute", "copy")
    if name in ("dot", "conv"):
        return kind_of(node) == Kind.CONTRACTION or own == "reduce_scatter"
    return own == name or (own, name) == ("bitcast", "reshape")


def _share(type_: str, sharding: Sharding) -> tuple[int, ...] | None:
    """None where XLA pads, since the whole size could not be told from the share."""
    sizes = dimensions_of(type_)
    if sizes is None or any(size % ways for size, ways in zip(sizes, sharding.ways, strict=True)):
        return None
    return tuple(size // ways for size, ways in zip(sizes, sharding.ways, strict=True))


def _could_be_transposed(sharding: Sharding, shape: tuple[int, ...]) -> bool:
    """XLA reorders dimensions and keeps the op's name."""
    return len(set(zip(shape, sharding.dims, strict=True))) > len(set(shape))


def _picked(sharding: Sharding, dimensions: Sequence[int]) -> Sharding:
    dims, ways = (tuple(each[at] for at in dimensions) for each in (sharding.dims, sharding.ways))
    return sharding._replace(dims=dims, ways=ways)  # type: ignore[arg-type]


def _summed(result: Sharding, operand: Sharding, dimensions: Sequence[int]) -> Sharding:
    return result._replace(unreduced=(*operand.unreduced, *axes_splitting(_picked(operand, dimensions))))


def _of_dot(node: Node, left: Sharding, right: Sharding) -> Sharding | None:
    """A GPU's matmul is a custom call that has the same numbers in its backend config."""
    axes, sides = dot_axes(node.attributes), []
    for side, operand in (("lhs", left), ("rhs", right)):
        batch, summed = axes.get((side, "batch"), []), axes.get((side, "contracting"), [])
        free = [at for at in range(len(operand.dims)) if at not in batch + summed]
        sides.append((_picked(operand, batch), _picked(operand, summed), _picked(operand, free)))
    (batch_, summed_, rows), (other_batch, other_summed, columns) = sides
    if not axes or (batch_, summed_) != (other_batch, other_summed) or lookup(node.attributes, "window"):
        return None
    dims, ways = batch_.dims + rows.dims + columns.dims, batch_.ways + rows.ways + columns.ways
    result = left._replace(dims=dims, ways=ways, unreduced=(*left.unreduced, *axes_splitting(summed_)))
    used = axes_splitting(result)
    return result if len(set(used)) == len(used) else None
