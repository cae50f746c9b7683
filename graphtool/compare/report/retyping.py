"""New sizes and element types, told once, at the input or the op where they start."""

import math
import re
from collections.abc import Collection, Hashable, Iterable, Sequence
from contextlib import suppress

from graphtool.compare.changes import CHANGED, FieldChange
from graphtool.compare.differences import describe
from graphtool.compare.pairing.modules import (
    is_function,
    unnumbered,
)
from graphtool.compare.pairing.ops import Pairing
from graphtool.compare.pairing.sides import Provenance, Vertex
from graphtool.compare.report.edits import Edit, first_of
from graphtool.compare.report.places import MOST_SERIES, shortest_paths, spans
from graphtool.errors import count, shorten
from graphtool.ir.dialects.attributes import SHAPE_ATTRIBUTES
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.types import bytes_of, element_name
from graphtool.program.flow import PORT
from graphtool.support.reachability import components, reachable

Swap = tuple[str, str]
TYPE_ATTRIBUTES = SHAPE_ATTRIBUTES | {"dtype", "new_dtype", "preferred_element_type"}
_WORD = re.compile(r"\w+")
_WORD_OR_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?|[a-zA-Z_]\w*")
_BETWEEN_SIZES = re.compile(r"(?<=\d)[x_](?=\d)")
_MOST_SWAPS = 4
# From a size to a constant that was worked out from it, as in `sum(x) / n`.
_STEPS_TO_A_SIZE = 3
# bfloat16 keeps less than three digits.
_ROUNDING = 0.01


def swaps_in(differences: Iterable[FieldChange]) -> list[Swap]:
    """`f32[4,8]` against `f16[4,9]` has two."""
    swaps: list[Swap] = []
    for what, old, new in differences:
        before, after = _WORD.findall(old), _WORD.findall(new)
        if what == "type":
            swaps += zip(before, after, strict=True) if len(before) == len(after) else [(old, new)]
    return [pair for pair in dict.fromkeys(swaps) if pair[0] != pair[1]]


def swaps_text(swaps: Sequence[Swap]) -> str:
    ordered = sorted(swaps[:_MOST_SWAPS], key=lambda swap: swap[0].isdecimal())
    first_size = next((swap for swap in ordered if swap[0].isdecimal()), None)
    texts = [
        f"{'size ' if swap == first_size else ''}{shorten(swap[0], 30)} → {shorten(swap[1], 30)}" for swap in ordered
    ]
    rest = len(swaps) - len(ordered)
    return ", ".join(texts) + (f" and {rest} more" if rest else "")


class Retyping:
    def __init__(self, pairing: Pairing) -> None:
        new, deltas = pairing.new, pairing.deltas
        self._new, self._deltas, self._modules = new, deltas, pairing.modules
        self.vertices = {vertex: None for vertex, delta in deltas.items() if delta.types}
        self.swaps = self._swaps_of(self.vertices)
        self._inputs = [vertex for vertex in new.inputs if vertex in self.vertices]
        self._swaps_of_inputs = self._swaps_of(self._inputs)
        self.from_inputs = reachable(self._inputs, lambda vertex: self.vertices.keys() & vertex.neighbours())
        self._told: dict[Swap, Edit] = {}

    def _swaps_of(self, vertices: Iterable[Vertex]) -> list[Swap]:
        return swaps_in(dict.fromkeys(each for vertex in vertices for each in self._deltas[vertex].types))

    def own_settings(self, vertex: Vertex) -> list[FieldChange]:
        """Without those that follow from new types. For a vertex where a new type starts, that type."""
        types, settings = self._deltas[vertex].types, self._deltas[vertex].settings
        # A broadcast or an iota may have the size of an input that it does not read.
        if types and self._starts_at(vertex) and not all(follows_from(each, self._swaps_of_inputs) for each in types):
            return [each for each in settings if each.what not in TYPE_ATTRIBUTES] or types
        if not settings or not self.vertices:
            return settings
        is_near = not self.vertices.keys().isdisjoint(reachable([vertex], Vertex.neighbours, _STEPS_TO_A_SIZE))
        is_retyped = not self.vertices.keys().isdisjoint([vertex, *vertex.sources])
        return [
            each
            for each in settings
            if not (is_retyped and each.what in TYPE_ATTRIBUTES)
            and not ((is_near or (vertex.op.region.parent and each.new.isdecimal())) and follows_from(each, self.swaps))
        ]

    def _starts_at(self, vertex: Vertex) -> bool:
        assert vertex.partner
        has_new_source = any(not each.partner for side in (vertex, vertex.partner) for each in side.sources)
        return bool(vertex.op.node) and not has_new_source and self.vertices.keys().isdisjoint(vertex.sources)

    def casts_among(self, strays: Sequence[Vertex]) -> set[Vertex]:
        """Those that came or went beside a value of a new type, once an input has one."""
        layouts = [vertex for vertex in strays if vertex.op.kind in (Kind.LAYOUT, PORT)] if self._inputs else []
        found: set[Vertex] = set()
        for group in components(layouts, Vertex.neighbours):
            around = {each for vertex in group for each in vertex.neighbours()}.difference(group)
            is_beside = any(each in self.vertices or each.partner in self.vertices for each in around)
            if is_beside and all(each.partner for each in around):
                found.update(group)
        return found

    def input_edits(self) -> list[Edit]:
        """Inputs that share a new size are one edit, as are those with one new sharding."""
        links: dict[Vertex, list[Vertex]] = {vertex: [] for vertex in self._inputs}
        first: dict[Hashable, Vertex] = {}
        for vertex in self._inputs:
            # A weight that is split in another way also has another size on each device.
            for mark in self._details_of([vertex]) or self._swaps_of([vertex]):
                links[vertex].append(first.setdefault(mark, vertex))
                links[first[mark]].append(vertex)
        edits = []
        for group in components(links, links.__getitem__):
            detail = first_of(map(describe, self._details_of(group)), 2) or swaps_text(self._swaps_of(group))
            size = sum(bytes_of(each.op.type) or 0 for each in group)
            edits.append(Edit(CHANGED, self._named(group), detail, followers=group, bytes=size))
            self._told |= dict.fromkeys(self._swaps_of(group), edits[-1])
        return edits

    def edit_for(self, vertex: Vertex) -> Edit | None:
        """That of the inputs whose new sizes it has."""
        edits = [self._told.get(swap) for swap in self._swaps_of([vertex])]
        return edits[0] if edits and all(edits) else None

    def _details_of(self, vertices: Iterable[Vertex]) -> list[FieldChange]:
        return [each for vertex in vertices for each in self._deltas[vertex].types if each.what != "type"]

    def _named(self, group: list[Vertex]) -> str:
        """An optimiser's state goes without saying."""
        new, modules = self._new, self._modules
        read = [vertex for vertex in group if any(user.provenance == Provenance.OWN for user in vertex.users)] or group
        names = {vertex.name for vertex in read if vertex.op in new.graph.weights.arrays}
        calls = (call for call in new.graph.modules.walk() if not is_function(call))
        owners = {call: None for call in calls if not names.isdisjoint(modules.weights(call))}
        leaves = [call for call in owners if modules.path(call) and owners.keys().isdisjoint(modules.children(call))]
        owned = {name for call in leaves for name in modules.weights(call)}
        paths = list(map(modules.path, leaves))
        is_short = len(set(map(unnumbered, paths))) <= MOST_SERIES
        parts = [f"the weights of {spans(paths) if is_short else count(len(set(paths)), 'module')}"] if paths else []
        if others := [vertex for vertex in read if vertex.name not in owned]:
            parts.append(f"input {spans(shortest_paths(new, others))}")
        return " and ".join(parts)


def follows_from(difference: FieldChange, swaps: Collection[Swap]) -> bool:
    """Whether a setting or a constant was worked out from what changed, as a mean's divisor or a padding is."""
    before, after = (_WORD_OR_NUMBER.findall(_BETWEEN_SIZES.sub(" ", each)) for each in difference[1:])
    pairs = zip(before, after, strict=False)
    return (
        len(before) == len(after)
        and before != after
        and all(one == other or _is_derived(one, other, swaps) for one, other in pairs)
    )


def _is_derived(old: str, new: str, swaps: Collection[Swap]) -> bool:
    if (element_name(old), element_name(new)) in swaps:
        return True
    with suppress(ValueError, ArithmeticError):
        one, other = float(old), float(new)
        sizes = [(int(before), int(after)) for before, after in swaps if before.isdecimal() and after.isdecimal()]
        if len(sizes) < len(swaps) and math.isclose(one, other, rel_tol=_ROUNDING):
            return True
        if any((one, other) in ((before - 1, after - 1), (before // 2, after // 2)) for before, after in sizes):
            return True
        ratios = [(after / before) ** power for before, after in sizes for power in (1, -1, 0.5, -0.5, 2, -2)]
        return any(math.isclose(other / one, ratio, rel_tol=_ROUNDING) for ratio in ratios)
    return False
