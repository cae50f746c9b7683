"""Find bf16 and f16 values that promotion widens, and that then reach a matmul or a convolution.

    h = (x @ w) * np.float32(2)    h is f32, and so is every product that it goes into

Once a value is wide, whatever it meets is promoted too. Only the first line is the finding.
"""

import contextlib
import sys
from collections.abc import Iterator
from typing import NamedTuple

from graphtool.ir import Literal
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.types import element_of
from graphtool.program.flow import INPUT, Op, Use, Wire
from graphtool.program.phases import BACKWARD
from graphtool.run.explain.placing import OpsByLine
from graphtool.run.explain.report import Finding
from graphtool.support.reachability import reachable

_SCOPE = "<promoted>"
_NARROW, _WIDE = ("bf16", "f16"), ("f32", "f64")
_PRODUCTS = {"dot_general": "matmul", "ragged_dot_general": "matmul", "conv_general_dilated": "convolution"}


def marking_promotions() -> contextlib.AbstractContextManager[None]:
    """Goes around the tracing, once the framework has been imported."""
    if "jax" not in sys.modules:
        return contextlib.nullcontext()
    from graphtool.exporters.jax.promotions import promotions_in_scope

    return promotions_in_scope(_SCOPE)


class _Promotion(NamedTuple):
    op: Op
    narrow: str
    partners: list[Use]
    """The wide operands that the narrow value met."""


def find_upcasts(placement: OpsByLine) -> Iterator[Finding]:
    if placement.module.dialect != "jaxpr":
        return
    users = placement.flow.users
    for op in placement.flow.ops:
        if op.next:
            users[op.next].append(op)
    counted = _counted_products(placement)
    widened: set[Op] = set()
    reported = set()
    for op in placement.flow.ops:
        promotion = _promotion(op, users) if placement.phases[op] != BACKWARD else None
        if not promotion or not (chain := placement.chains[op]):
            continue
        sources = [use.value.source for use in promotion.partners if isinstance(use.value, Wire)]
        if any(each in widened or _is_written_cast(_behind_layout(each)) for each in sources):
            continue
        reached = reachable([op], lambda each: filter(_is_wide, users[each]))
        widened |= reached
        products = list(reached & counted)
        lines = (frame for frame in op.instance.frames if frame.file == chain[0].file.name)
        place = chain[0].file.name, next((frame.line for frame in lines), chain[0].line)
        if products and place not in reported:
            reported.add(place)
            yield Finding("upcast", *place, _message(promotion, products), _remedy(promotion))


def _counted_products(placement: OpsByLine) -> set[Op]:
    """A backward product is wide because its forward one is, which counts for it even where `grad` drops its value."""
    products = [op for op in placement.flow.ops if op.node and op.node.op in _PRODUCTS]
    backward = {op for op in products if placement.phases[op] == BACKWARD}
    derived = {placement.chains[op] for op in backward if not op.is_dead}
    return {op for op in products if not op.is_dead or placement.chains[op] in derived} - backward


def _is_wide(op: Op) -> bool:
    """An op that has several results counts if any is."""
    return any(f"{element}[" in op.type for element in _WIDE)


def _is_widening(op: Op) -> bool:
    if not op.node or op.node.op != "convert_element_type":
        return False
    return _is_wide(op) and any(element_of(use.value.type) in _NARROW for use in op.uses)


def _is_written_cast(op: Op) -> bool:
    return _is_widening(op) and _SCOPE not in op.origin.scope


def _passes_on(op: Op) -> bool:
    return op.kind == Kind.LAYOUT and len(op.uses) == 1 and not _is_widening(op)


def _behind_layout(op: Op) -> Op:
    while _passes_on(op) and op.sources:
        op = op.sources[0]
    return op


def _promotion(op: Op, users: dict[Op, list[Op]]) -> _Promotion | None:
    narrow = next((element for use in op.uses if (element := element_of(use.value.type)) in _NARROW), "")
    if not op.node or not narrow:
        return None
    if op.node.op in _PRODUCTS:
        # A product takes operands of two types as they are, and promotes them itself.
        partners = [use for use in op.uses if element_of(use.value.type) in _WIDE]
        return _Promotion(op, narrow, partners) if partners and _is_wide(op) else None
    if not _is_widening(op) or _is_written_cast(op):
        return None
    copies = reachable([op], lambda each: filter(_passes_on, users[each]))
    meeting = sorted({user for each in copies for user in users[each]} - copies, key=lambda each: each.index)
    others = (use for each in meeting for use in each.uses if element_of(use.value.type) in _WIDE)
    return _Promotion(op, narrow, [use for use in others if getattr(use.value, "source", None) not in copies])


def _partner(promotion: _Promotion) -> Op | Literal | None:
    for use in promotion.partners:
        if isinstance(use.value, Literal):
            return use.value
        if isinstance(use.value, Wire):
            return _behind_layout(use.value.source)
    return None


def _message(promotion: _Promotion, products: list[Op]) -> str:
    wide, partner = element_of(promotion.op.type), _partner(promotion)
    met = f"an {wide} value"
    if isinstance(partner, Literal):
        met = f"the {wide} constant {partner.value}" if partner.type.endswith("[]") else f"an {wide} constant"
    elif partner and partner.kind == INPUT:
        met = f"{partner.label}, which is {wide},"
    first = min(products, key=lambda each: each.index)
    assert first.node
    where = "".join(f" at {frame}" for frame in first.instance.frames[:1])
    others = f", and so {'does 1' if len(products) == 2 else f'do {len(products) - 1:,}'} more" if products[1:] else ""
    article = "A" if promotion.narrow == "bf16" else "An"
    return (
        f"{article} {promotion.narrow} value meets {met} and is promoted. "
        f"So the {_PRODUCTS[first.node.op]}{where} runs in {wide}{others}."
    )


def _remedy(promotion: _Promotion) -> str:
    partner, stack = _partner(promotion), promotion.op.instance.stack()
    if stack and stack[0].library and stack[0].package == "flax":
        name = "bfloat16" if promotion.narrow == "bf16" else "float16"
        return f"Give the layer dtype=jnp.{name}: without one it computes in the type of its parameters."
    if isinstance(partner, Literal) and partner.type.endswith("[]"):
        return "Use a Python number, as float(scale) gives: unlike a NumPy scalar, it takes the array's type."
    return "Cast the wide operand with .astype(x.dtype), or the result back. If it is meant, write the cast yourself."
