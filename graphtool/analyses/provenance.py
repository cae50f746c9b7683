"""Follow an array back through tuples, calls and loops to the op that made it.

    w = while(tuple(zeros)) { d = dynamic-update-slice(carry, sin(x), i) };  get-tuple-element(w, 0)

The update is the maker of that array, and the `sin` is its author: the op that a user would name.
"""

from graphtool.ir import CARRY, Node, Operand
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import common_name, facts_named, facts_of, kind_of, primitive_of, tuple_index
from graphtool.ir.types import tuple_elements
from graphtool.program.calling import Linkage, is_loop, linkage_of
from graphtool.program.invocations import Instance, Invocation
from graphtool.program.sites import has_line
from graphtool.program.wiring import PARAMETER

Element = tuple[int, ...]
"""Which of an op's results, if it has several, and then which element of each tuple."""

_Array = tuple[Instance, Element]

_MAX_STEPS = 1000
_MAX_COPIES = 12


def type_at(instance: Instance, element: Element) -> str:
    results = instance.node.results
    type_ = results[0].type if len(results) == 1 else f"({', '.join(each.type for each in results)})"
    for index in element:
        elements = tuple_elements(type_) or ()
        type_ = elements[index] if index < len(elements) else ""
    return type_


def maker_of(instance: Instance, element: Element = ()) -> Instance:
    return _made((instance, element))[0]


def is_merged(collective: Node) -> bool:
    """XLA gives it the record of one of the collectives that it stands for."""
    name = facts_of(collective).name
    return name in ("all_gather", "all_reduce", "reduce_scatter") and len(collective.operands) > 1


def own_part_of(instance: Instance, element: Element) -> Instance | None:
    """For an array that a merged collective made, what has the record of that part."""
    maker, element = _made((instance, element))
    return unmerged(maker, element[-1]) if element else None


def author_of(maker: Instance) -> Instance:
    """An array that a loop has stacked, or that XLA has copied or cast, belongs to the op that computed its values."""
    found = maker
    for _ in range(_MAX_COPIES):
        node = found.node
        facts = facts_of(node)
        is_stacking = facts.has(Trait.UPDATES) and any(is_loop(each.node) for each in found.invocation.callers())
        is_moved = facts.has(Trait.PASSES_ON) or (facts.name.startswith("broadcast") and found is not maker)
        if not (is_stacking or is_moved or _is_the_compilers_layout(node)):
            return found if found.frames else maker
        operands = node.operands[1:2] if is_stacking else node.operands[:1]
        if not operands or not (earlier := _value(found.invocation, operands[0], ())):
            break
        found = _made(earlier)[0]
    return maker


def unmerged(merged: Instance, element: int) -> Instance | None:
    """For a merged collective. What takes a result out of its tuple may keep the line of a gather,
    or of a collective that the user wrote.
    """
    invocation, wiring = merged.invocation, merged.invocation.wiring
    pending = [merged.node]
    for node in pending:
        for position, _ in wiring.users[wiring.makers[node.results[0].name][0]]:
            user = wiring.nodes[position]
            if facts_of(user).has(Trait.ASYNC_END):
                pending.append(user)
            elif tuple_index(user) == element and has_line(user):
                primitive = primitive_of(user)
                tells = primitive and (
                    facts_of(merged.node).name == "all_gather" or facts_named(primitive).kind == Kind.COLLECTIVE
                )
                return Instance(invocation, user) if tells else None
    return None


def gathered_input(instance: Instance, element: Element = ()) -> str:
    """The program's input that an all-gather has put together in this array. Empty for any other array."""
    maker, element = _behind_copies((instance, element))
    return input_gathered_by(maker, element[-1] if element and len(maker.node.operands) > 1 else 0)


def input_gathered_by(collective: Instance, operand: int) -> str:
    """It may have been cast or sliced first, or gathered over another axis."""
    for _ in range(_MAX_COPIES):
        invocation, node = collective
        if facts_of(node).name != "all_gather" or not (array := _among(invocation, node.operands, (operand,))):
            break
        collective, element = _behind_copies(array)
        if collective.node.op == PARAMETER and not collective.invocation.caller:
            return collective.node.name
        operand = element[-1] if element and len(collective.node.operands) > 1 else 0
    return ""


def _behind_copies(array: _Array) -> _Array:
    for _ in range(_MAX_COPIES):
        (invocation, node), _ = array = _made(array)
        is_copy = kind_of(node) == Kind.LAYOUT or facts_of(node).name in ("slice", "dynamic_slice")
        if not is_copy or not (earlier := _among(invocation, node.operands, (0,))):
            break
        array = earlier
    return array


def _is_the_compilers_layout(node: Node) -> bool:
    """XLA transposes arrays for its kernels, and computes bf16 in f32 between casts of its own."""
    if node.op == "convert":
        return primitive_of(node) != "convert_element_type"
    return kind_of(node) == Kind.LAYOUT and not node.origin.source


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
