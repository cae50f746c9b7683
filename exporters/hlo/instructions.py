"""What an HLO instruction's attributes mean: which are calls, and how a constant is written."""

import re
from collections.abc import Sequence

from graphtool.exporters import constants
from graphtool.exporters.normalize.naming import provisional_name
from graphtool.ir import CARRY, Binding, Call, Computation, Node, Value, bind_in_order
from graphtool.ir.dialects.annotations import EXACT
from graphtool.ir.dialects.attributes import kept_estimate, with_sorted_keys
from graphtool.ir.types import tuple_elements

CALLING_ATTRIBUTES = frozenset(
    {"to_apply", "calls", "condition", "body", "select", "scatter", "called_computations"}
    | {"true_computation", "false_computation", "branch_computations"}
)
# Any other `-start` is shorthand for an `async-start` that calls a computation of one op.
_OWN_STARTS = frozenset({"async", "all-gather", "all-reduce", "collective-permute", "copy"})
_NAME = re.compile(r"[\w.\-]+")
# XLA reads `{1 23}` as `{1, 23}`.
_SPACE_BETWEEN_ELEMENTS = re.compile(r"\s(?<=[\w.]\s)\s*+(?=[\w.\-])")
_ELEMENT = re.compile(r"[^\s{},]+")


def names_in(text: str) -> list[str]:
    return _NAME.findall(text)


def wrapped_op(op: str) -> str:
    return op[:-6] if op.endswith("-start") and op[:-6] not in _OWN_STARTS else ""


def unwrapped(start: Node, computations: dict[str, Computation]) -> Node:
    """Add the computation that XLA makes for `custom-call-start` and its like."""
    state = tuple_elements(start.results[0].type) or ()
    inputs = tuple_elements(state[0]) if len(state) > 1 else None
    if inputs is None or len(inputs) != len(start.operands):
        return start
    name = f"{start.name} wrapped {len(computations)}"
    parameters = tuple(Value(provisional_name("", number), type_) for number, type_ in enumerate(inputs))
    inner = start._replace(
        op=wrapped_op(start.op),
        operands=tuple(parameter.name for parameter in parameters),
        results=(Value(start.name, state[1]),),
        original="",
        after=(),
    )
    computations[name] = Computation(name, parameters, (inner,), (start.name,))
    return start._replace(calls=calls_of(start.op, len(inputs), [("calls", name)]))


def kept_attributes(key: str, value: str) -> list[tuple[str, str]]:
    text = constants.abridged(value)
    if key != "backend_config" or text == value:
        return [(key, text)]
    kept = [(key, text), *kept_estimate(value)]
    # A digest's keys can no longer be sorted.
    if (in_order := with_sorted_keys(value)) != value:
        kept.append((key + EXACT, constants.abridged(in_order)))
    return kept


def calls_of(op: str, operands: int, callees: Sequence[tuple[str, str]]) -> tuple[Call, ...]:
    """`callees` pairs each attribute with a computation that it names."""
    calls: list[Call] = []
    for key, name in callees:
        if key in ("condition", "body"):
            calls.append(Call(key, name, bind_in_order(0, operands, CARRY)))
        elif key == "branch_computations":
            calls.append(Call("branch", name, (Binding(len(calls) + 1),), str(len(calls))))
        elif key in ("true_computation", "false_computation"):
            case = key.partition("_")[0]
            calls.append(Call("branch", name, (Binding(1 if case == "true" else 2),), case))
        elif op in ("fusion", "call"):
            calls.append(Call(op, name, bind_in_order(0, operands)))
        elif key == "calls":
            calls.append(Call("async", name, bind_in_order(0, operands) if op.endswith("-start") else ()))
        elif key == "to_apply":
            calls.append(Call({"sort": "comparator", "map": "mapper"}.get(op, "reducer"), name))
        else:
            calls.append(Call("helper" if key == "called_computations" else key, name))
    if len(calls) > 1:
        # The order in which attributes are written means nothing.
        calls.sort(key=lambda call: (call.role in ("body", "scatter"), call.case == "false"))
    return tuple(calls)


def constant_text(literal: str) -> str:
    # XLA writes 1.0 as 1.
    literal = re.sub(r"(?<=\d)\.0*(?![\deE])", "", literal) if "." in literal else literal
    if "{" not in literal and len(literal) < constants.MAX_WHOLE_LENGTH:
        return " ".join(literal.split())
    compact = "".join(_SPACE_BETWEEN_ELEMENTS.sub(",", literal).split())
    if compact.count(",") < constants.MAX_WHOLE_ELEMENTS and len(compact) < constants.MAX_WHOLE_LENGTH:
        return compact.replace(",", ", ").replace("{", "[").replace("}", "]")
    return constants.summary(_ELEMENT.findall(compact[:200]), compact.encode(errors="replace"))
