"""Say how two matched nodes or values differ in themselves."""

from graphtool.compare.aspects import Aspects
from graphtool.compare.changes import FieldChange
from graphtool.errors import shorten
from graphtool.ir import Attributes, Literal, Node, Operand, Value, lookup
from graphtool.ir.dialects.annotations import CALLBACK_CODE, EXACT, RULE
from graphtool.ir.dialects.attributes import HOST_CALLBACKS
from graphtool.ir.dialects.concealing import is_digest

ABSENT = "(none)"
_VALUE_LENGTH = 36
_HOLDERS_OF_CODE = {RULE: "custom rule", CALLBACK_CODE: "callback", HOST_CALLBACKS: "callback"}


def spelled(operand: Operand) -> str:
    return operand if isinstance(operand, str) else operand.value


def attribute_differences(old: Attributes, new: Attributes) -> list[FieldChange]:
    before, after = dict(old), dict(new)
    keys = (key for key in before | after if before.get(key) != after.get(key))
    return [FieldChange(key, before.get(key, ABSENT), after.get(key, ABSENT)) for key in keys]


def readable(difference: FieldChange, old: Attributes, new: Attributes) -> FieldChange:
    """A difference between exact texts, in the words of the readable ones if it shows in those."""
    key = difference.what
    before, after = lookup(old, key, ABSENT), lookup(new, key, ABSENT)
    is_exact = lookup(old, key + EXACT) or lookup(new, key + EXACT)
    return FieldChange(key, before, after) if is_exact and before != after else difference


def value_differences(aspects: Aspects, old: Value, new: Value) -> list[FieldChange]:
    (before, old_details), (after, new_details) = aspects.value(old), aspects.value(new)
    differences = [FieldChange("type", old.type, new.type)] if before != after else []
    return differences + attribute_differences(old_details, new_details)


def setting_differences(aspects: Aspects, old: Node, new: Node) -> list[FieldChange]:
    settings = attribute_differences(aspects.settings(old), aspects.settings(new))
    return [readable(each, old.attributes, new.attributes) for each in settings]


def node_differences(aspects: Aspects, old: Node, new: Node) -> list[FieldChange]:
    differences = [FieldChange("op", old.op, new.op)] if old.op != new.op else []
    differences += setting_differences(aspects, old, new)
    for what, one, other in (("operands", old.operands, new.operands), ("results", old.results, new.results)):
        if len(one) != len(other):
            differences.append(FieldChange(what, str(len(one)), str(len(other))))
    if len(old.results) == len(new.results):
        for before, after in zip(old.results, new.results, strict=True):
            differences += value_differences(aspects, before, after)
    roles = [", ".join(f"{call.role} {call.case}".strip() for call in node.calls) or ABSENT for node in (old, new)]
    if roles[0] != roles[1]:
        differences.append(FieldChange("calls", *roles))
    return differences


def literal_differences(aspects: Aspects, old: Node, new: Node) -> list[FieldChange]:
    """In the constants that are written in them. A call's are for the ops in it to show."""
    if new.calls:
        return []
    found = []
    for position, (was, now) in enumerate(zip(old.operands, new.operands, strict=False)):
        if isinstance(was, Literal) and isinstance(now, Literal) and was != now:
            before, after = aspects.literal(was), aspects.literal(now)
            found.append(FieldChange(f"operand {position}", before.value, after.value))
            found.append(FieldChange("type", before.type, after.type))
            found.append(FieldChange("weak_type", str(before.weak).lower(), str(after.weak).lower()))
    return [each for each in found if each.old != each.new]


def describe(difference: FieldChange) -> str:
    """Long values are cut to the part where they start to differ."""
    what, old, new = difference
    if is_digest(old) and is_digest(new):
        return f"{_HOLDERS_OF_CODE.get(what, what)} changed"
    start = next(
        (i for i, (one, other) in enumerate(zip(old, new, strict=False)) if one != other), min(len(old), len(new))
    )
    if max(len(old), len(new)) > _VALUE_LENGTH and start > _VALUE_LENGTH // 2:
        old, new = (f"…{text[start - _VALUE_LENGTH // 3 :]}" for text in (old, new))
    return f"{what}: {shorten(old, _VALUE_LENGTH)} → {shorten(new, _VALUE_LENGTH)}"
