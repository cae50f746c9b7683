"""Follow an array back through tuples, calls and loops to the op that made it.

    w = while(tuple(zeros)) { d = dynamic-update-slice(carry, sin(x), i) };  get-tuple-element(w, 0)

The update is the maker of that array, and the `sin` is its author: the op that a user would name.
"""

from graphtool.ir import CARRY, Node, Operand, lookup
from graphtool.ir.dialects.facts import Trait
from graphtool.ir.dialects.ops import common_name, facts_of, tuple_index
from graphtool.ir.types import tuple_elements
from graphtool.program.calling import Linkage, is_loop, linkage_of
from graphtool.program.invocations import Instance, Invocation
from graphtool.program.wiring import PARAMETER

Element = tuple[int, ...]
"""Which of an op's results, if it has several, and then which element of each tuple."""

_Array = tuple[Instance, Element]

_MAX_STEPS = 1000
_MAX_OPS_WITHOUT_A_LINE = 12


def type_at(instance: Instance, element: Element) -> str:
    results = instance.node.results
    type_ = results[0].type if len(results) == 1 else f"({', '.join(each.type for each in results)})"
    for index in element:
        elements = tuple_elements(type_) or ()
        type_ = elements[index] if index < len(elements) else ""
    return type_


def maker_of(instance: Instance, element: Element = ()) -> Instance:
    return _made((instance, element))[0]


def author_of(maker: Instance) -> Instance:
    """What a loop stacks, and what the compiler copied or left with no line, belongs to the op before."""
    found = maker
    for _ in range(_MAX_OPS_WITHOUT_A_LINE):
        node = found.node
        facts = facts_of(node)
        is_stacking = facts.has(Trait.UPDATES) and any(is_loop(each.node) for each in found.invocation.callers())
        is_moved = facts.has(Trait.PASSES_ON) or (facts.name.startswith("broadcast") and found is not maker)
        if node.origin.source and not (is_stacking or is_moved or _is_the_compilers_rounding(node)):
            return found
        operands = node.operands[1:2] if is_stacking else node.operands[:1]
        if not operands or not (earlier := _value(found.invocation, operands[0], ())):
            break
        found = _made(earlier)[0]
    return maker


def _is_the_compilers_rounding(node: Node) -> bool:
    """XLA computes bf16 in f32, between casts of its own."""
    return node.op == "convert" and not lookup(node.origin.metadata, "op_name").endswith("convert_element_type")


def _made(array: _Array) -> _Array:
    entered: set[tuple[Invocation, str, Element]] = set()
    for _ in range(_MAX_STEPS):
        if not (earlier := _step(*array, entered)):
            break
        array = earlier
    return array


def _step(instance: Instance, element: Element, entered: set[tuple[Invocation, str, Element]]) -> _Array | None:
    invocation, node = instance
    if node.op == PARAMETER:
        return _given(instance, element, entered)
    if (index := tuple_index(node)) is not None:
        return _value(invocation, node.operands[0], (index, *element))
    if common_name(node.op) == "tuple":
        return _among(invocation, node.operands, element) if element else None
    facts = facts_of(node)
    # The state of an asynchronous op holds its operands, and then its result.
    if facts.has(Trait.ASYNC_END) and node.operands:
        return _value(invocation, node.operands[0], element if node.op.endswith("update") else (1, *element))
    if facts.has(Trait.ASYNC_START):
        if not node.calls or node.calls[0].role not in ("async", "fusion") or element[:1] != (1,):
            return None
        callee = invocation.enter(node, node.calls[0])
        return _among(callee, callee.computation.outputs, (0, *element[1:]))
    if facts.has(Trait.ALIASES) and len(node.operands) == len(node.results):
        return _among(invocation, node.operands, element if len(node.results) > 1 else (0, *element))
    if node.calls and linkage_of(invocation.program.module, node) is not Linkage.OPAQUE:
        callee = invocation.enter(node, node.calls[-1])
        return _among(callee, callee.computation.outputs, element if len(node.results) > 1 else (0, *element))
    return None


def _given(parameter: Instance, element: Element, entered: set[tuple[Invocation, str, Element]]) -> _Array | None:
    """A loop's carry is made by its body, unless that only hands it on."""
    invocation, node = parameter
    if not (invocation.caller and invocation.call):
        return None
    outer, caller = invocation.caller
    bindings = invocation.call.bindings
    position = invocation.wiring.makers[node.name][0] - len(invocation.computation.parameters) + len(bindings)
    if position < 0:
        return None
    operand, mode = bindings[position]
    if mode == CARRY and (outer, f"{caller.name} {operand}", element) not in entered:
        entered.add((outer, f"{caller.name} {operand}", element))
        body = outer.enter(caller, caller.calls[-1])
        carried = [each.operand for each in caller.calls[-1].bindings if each.mode == CARRY]
        if operand in carried:
            return _among(body, body.computation.outputs, (carried.index(operand), *element))
    return _value(outer, caller.operands[operand], element)


def _among(invocation: Invocation, values: tuple[Operand, ...], element: Element) -> _Array | None:
    return _value(invocation, values[element[0]], element[1:]) if element and element[0] < len(values) else None


def _value(invocation: Invocation, value: Operand, element: Element) -> _Array | None:
    if not isinstance(value, str):
        return None
    position, result = invocation.wiring.makers[value]
    node = invocation.wiring.nodes[position]
    return Instance(invocation, node), (result, *element) if len(node.results) > 1 else element
