"""Entries that speak of ops: one for each change, or for each group of equal ones."""

from collections.abc import Hashable, Iterable, Sequence

from graphtool.compare.changes import Change, FieldChange
from graphtool.compare.differences import describe, spelled
from graphtool.compare.report.edits import first_of
from graphtool.compare.report.entries import DiffEntry
from graphtool.compare.report.places import spans
from graphtool.errors import shorten
from graphtool.ir import Node
from graphtool.ir.dialects.attributes import called_function
from graphtool.ir.dialects.ops import constant_value, short_name, telling_attribute

_MOST_DIFFERENCES, _MOST_OPERANDS, _MOST_HELD = 4, 4, 8
_VALUE_LENGTH = 36


def entry_for(change: Change) -> DiffEntry:
    node = change.node
    subject = f"{short_name(change.op)} {called_function(node) if node else change.name}".strip()
    if change.differences:
        detail = described(change.differences)
    elif node:
        subject += signature(node, list(map(spelled, node.operands)))
        detail = ""
    else:
        detail = shorten(change.type, 40)
    if change.holds:
        detail = f"holding {first_of(change.holds, _MOST_HELD)}"
    place = " ".join(filter(None, ["backward" if change.phase == "backward" else "", "/".join(change.scope)]))
    source = change.source[0] if change.source else None
    return DiffEntry(change.kind, subject, detail, change.times, place, source, (place,) if place else ())


def grouped_entries(changes: Iterable[Change]) -> list[DiffEntry]:
    groups: dict[Hashable, list[DiffEntry]] = {}
    for change in changes:
        entry = entry_for(change)._replace(told=(change,))
        groups.setdefault(entry[:3], []).append(entry)
    return [_merged(each) for each in groups.values()]


def _merged(entries: Sequence[DiffEntry]) -> DiffEntry:
    places = tuple(dict.fromkeys(each.place for each in entries)) if all(each.place for each in entries) else ()
    source = entries[0].source if len({each.source for each in entries}) == 1 else None
    told = tuple(change for each in entries for change in each.told)
    return DiffEntry(*entries[0][:3], sum(each.times for each in entries), spans(places), source, places, told=told)


def signature(node: Node, operands: Sequence[str]) -> str:
    """What follows an op's name: `(·, 2.0) → f32[4]`."""
    value = constant_value(node)
    shown = [shorten(each, _VALUE_LENGTH) for each in (operands if value is None else [value])]
    listed = ", ".join([*shown[:_MOST_OPERANDS], "…"] if len(shown) > _MOST_OPERANDS else shown)
    result = shorten(", ".join(each.type for each in node.results), 40)
    return " ".join(filter(None, [f"({listed})", telling_attribute(node), result and f"→ {result}"]))


def described(differences: Sequence[FieldChange]) -> str:
    every = list(dict.fromkeys(map(describe, differences)))
    shown = every[:_MOST_DIFFERENCES]
    if left_out := len(every) - len(shown):
        shown.append(f"{left_out} more")
    return "; ".join(shown)
