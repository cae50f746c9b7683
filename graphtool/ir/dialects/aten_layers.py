"""Read the arguments of ATen's layers and of their gradients, for the formulas in `layers`.

An attribute is absent where the call left it at its default, or where it is simply the next operand.
"""

import itertools
import math
from collections.abc import Callable

from graphtool.ir.dialects import layers
from graphtool.ir.dialects.attributes import integers
from graphtool.ir.dialects.facts import NOTHING, Cost, CostRule, Operation


def _is_true(op: Operation, *keys: str) -> bool:
    return any(op.attribute(key) == "True" for key in keys)


def _wanted(op: Operation) -> list[bool]:
    return [each.strip() == "True" for each in op.attribute("output_mask").strip("[]").split(",")]


def _convolution_products(image: layers.Shape, kernel: layers.Shape, result: layers.Shape, transposed: bool) -> int:
    """As PyTorch counts, and so with the products that fall on padding."""
    return 2 * math.prod(image if transposed else result) * math.prod(kernel[1:])


def convolution(op: Operation, is_transposed: bool = False) -> Cost:
    image, kernel = op.operands[:2]
    products = _convolution_products(image, kernel, op.results[0], is_transposed or _is_true(op, "transposed"))
    return Cost(products + op.size if len(op.operands) > 2 else products)


def convolution_gradient(op: Operation) -> Cost:
    gradient, image, kernel = op.operands
    products = _convolution_products(image, kernel, gradient, _is_true(op, "transposed"))
    parts = products, products, math.prod(gradient) - gradient[1]
    return Cost(sum(flops for flops, is_wanted in zip(parts, _wanted(op), strict=True) if is_wanted))


def einsum(op: Operation) -> Cost:
    return layers.einsum(op.attribute("equation"), op.operands, integers(op.attribute("path")))


def tensordot(op: Operation) -> Cost:
    return Cost(2 * op.size * math.prod(op.operands[0][axis] for axis in integers(op.attribute("dims_self"))))


def bilinear(op: Operation) -> Cost:
    _, left, right = op.operands[2]
    return Cost(op.size * (2 * (left + 1) * right + len(op.operands[3:])))


def _is_masked(op: Operation, tensors: int) -> bool:
    """A mask is the one operand that may follow the op's own `tensors`."""
    return _is_true(op, "is_causal") or len(op.operands) > tensors


def attention(op: Operation) -> Cost:
    query, key, value = op.operands[:3]
    rows, has_dropout = math.prod(op.results[0][:-1]), float(op.attribute("dropout_p", "0")) > 0
    return layers.attention(rows, key[-2], query[-1], value[-1], _is_masked(op, 3), has_dropout)


def attention_gradient(op: Operation) -> Cost:
    gradient, query, key, value = op.operands[:4]
    rows, has_dropout = math.prod(gradient[:-1]), float(op.attribute("dropout_p", "0")) > 0
    return layers.attention_gradient(rows, key[-2], query[-1], value[-1], _is_masked(op, 6), has_dropout)


def along_dim(formula: Callable[[int, int], Cost]) -> CostRule:
    return lambda op: formula(op.size, layers.rows_along(op.results[0], int(op.attribute("dim"))))


def layer_norm(op: Operation, formula: Callable[[int, int, int], Cost] = layers.norm) -> Cost:
    groups = math.prod(op.results[0][: -len(integers(op.attribute("normalized_shape")))])
    return formula(op.size, groups, len(op.operands) - 1)


def group_norm(op: Operation) -> Cost:
    groups = op.results[0][0] * int(op.attribute("num_groups") or op.attribute("group"))
    return layers.norm(op.size, groups, len(op.operands) - 1)


def _affine(op: Operation) -> int:
    return sum(op.attribute(key) != "None" for key in ("weight", "bias"))


def batch_norm(op: Operation) -> Cost:
    return layers.norm(op.size, op.results[0][1], _affine(op), has_statistics=not _is_true(op, "training"))


def instance_norm(op: Operation) -> Cost:
    if not _is_true(op, "use_input_stats"):
        return batch_norm(op)
    return layers.norm(op.size, math.prod(op.results[0][:2]), _affine(op))


def norm_gradient(op: Operation) -> Cost:
    return layers.norm_gradient(op.operand_size(), _wanted(op), has_statistics=op.attribute("train") == "False")


def pooling(formula: Callable[[int, int], Cost], axes: int, is_gradient: bool = False) -> CostRule:
    def rule(op: Operation) -> Cost:
        whole, pooled = (op.results[0], op.operands[0]) if is_gradient else (op.operands[0], op.results[0])
        if kernel := integers(op.attribute("kernel_size")):
            reads = math.prod(pooled) * math.prod(kernel * axes if len(kernel) == 1 else kernel)
        else:
            # Adaptive windows cover an axis once, and share an element wherever a boundary falls inside one.
            sizes = zip(whole[-axes:], pooled[-axes:], strict=True)
            reads = math.prod(pooled[:-axes]) * math.prod(old + new - math.gcd(old, new) for old, new in sizes)
        return formula(math.prod(pooled), reads)

    return rule


def recurrence(gates: Cost, states: int = 1) -> CostRule:
    """The operands are the input, the states, and the weights and biases. A cell's state has no axis for layers."""

    def rule(op: Operation) -> Cost:
        state = op.operands[states]
        units = state[0] * state[-1] if len(state) == 3 else state[-1]
        cost = layers.recurrence(math.prod(op.operands[0][:-1]), op.operands[1 + states :], units, gates)
        if _is_true(op, "train") and float(op.attribute("dropout")) > 0:
            return cost.plus(layers.DROPOUT, op.size * (int(op.attribute("num_layers")) - 1))
        return cost

    return rule


def dropout(op: Operation) -> Cost:
    if op.attribute("train") == "False" or float(op.attribute("p")) == 0:
        return NOTHING
    return layers.repeated(layers.DROPOUT, op.size)


def feature_dropout(op: Operation) -> Cost:
    """It draws once for each channel."""
    if dropout(op) == NOTHING:
        return NOTHING
    return Cost(op.size).plus(layers.DROPOUT, math.prod(op.results[0][:2]))


def alpha_dropout(op: Operation) -> Cost:
    """It shifts what it keeps, too."""
    return NOTHING if dropout(op) == NOTHING else dropout(op).plus(Cost(op.size))


def random_leaky_relu(op: Operation) -> Cost:
    cost = layers.activation("leaky_relu")(op)
    return cost.plus(layers.DRAW, op.size) if _is_true(op, "training") else cost


def gelu(op: Operation, rule: Callable[[str], CostRule] = layers.activation) -> Cost:
    return rule("gelu_tanh" if "tanh" in op.attribute("approximate") else "gelu")(op)


def picked_loss(op: Operation) -> Cost:
    """For each target, a negation and a share of the sum."""
    return Cost(2 * op.operand_size(1))


def cross_entropy(op: Operation) -> Cost:
    logits, targets = op.operands[:2]
    size = math.prod(logits)
    cost = layers.log_softmax(size, layers.rows_along(logits, 1 if len(logits) > 1 else 0))
    if op.attribute("label_smoothing"):
        cost = cost.plus(Cost(size))
    return cost.plus(Cost(2 * math.prod(targets)))


def loss(each: Cost) -> CostRule:
    """Unless its reduction is `none`, which is 0, each element is summed too."""
    return lambda op: layers.repeated(
        each if op.attribute("reduction") == "0" else each.plus(Cost(1)), op.operand_size()
    )


def cosine_similarity(op: Operation) -> Cost:
    """Three sums of products, each over both operands as they broadcast."""
    axes = itertools.zip_longest(*(shape[::-1] for shape in op.operands), fillvalue=1)
    return Cost(6 * math.prod(map(max, axes)), 2 * op.size)


def vector_norm(op: Operation) -> Cost:
    """Of any order: a square or a magnitude, a sum, and a root."""
    return Cost(2 * op.operand_size() - op.size, op.size)
