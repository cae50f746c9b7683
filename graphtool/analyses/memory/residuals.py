"""Find the values that the forward pass makes and the backward pass reads."""

from collections.abc import Iterator
from typing import NamedTuple

from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import facts_named, facts_of
from graphtool.program.flow import INPUT, PORT, Flow, Op, Region, Result, Wire
from graphtool.program.phases import BACKWARD, FORWARD, UPDATE


class Residual(NamedTuple):
    op: Op
    """For what a loop has stacked or carried, the op in its body."""
    result: Result
    type: str


def residuals(flow: Flow) -> list[Residual]:
    """The inputs are left out, since they are there anyway."""
    backward, gradients = _backward(flow), _gradients(flow)
    kept: dict[tuple[Op, Result], str] = {}
    for op in flow.ops:
        if op not in backward or op.is_dead or _is_view(op):
            continue
        for wire in _stored_operands(op):
            source = wire.source
            is_late = source in backward or source in gradients or source.phase == UPDATE
            if not is_late and not _is_in_backward_loop(source):
                kept[source, wire.result] = wire.type
    found = [Residual(*_in_body(op, result), type_) for (op, result), type_ in kept.items()]
    # A loop may also stack what it was given, and that is a copy.
    return [each for each in found if each.op.kind not in (INPUT, Kind.CONSTANT) or each.type != each.op.type]


def _backward(flow: Flow) -> set[Op]:
    """XLA repeats cheap forward ops inside a backward fusion, and stores nothing of them."""
    backward = {op for op in flow.ops if op.phase == BACKWARD}
    for fusion in {_fusion_around(region) for region in {op.region for op in backward}}:
        if fusion:
            backward.update(fusion.ops())
    for op in flow.ops:
        # The end of an asynchronous op goes with its start.
        if op.node and op.sources and facts_named(op.node.op).has(Trait.ASYNC_END):
            if op.sources[0] in backward:
                backward.add(op)
            else:
                backward.discard(op)
    return backward


def _gradients(flow: Flow) -> set[Op]:
    """By the edges, since XLA gives an op that it adds or merges, such as an all-reduce, another op's label.

    A forward pass may follow an update, and then its first product ends them.
    """
    found: set[Op] = set()
    for op in flow.ops:
        if op.kind == Kind.CONTRACTION and op.phase == FORWARD:
            continue
        if not found.isdisjoint(op.sources) or (op.phase == BACKWARD and _reads_an_array(op)):
            found.add(op)
    return found


def _reads_an_array(op: Op) -> bool:
    return op.kind != Kind.LAYOUT and any(source.kind != Kind.CONSTANT for source in op.sources)


def _fusion_around(region: Region | None) -> Region | None:
    outermost = None
    while region:
        outermost, region = region if region.kind == "fusion" else outermost, region.parent
    return outermost


def _is_view(op: Op) -> bool:
    if not op.node or not (facts := facts_of(op.node)).has(Trait.ALIASES):
        return False
    return not facts.has(Trait.ASYNC_END) and len(op.uses) >= len(op.node.results)


def _is_shared_broadcast(op: Op) -> bool:
    """HLO merges equal broadcasts, so both passes read one. Only a compiled one would be stored, and it is a fusion."""
    return op.label == "broadcast" and op.region.kind != "fusion"


def _stored_operands(op: Op) -> Iterator[Wire]:
    for _, value, _ in op.uses:
        while (
            type(value) is Wire and (_is_view(value.source) or _is_shared_broadcast(value.source)) and value.source.uses
        ):
            uses = value.source.uses
            value = uses[value.result[0] if value.result and value.result[0] < len(uses) else 0].value
        if type(value) is Wire:
            yield value


def _is_in_backward_loop(op: Op) -> bool:
    """A port has no phase of its own."""
    return op.kind == PORT and op.instance.invocation.site.phase == BACKWARD


def _in_body(op: Op, result: Result) -> tuple[Op, Result]:
    """A carry comes from the trip before."""
    passed = set()
    while op.kind == PORT and op not in passed and op.uses and type(wire := (op.next or op).uses[0].value) is Wire:
        passed.add(op)
        op, result = wire.source, wire.result
    return op, result
