"""How a vertex differs from its partner: in its type, in its settings, and in what it reads."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from graphtool.compare.aspects import Aspects
from graphtool.compare.changes import FieldChange
from graphtool.compare.differences import attribute_differences, readable, value_differences
from graphtool.compare.pairing.ops import Pairing
from graphtool.compare.pairing.sides import Vertex
from graphtool.ir import Literal
from graphtool.ir.dialects.annotations import DONATION
from graphtool.program.flow import INPUT, Result

Read = tuple[Vertex, Result] | Literal
# A compiler chooses these for each op.
_COMPILERS_OWN = ("layout", "backend_config", "channel_id")


class Move(NamedTuple):
    before: Read | None
    after: Read | None
    """None where the number of operands changed."""


class Delta(NamedTuple):
    types: list[FieldChange]
    """Of its results, with their details."""
    settings: list[FieldChange]
    """Its attributes and the constants that it reads."""
    moves: list[Move]


def deltas_of(pairing: Pairing) -> dict[Vertex, Delta]:
    """By the new side's vertices, for those that differ."""
    aspects = pairing.new.canonical.numbering.aspects
    deltas = {}
    for vertex in pairing.new.vertices:
        if old := vertex.partner:
            types, settings = ([], []) if old.label == vertex.label else _differences(aspects, old, vertex)
            if pairing.is_compiled and vertex.op.kind != INPUT:
                types, settings = (
                    [each for each in side if each.what not in _COMPILERS_OWN] for side in (types, settings)
                )
            if any(delta := Delta(types, settings, list(_moves(old, vertex)))):
                deltas[vertex] = delta
    return deltas


def _differences(aspects: Aspects, old: Vertex, new: Vertex) -> tuple[list[FieldChange], list[FieldChange]]:
    before, after = old.op.instance.node, new.op.instance.node
    pairs = zip(before.results, after.results, strict=False)
    types = [each for pair in pairs for each in value_differences(aspects, *pair) if each.what not in DONATION]
    if len(before.results) != len(after.results) or not after.results:
        is_same = aspects.type(old.op.type) == aspects.type(new.op.type)
        types = [] if is_same else [FieldChange("type", old.op.type, new.op.type)]
    changed = attribute_differences(aspects.settings(before), aspects.settings(after))
    settings = [readable(each, before.attributes, after.attributes) for each in changed]
    for position, (one, other) in enumerate(zip(old.reads, new.reads, strict=False)):
        if isinstance(one, Literal) and isinstance(other, Literal):
            values = aspects.literal(one).value, aspects.literal(other).value
            settings += [FieldChange(f"operand {position}", *values)] if values[0] != values[1] else []
    return types, settings


def _moves(old: Vertex, new: Vertex) -> Iterator[Move]:
    """An edge that only moved onto an added vertex, or off a removed one, belongs to that vertex."""
    if len(old.reads) == len(new.reads):
        for before, after in zip(old.reads, new.reads, strict=True):
            if not (_is_stray(before) or _is_stray(after)) and _as_new(before) != _as_new(after):
                yield Move(before, after)
        return
    ones, others = ([each for each in vertex.reads if not _is_stray(each)] for vertex in (old, new))
    kept = set(map(_as_new, ones)) & set(map(_as_new, others))
    gone, come = ([each for each in side if _as_new(each) not in kept] for side in (ones, others))
    yield from itertools.starmap(Move, itertools.zip_longest(gone, come))


def _is_stray(read: Read) -> bool:
    return not isinstance(read, Literal) and read[0].partner is None


def _as_new(read: Read) -> tuple[Vertex | None, Result] | None:
    """All constants are alike here."""
    if isinstance(read, Literal):
        return None
    vertex, result = read
    return vertex if vertex.is_new else vertex.partner, result
