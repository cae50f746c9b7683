"""The arithmetic of whole layers, which PyTorch and TensorFlow have as single ops.

Each counts what the same layer, written in JAX, adds up to. So a model costs much the same in any framework.
"""

import math
import re
from collections.abc import Mapping, Sequence

from graphtool.ir.dialects.facts import NOTHING, Cost, CostRule, Operation, Table, akin_to

Shape = Sequence[int]

# For each element, as `jax.nn` writes them: the function, and its gradient given the function's input.
ACTIVATIONS = {
    "celu": (Cost(4, 1), Cost(9, 1)),
    "elu": (Cost(5, 1), Cost(9, 1)),
    "gelu": (Cost(4, 1), Cost(12, 2)),
    "gelu_tanh": (Cost(8, 1), Cost(21, 1)),
    "hard_sigmoid": (Cost(4), Cost(6)),
    "hard_swish": (Cost(5), Cost(12)),
    "leaky_relu": (Cost(3), Cost(5)),
    "log_sigmoid": (Cost(10, 2), Cost(15, 3)),
    "mish": (Cost(9, 3), Cost(19, 4)),
    "relu": (Cost(1), Cost(2)),
    "relu6": (Cost(2), Cost(4)),
    "selu": (Cost(6, 1), Cost(11, 1)),
    "silu": (Cost(4, 1), Cost(9, 1)),
    "soft_sign": (Cost(3), Cost(14)),
    "softplus": (Cost(8, 2), Cost(12, 3)),
}
# For each unit of the state, what the gates add to the products and the biases.
LSTM_GATES, GRU_GATES = Cost(17, 5), Cost(14, 3)
DRAW = Cost(transcendentals=1)
"""One random number, as XLA counts it."""
DROPOUT = DRAW.plus(Cost(3))


def akin_by_rule(known: Table, name: str, rules: Mapping[str, CostRule]) -> Table:
    """Ops that are all akin to `name`. Each key lists those that share a rule."""
    tables = [akin_to(known, f"{name}={spellings}", rule) for spellings, rule in rules.items()]
    return {spelling: facts for table in tables for spelling, facts in table.items()}


def repeated(cost: Cost, times: int) -> Cost:
    return NOTHING.plus(cost, times)


def each_result(cost: Cost) -> CostRule:
    return lambda op: repeated(cost, op.size)


def each_operand(cost: Cost) -> CostRule:
    """Per element of the first operand."""
    return lambda op: repeated(cost, op.operand_size())


def activation(name: str) -> CostRule:
    return each_result(ACTIVATIONS[name][0])


def activation_gradient(name: str) -> CostRule:
    return each_result(ACTIVATIONS[name][1])


def rows_along(shape: Shape, axis: int) -> int:
    """How many there are, if each runs along `axis`."""
    return math.prod(shape) // max(1, shape[axis]) if shape else 1


def softmax(size: int, rows: int) -> Cost:
    """A maximum, a difference, a sum and a quotient."""
    return Cost(4 * size - 2 * rows, size)


def log_softmax(size: int, rows: int) -> Cost:
    return softmax(size, rows).plus(Cost(0, rows))


def softmax_gradient(size: int, rows: int) -> Cost:
    """y * (g - sum(g * y))"""
    return Cost(4 * size - rows)


def log_softmax_gradient(size: int, rows: int) -> Cost:
    """g - exp(y) * sum(g)"""
    return Cost(3 * size - rows, size)


def attention(rows: int, keys: int, width: int, value_width: int, is_masked: bool, has_dropout: bool) -> Cost:
    """`rows` are the queries of all heads. A causal mask saves nothing, as in PyTorch's count."""
    scores = rows * keys
    cost = Cost(2 * scores * (width + value_width) + scores).plus(softmax(scores, rows))
    if is_masked:
        cost = cost.plus(Cost(scores))
    return cost.plus(DROPOUT, scores) if has_dropout else cost


def attention_gradient(rows: int, keys: int, width: int, value_width: int, is_masked: bool, has_dropout: bool) -> Cost:
    """A fused kernel keeps no weights, so it works them out again before its own four products."""
    scores = rows * keys
    weights = attention(rows, keys, width, 0, is_masked, has_dropout)
    return weights.plus(Cost(4 * scores * (width + value_width) + scores)).plus(softmax_gradient(scores, rows))


def variance(size: int) -> Cost:
    """A mean, a difference, a square and a mean."""
    return Cost(4 * size)


def norm(size: int, groups: int, affine: int, has_statistics: bool = False) -> Cost:
    """Each group has its own mean and variance. `affine` counts the scale and the shift."""
    if has_statistics:
        return Cost((2 + affine) * size + groups, groups)
    return variance(size).plus(Cost((1 + affine) * size + groups, groups))


def rms_norm(size: int, groups: int, affine: int) -> Cost:
    return Cost((3 + affine) * size + groups, groups)


def norm_gradient(size: int, wanted: Sequence[bool], has_statistics: bool = False) -> Cost:
    """`wanted` is for the input, the scale and the shift. With n the normalised input and h = g * scale:

    (h - mean(h) - n * mean(h * n)) / deviation        sum(g * n)        sum(g)
    """
    per_element = (2, 4, 1) if has_statistics else (10, 2, 1)
    return Cost(size * sum(flops for flops, is_wanted in zip(per_element, wanted, strict=True) if is_wanted))


def max_pool(results: int, reads: int) -> Cost:
    """`reads` is the sum of the windows' sizes."""
    return Cost(reads - results)


def average_pool(results: int, reads: int) -> Cost:
    return max_pool(results, reads).plus(Cost(results))


def average_pool_gradient(results: int, reads: int) -> Cost:
    """Each result's gradient is divided, and added to all of its window."""
    return Cost(results + reads)


def interpolation(axes: int) -> Cost:
    """For each element, a + (b - a) * t between each pair of its neighbours."""
    return Cost(3 * (2**axes - 1))


def running_total(op: Operation, axis: int) -> Cost:
    return Cost(op.size - rows_along(op.results[0], axis))


def recurrence(steps: int, weights: Sequence[Shape], units: int, gates: Cost) -> Cost:
    """`steps` counts each example of the batch, and `units` those of every layer and direction."""
    products = sum(2 * math.prod(each) if len(each) == 2 else math.prod(each) for each in weights)
    return repeated(Cost(products).plus(gates, units), steps)


def einsum(equation: str, operands: Sequence[Shape], path: Sequence[int] = ()) -> Cost:
    """From left to right, or by the pairs of positions in `path`, whose every product goes to the end of the list."""
    inputs, arrow, output = re.sub(r"[^A-Za-z.,>-]", "", equation).partition("->")
    terms = [_axis_sizes(term, shape) for term, shape in zip(inputs.split(","), operands, strict=True)]
    kept = set(output) if arrow else {label for label in inputs if inputs.count(label) == 1}
    if "..." in output or not arrow:
        kept |= {label for term in terms for label in term if label.isdecimal()}
    flops = 0
    for position, term in enumerate(terms):
        # An axis that nothing else has is summed first.
        needed = kept.union(*terms[:position], *terms[position + 1 :])
        terms[position] = {label: size for label, size in term.items() if label in needed}
        flops += math.prod(term.values()) - math.prod(terms[position].values())
    pairs = [sorted(path[start : start + 2]) for start in range(0, len(path), 2)]
    while len(terms) > 1:
        first, second = pairs.pop(0) if path else (0, 1)
        both = terms.pop(second) | terms.pop(first)
        product = {label: size for label, size in both.items() if label in kept.union(*terms)}
        flops += math.prod(both.values()) if product == both else 2 * math.prod(both.values())
        terms.insert(len(terms) if path else 0, product)
    return Cost(flops)


def _axis_sizes(term: str, shape: Shape) -> dict[str, int]:
    """Those under `...` are numbered from the right, as they broadcast. One of size 1 is as good as absent."""
    before, _, after = term.partition("...")
    unnamed = map(str, reversed(range(len(shape) - len(before) - len(after))))
    return {label: size for label, size in zip([*before, *unnamed, *after], shape, strict=True) if size != 1}
