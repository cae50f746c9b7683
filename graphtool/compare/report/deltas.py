"""How a step differs from its partner: in its type, in its settings, and in what it reads."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from graphtool.compare.aspects import Aspects
from graphtool.compare.changes import Difference
from graphtool.compare.differences import attribute_differences, readable, value_differences
from graphtool.compare.flat.outline import Step
from graphtool.compare.flat.pairing import Outlines
from graphtool.ir import Literal
from graphtool.ir.dialects.annotations import DONATION
from graphtool.program.flow import INPUT, Result

Read = tuple[Step, Result] | Literal
# A compiler chooses these for each op.
_COMPILERS_OWN = ("layout", "backend_config", "channel_id")


class Move(NamedTuple):
    before: Read | None
    after: Read | None
    """None where the number of operands changed."""


class Delta(NamedTuple):
    types: list[Difference]
    """Of its results, with their details."""
    settings: list[Difference]
    """Its attributes and the constants that it reads."""
    moves: list[Move]


def deltas_of(outlines: Outlines) -> dict[Step, Delta]:
    """By the new side's steps, for those that differ."""
    aspects = outlines.new.canonical.numbering.aspects
    deltas = {}
    for step in outlines.new.steps:
        if old := step.partner:
            types, settings = ([], []) if old.label == step.label else _differences(aspects, old, step)
            if outlines.is_compiled and step.op.kind != INPUT:
                types, settings = (
                    [each for each in side if each.what not in _COMPILERS_OWN] for side in (types, settings)
                )
            if any(delta := Delta(types, settings, list(_moves(old, step)))):
                deltas[step] = delta
    return deltas


def _differences(aspects: Aspects, old: Step, new: Step) -> tuple[list[Difference], list[Difference]]:
    before, after = old.op.instance.node, new.op.instance.node
    pairs = zip(before.results, after.results, strict=False)
    types = [each for pair in pairs for each in value_differences(aspects, *pair) if each.what not in DONATION]
    if len(before.results) != len(after.results) or not after.results:
        is_same = aspects.type(old.op.type) == aspects.type(new.op.type)
        types = [] if is_same else [Difference("type", old.op.type, new.op.type)]
    changed = attribute_differences(aspects.settings(before), aspects.settings(after))
    settings = [readable(each, before.attributes, after.attributes) for each in changed]
    for position, (one, other) in enumerate(zip(old.reads, new.reads, strict=False)):
        if isinstance(one, Literal) and isinstance(other, Literal):
            values = aspects.literal(one).value, aspects.literal(other).value
            settings += [Difference(f"operand {position}", *values)] if values[0] != values[1] else []
    return types, settings


def _moves(old: Step, new: Step) -> Iterator[Move]:
    """An edge that only moved onto an added step, or off a removed one, belongs to that step."""
    if len(old.reads) == len(new.reads):
        for before, after in zip(old.reads, new.reads, strict=True):
            if not (_is_stray(before) or _is_stray(after)) and _as_new(before) != _as_new(after):
                yield Move(before, after)
        return
    ones, others = ([each for each in step.reads if not _is_stray(each)] for step in (old, new))
    kept = set(map(_as_new, ones)) & set(map(_as_new, others))
    gone, come = ([each for each in side if _as_new(each) not in kept] for side in (ones, others))
    yield from itertools.starmap(Move, itertools.zip_longest(gone, come))


def _is_stray(read: Read) -> bool:
    return not isinstance(read, Literal) and read[0].partner is None


def _as_new(read: Read) -> tuple[Step | None, Result] | None:
    """All constants are alike here."""
    if isinstance(read, Literal):
        return None
    step, result = read
    return step if step.is_new else step.partner, result
