"""How a vertex differs from its partner: in its type, in its settings, and in what it reads."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from graphtool.compare.aspects import Aspects
from graphtool.compare.changes import FieldChange
from graphtool.compare.differences import setting_differences, value_differences
from graphtool.compare.pairing.sides import Side, Vertex
from graphtool.ir import Literal
from graphtool.ir.dialects.annotations import DONATION
from graphtool.program.flow import INPUT, Result

Read = tuple[Vertex, Result] | Literal
# A compiler chooses these for each op.
_COMPILERS_OWN = ("layout", "backend_config", "channel_id")


class Move(NamedTuple):
    before: Read | None
    after: Read | None
    position: int | None = None
    """Among what the vertex reads. Each field may be None where the number of operands changed."""


class Delta(NamedTuple):
    types: list[FieldChange]
    """Of its results, with their details."""
    attributes: list[FieldChange]
    constants: list[Move]
    moves: list[Move]

    @property
    def settings(self) -> list[FieldChange]:
        """Its attributes and the constants that it reads."""
        values = [FieldChange(f"operand {at}", _value(was), _value(now)) for was, now, at in self.constants]
        return self.attributes + values


def deltas_of(new: Side, is_compiled: bool) -> dict[Vertex, Delta]:
    """By the new side's vertices, for those that differ."""
    aspects = new.canonical.numbering.aspects
    deltas = {}
    for vertex in new.vertices:
        if not (old := vertex.partner):
            continue
        delta = Delta([], [], [], list(_moves(old, vertex)))
        if old.label != vertex.label:
            ignored = _COMPILERS_OWN if is_compiled and vertex.op.kind != INPUT else ()
            attributes = setting_differences(aspects, old.op.instance.node, vertex.op.instance.node)
            delta.types.extend(each for each in _types(aspects, old, vertex) if each.what not in ignored)
            delta.attributes.extend(each for each in attributes if each.what not in ignored)
            delta.constants.extend(_constants(aspects, old, vertex))
        if any(delta):
            deltas[vertex] = delta
    return deltas


def _types(aspects: Aspects, old: Vertex, new: Vertex) -> list[FieldChange]:
    before, after = old.op.instance.node.results, new.op.instance.node.results
    if after and len(before) == len(after):
        pairs = zip(before, after, strict=True)
        return [each for pair in pairs for each in value_differences(aspects, *pair) if each.what not in DONATION]
    is_same = aspects.type(old.op.type) == aspects.type(new.op.type)
    return [] if is_same else [FieldChange("type", old.op.type, new.op.type)]


def _constants(aspects: Aspects, old: Vertex, new: Vertex) -> Iterator[Move]:
    for position, (one, other) in enumerate(zip(old.reads, new.reads, strict=False)):
        if not (isinstance(one, Literal) and isinstance(other, Literal)):
            continue
        if aspects.literal(one).value != aspects.literal(other).value:
            yield Move(one, other, position)


def _value(read: Read | None) -> str:
    assert isinstance(read, Literal)
    return read.value


def _moves(old: Vertex, new: Vertex) -> Iterator[Move]:
    """An edge that only moved onto an added vertex, or off a removed one, belongs to that vertex."""
    if len(old.reads) == len(new.reads):
        for position, (before, after) in enumerate(zip(old.reads, new.reads, strict=True)):
            if not (_is_stray(before) or _is_stray(after)) and _as_new(before) != _as_new(after):
                yield Move(before, after, position)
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
