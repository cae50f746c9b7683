"""Say which axes of an op's operands and results are one axis, so that splitting one over devices splits the others.

dot(x: [batch, in], w: [in, out]) -> [batch, out]        x's first axis is the result's first, and so on
"""

import math
from collections.abc import Sequence

from graphtool.ir import Node, lookup
from graphtool.ir.dialects.attributes import dot_axes, integers, reduced_axes
from graphtool.ir.dialects.facts import Facts, Kind, Trait

Shape = tuple[int, ...]
Link = tuple[int, int, int, int]
"""An array and its axis, and another array and its axis. The arrays are counted over operands and then results."""

_RESHAPES = ("reshape", "squeeze", "expand_dims")


def shared_axes(node: Node, facts: Facts, operands: Sequence[Shape], results: Sequence[Shape]) -> list[Link]:
    """Empty for an op of which this is not known."""
    result, shapes = len(operands), [*operands, *results]
    if not operands or not results:
        return []
    if facts.name == "dot":
        return _of_dot(node, operands)
    if facts.name == "conv":
        return [(0, 0, result, 0)] if operands[0][:1] == results[0][:1] else []
    if facts.name == "broadcast":
        placed = integers(lookup(node.attributes, "broadcast_dimensions") or lookup(node.attributes, "dimensions"))
        return [(0, axis, result, place) for axis, place in enumerate(placed)]
    if facts.name == "transpose":
        order = integers(lookup(node.attributes, "permutation") or lookup(node.attributes, "dimensions"))
        return [(0, axis, result, place) for place, axis in enumerate(order)]
    if facts.name in _RESHAPES:
        before, after = _by_start(operands[0]), _by_start(results[0])
        return [(0, axis, result, after[start]) for start, axis in before.items() if start in after]
    if facts.kind == Kind.REDUCTION and len(results[0]) < len(operands[0]):
        reduced = reduced_axes(node)
        kept = [axis for axis in range(len(operands[0])) if axis not in reduced]
        return [(0, axis, each, place) for each in range(result, len(shapes)) for place, axis in enumerate(kept)]
    if facts.name == "gather":
        return [*_leading(shapes, 1, result), *_trailing(shapes, 0, result)]
    if facts.has(Trait.SCATTERS):
        return [*_leading(shapes, 0, result), *_leading(shapes, 1, 2), *_trailing(shapes, 2, result)]
    if facts.cost is None and not facts.has(Trait.FREE):
        return []
    if facts.kind in (Kind.CONTRACTION, Kind.COLLECTIVE):
        return []
    return [
        link for one in range(result) for other in range(result, len(shapes)) for link in _alike(shapes, one, other)
    ]


def _of_dot(node: Node, operands: Sequence[Shape]) -> list[Link]:
    axes, result = dot_axes(node.attributes), len(operands)
    links, place = [], len(axes.get(("lhs", "batch"), ()))
    for operand, side in enumerate(("lhs", "rhs")[:result]):
        batch, contracted = axes.get((side, "batch"), []), axes.get((side, "contracting"), [])
        links += [(operand, axis, result, position) for position, axis in enumerate(batch)]
        for axis in range(len(operands[operand])):
            if axis not in batch and axis not in contracted:
                links.append((operand, axis, result, place))
                place += 1
    summed = zip(axes.get(("lhs", "contracting"), ()), axes.get(("rhs", "contracting"), ()), strict=False)
    return links + [(0, left, 1, right) for left, right in summed]


def _by_start(shape: Shape) -> dict[int, int]:
    """Each axis under the product of the sizes before it, which a reshape keeps for the major part of an axis."""
    return {math.prod(shape[:axis]): axis for axis, size in enumerate(shape) if size > 1}


def _alike(shapes: Sequence[Shape], one: int, other: int) -> list[Link]:
    if len(shapes[one]) == len(shapes[other]):
        return [(one, axis, other, axis) for axis in range(len(shapes[one]))]
    return _leading(shapes, one, other) or _trailing(shapes, one, other)


def _leading(shapes: Sequence[Shape], one: int, other: int) -> list[Link]:
    links = []
    for axis, (size, others) in enumerate(zip(shapes[one], shapes[other], strict=False)):
        if size != others:
            break
        links.append((one, axis, other, axis))
    return links


def _trailing(shapes: Sequence[Shape], one: int, other: int) -> list[Link]:
    first, second = len(shapes[one]) - 1, len(shapes[other]) - 1
    mirrored = _leading([shapes[one][::-1], shapes[other][::-1]], 0, 1)
    return [(one, first - axis, other, second - axis) for _, axis, _, _ in mirrored]
