"""Read an op's attributes, which are text in its dialect's spelling. Nothing else parses them."""

import json
import re
from typing import NamedTuple

from graphtool.ir import Attributes, Node, lookup

SHAPE_ATTRIBUTES = frozenset(
    {"shape", "new_sizes", "sizes", "slice_sizes", "dynamic_slice_sizes", "slice", "start_indices", "limit_indices"}
    | {"out_avals", "result_avals", "entry_computation_layout", "operand_layout_constraints"}
    | {"size", "normalized_shape"}
)
HOST_CALLBACKS = "host_callbacks"
"""The attribute of a traced module that says what its callbacks are. Lowering keeps only an index for each."""
DECLARED_COST = "backend_config.cost_estimate"
"""The attribute that keeps a kernel's estimate when its backend config, which holds the whole kernel, is abridged."""

_REPEATED = re.compile(r"\((.*),\)\*(\d{1,2})")
_CONTRACTED = re.compile(r"lhs_contracting_dim\w*\W*?[\[{]([^\]}]*)|dimension_numbers=\(\(\(([^)]*)")
_BATCHED = re.compile(r"lhs_batch\w*\W*?[\[{]\W?\d|dimension_numbers=\(\(.*?\)\), \(\(\d")
_RAGGED = re.compile(r"lhs_ragged_dim\w*\W*?[\[{(]([^\]})]*)")
_ESTIMATE = re.compile(r"cost_estimate\W{1,8}?(?:CostEstimate\(|\{)([^(){}]{0,400})[)}]")
_AMOUNT = re.compile(r"\b(flops|transcendentals|bytes_accessed)\W+(\d{1,30})\b")
_HLO_ALIAS = re.compile(r"\{([\d, ]*)\}: ?\((\d{1,9}), ?\{([\d, ]*)\}\)")
_STABLEHLO_ALIAS = re.compile(
    r"output_tuple_indices = \[([\d, ]*)\], operand_index = (\d{1,9}), "
    r"operand_tuple_indices = \[([\d, ]*)\]"
)
_JAXPR_ALIAS = re.compile(r"\((\d{1,9}), (\d{1,9})\)")


class Alias(NamedTuple):
    """A result that is written over an operand. The paths lead into tuples, and several results count as one tuple."""

    result: list[int]
    operand: int
    part: list[int]


def integers(text: str) -> list[int]:
    if repeated := _REPEATED.fullmatch(text):
        return integers(repeated[1]) * int(repeated[2])
    return list(map(int, re.findall(r"(?<![a-wyz\d])-?\d+", text)))


def contracted_axes(attributes: Attributes) -> list[int] | None:
    """Of a dot's left operand. A GPU's matmul is a custom call that says the same in its backend config."""
    text = _joined(attributes)
    if named := _CONTRACTED.search(text):
        return integers(named[1] or named[2] or "")
    return [] if "dimension_numbers" in text else None


def dot_axes(attributes: Attributes) -> dict[tuple[str, str], list[int]]:
    """Under `lhs` or `rhs`, and `batch` or `contracting`."""
    text = _joined(attributes)
    if jaxpr := re.search(r"dimension_numbers=\(\(\((.*?)\), \((.*?)\)\), \(\((.*?)\), \((.*?)\)\)\)", text):
        keys = [(side, use) for use in ("contracting", "batch") for side in ("lhs", "rhs")]
        return dict(zip(keys, map(integers, jaxpr.groups()), strict=True))
    found = re.findall(r"(lhs|rhs)_(batch|contracting)\w*\W*?[\[{]([^\]}]*)", text)
    return {(side, use): integers(listed) for side, use, listed in found}


def has_batch_axes(attributes: Attributes) -> bool:
    """Whether a dot pairs an axis of one operand with an axis of the other, and keeps it."""
    return bool(_BATCHED.search(_joined(attributes)))


def reduced_axes(node: Node) -> list[int]:
    """Empty where they are an operand."""
    return integers(next((value for key, value in node.attributes if key in ("axes", "dimensions", "dim")), ""))


def ragged_axes(attributes: Attributes) -> list[int]:
    """Of a ragged dot's left operand."""
    named = _RAGGED.search(_joined(attributes))
    return integers(named[1]) if named else []


def declared_amounts(attributes: Attributes) -> dict[str, int]:
    """What a kernel's author says that it costs, by the names of Pallas's `CostEstimate`."""
    text = _joined(attributes)
    # MLIR writes a quote in a string as \22.
    estimate = _ESTIMATE.search(text.replace("\\22", '"')) if "cost_estimate" in text else None
    return {name: int(amount) for name, amount in _AMOUNT.findall(estimate[1])} if estimate else {}


def kept_estimate(backend_config: str) -> list[tuple[str, str]]:
    """The attribute to add beside a backend config that is abridged, if it has an estimate."""
    amounts = declared_amounts((("backend_config", backend_config),))
    listed = ", ".join(f"{name}={amount}" for name, amount in sorted(amounts.items()) if amount)
    return [(DECLARED_COST, f"{{{listed or 'flops=0'}}}")] if amounts else []


def with_sorted_keys(backend_config: str) -> str:
    """A dump's text sorts the keys of a config that is JSON, and its proto does not."""
    if not backend_config.startswith('{"'):
        return backend_config
    try:
        return json.dumps(json.loads(backend_config), sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    except (ValueError, RecursionError):
        return backend_config


def declared_aliases(node: Node) -> list[Alias]:
    for key, text in node.attributes:
        if key in ("output_to_operand_aliasing", "output_operand_aliases"):
            found = _HLO_ALIAS.findall(text) or _STABLEHLO_ALIAS.findall(text)
            return [Alias(integers(result), int(operand), integers(part)) for result, operand, part in found]
        if key == "input_output_aliases":
            pairs = _JAXPR_ALIAS.findall(text)
            return [
                Alias([int(result)] if len(node.results) > 1 else [], int(operand), []) for operand, result in pairs
            ]
    return []


def chain_of(node: Node) -> str:
    """A TPU spreads one collective over a chain of fusions, and writes it in each. Empty for any other op."""
    chain = re.search(r'\bchain_id="?(\w+)', lookup(node.attributes, "frontend_attributes"))
    return f"{chain[1]} {lookup(node.attributes, 'channel_id')}" if chain else ""


def _joined(attributes: Attributes) -> str:
    return " ".join(f"{key}={value}" for key, value in attributes)


def call_target(node: Node) -> str:
    return (lookup(node.attributes, "custom_call_target") or lookup(node.attributes, "call_target_name")).strip('"')


def called_function(node: Node) -> str:
    """The name of the function that a call wrapper records, as `jit` does."""
    return lookup(node.attributes, "name").strip('"') if node.calls else ""


def comparison_direction(node: Node) -> str:
    return lookup(node.attributes, "direction") or lookup(node.attributes, "comparison_direction")


def known_trip_count(node: Node) -> int | None:
    known = re.search(r'"known_trip_count":\{"n":"(\d{1,20})"', lookup(node.attributes, "backend_config"))
    return int(known[1]) if known else None


def is_reversed(node: Node) -> bool:
    return lookup(node.attributes, "reverse") == "True"


def is_switched_off(node: Node) -> bool:
    """PyTorch records a dropout that does nothing, outside training or at a rate of zero."""
    is_dropout = node.op.startswith("aten.") and "dropout" in node.op
    return is_dropout and (lookup(node.attributes, "train") == "False" or lookup(node.attributes, "p") in ("0", "0.0"))
