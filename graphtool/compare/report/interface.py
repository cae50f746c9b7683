"""What changed for the caller: names, donation, and inputs and results that nothing else accounts for."""

from collections.abc import Iterator, Sequence

from graphtool.analyses.memory.donation import donated_inputs
from graphtool.compare.changes import ADDED, CHANGED, REMOVED
from graphtool.compare.pairing.ends import are_in_place
from graphtool.compare.pairing.modules import (
    layer_of,
    unnumbered,
)
from graphtool.compare.pairing.ops import Pairing
from graphtool.compare.pairing.sides import Vertex
from graphtool.compare.report.edits import Edit, first_of
from graphtool.compare.report.places import shortest_paths, spans
from graphtool.errors import count
from graphtool.ir.types import bytes_of
from graphtool.program.input_uses import steps_of
from graphtool.program.module_calls import attribute_name
from graphtool.support.units import bytes_text

_MOST_RENAMES = 6


def rename_edit(pairing: Pairing, is_alone: bool) -> Edit | None:
    """Where modules came or went, new numbers for the others go without saying."""
    renames: list[tuple[str, str]] = []
    explained = set()
    for call in pairing.old.graph.modules.walk():
        if other := pairing.modules.partners.get(call):
            names = attribute_name(layer_of(call)), attribute_name(layer_of(other))
            if names[0] != names[1]:
                explained.update(pairing.modules.weights(call))
            if not all(names):
                continue
            if call.kind != other.kind:
                renames.append((call.kind, other.kind))
            elif (
                names[0] != names[1]
                and call.is_named
                and other.is_named
                and (is_alone or unnumbered(names[0]) != unnumbered(names[1]))
            ):
                renames.append(names)
    # A name that changed in place is no change.
    if is_alone and not explained and not are_in_place(pairing.old.inputs, pairing.new.inputs):
        renames += [
            _differing(vertex.name, vertex.partner.name)
            for vertex in pairing.old.inputs
            if vertex.partner and vertex.name != vertex.partner.name
        ]
    if not renames:
        return None
    series: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for old, new in renames:
        series.setdefault((unnumbered(old), unnumbered(new)), []).append((old, new))
    texts = [
        " → ".join(map(spans, zip(*pairs, strict=True))) if stems[0] != stems[1] else first_of(map(" → ".join, pairs))
        for stems, pairs in series.items()
    ]
    listed = first_of(texts, _MOST_RENAMES)
    return Edit(CHANGED, f"renamed {listed}" + ("; the ops are the same" if is_alone else ""))


def _differing(old: str, new: str) -> tuple[str, str]:
    before, after = steps_of(old), steps_of(new)
    pairs = [pair for pair in zip(before, after, strict=False) if pair[0] != pair[1]]
    return pairs[0] if len(pairs) == 1 and len(before) == len(after) else (old, new)


def donation_edits(pairing: Pairing) -> Iterator[Edit]:
    old, new = ({side.inputs[position] for position in donated_inputs(side.program.module)} for side in pairing[:2])
    for kind, side, own, other in ((REMOVED, pairing.old, old, new), (ADDED, pairing.new, new, old)):
        if changed := [each for each in side.inputs if each in own and each.partner and each.partner not in other]:
            size = sum(bytes_of(each.op.type) or 0 for each in changed)
            detail = f"{count(len(changed), 'array')}, {bytes_text(size)}"
            yield Edit(kind, f"donation of {spans(shortest_paths(side, changed))}", detail, bytes=size)


def end_edits(pairing: Pairing, vertices: Sequence[Vertex]) -> Iterator[Edit]:
    """For inputs and outputs that have no partner."""
    left = set(vertices)
    for kind, side in ((REMOVED, pairing.old), (ADDED, pairing.new)):
        for ends in (side.inputs, side.outputs):
            if found := [each for each in ends if each in left]:
                types = {each.op.type for each in found}
                subject = f"{found[0].op.kind} {spans(each.name for each in found)}"
                size = sum(bytes_of(each.op.type) or 0 for each in found)
                yield Edit(kind, subject, types.pop() if len(types) == 1 else "", followers=found, bytes=size)
