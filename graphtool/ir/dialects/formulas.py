"""The cost rules that several dialects share. They count as XLA's cost analysis does."""

import math

from graphtool.ir.dialects import attributes, windows
from graphtool.ir.dialects.facts import NOTHING, Cost, CostRule, Operation

# What the ops that it lowers to add up to.
_THREEFRY_FLOPS = 117


def only_moves(_: Operation) -> Cost:
    return NOTHING


def elementwise(op: Operation) -> Cost:
    return Cost(op.size)


def per_element(flops: int) -> CostRule:
    return lambda op: Cost(flops * op.size)


def transcendental(op: Operation) -> Cost:
    return Cost(transcendentals=math.prod(op.results[-1]))


def logistic(op: Operation) -> Cost:
    return Cost(3 * op.size, op.size)


def dot(op: Operation) -> Cost:
    left, right = op.operands[:2]
    axes = attributes.contracted_axes(op.attributes)
    if axes is None:
        # Without dimension numbers a dot contracts the last axis, if the ranks show that it contracts any.
        is_contracting = len(left) + len(right) > len(op.results[0]) and "batch" not in str(op.attributes)
        axes = [-1] if left and is_contracting else []
    return Cost(2 * op.size * math.prod(left[axis] for axis in axes))


def ragged_dot(op: Operation) -> Cost:
    """Each row belongs to one group. Where the groups divide a contracted axis, the result has an axis for them."""
    contracted, ragged = attributes.contracted_axes(op.attributes), attributes.ragged_axes(op.attributes)
    if contracted is None or len(ragged) != 1:
        raise ValueError("the ragged axis is not named")
    groups = op.operands[2][-1] if ragged[0] in contracted else 1
    return Cost(dot(op).flops // groups)


def convolution(op: Operation) -> Cost:
    return Cost(2 * windows.convolution_products(op.attributes, op.operands[0], op.operands[1], op.results[0]))


def reduction(op: Operation) -> Cost:
    return op.applied(op.operand_size() - op.size)


def windowed_reduction(op: Operation) -> Cost:
    if length := windows.reduced_length(op.attributes, op.operands[0], op.results[0]):
        return op.applied(op.size - op.size // length)
    return op.applied(op.size * (_window(op) - 1))


def select_and_scatter(op: Operation, source: int) -> Cost:
    return op.applied(op.operand_size(source) * (_window(op) - 1)).plus(op.applied(op.operand_size(source), -1))


def _window(op: Operation) -> int:
    return windows.window_size(op.attributes, len(op.results[0]))


def combining_scatter(op: Operation) -> Cost:
    return op.applied(op.operand_size(-1))


def scatter(op: Operation) -> Cost:
    return combining_scatter(op) if op.inner else NOTHING


def summing_collective(op: Operation) -> Cost:
    return Cost(sum(map(math.prod, op.results)))


def sort(op: Operation) -> Cost:
    return Cost(op.size * max(op.size - 1, 0).bit_length())


def fft(op: Operation) -> Cost:
    lengths = attributes.integers(op.attribute("fft_lengths") or op.attribute("fft_length"))
    return Cost(8 * op.operand_size() * math.prod(length.bit_length() - 1 for length in lengths))


def cholesky(op: Operation) -> Cost:
    return Cost(op.size * op.results[0][-1] // 3)


def triangular_solve(op: Operation) -> Cost:
    return Cost(2 * op.size * op.operands[0][-1])


def threefry(op: Operation) -> Cost:
    return Cost(_THREEFRY_FLOPS * op.size)


def declared(op: Operation) -> Cost:
    amounts = attributes.declared_amounts(op.attributes)
    if not amounts:
        raise ValueError("the kernel declares no cost")
    return Cost(amounts.get("flops", 0), amounts.get("transcendentals", 0), amounts.get("bytes_accessed", 0))
