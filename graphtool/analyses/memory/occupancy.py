"""Say of each array in memory what it is for, and which module and line it comes from."""

from collections import Counter
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from graphtool.analyses.memory.held import LiveArray, MemoryUse
from graphtool.analyses.memory.overlay import Memory
from graphtool.analyses.memory.residuals import Residual, residuals
from graphtool.analyses.memory.shards import Shards
from graphtool.analyses.provenance import Element, author_of, gathered_input, is_merged, maker_of, own_part_of
from graphtool.ir.dialects.ops import common_name
from graphtool.ir.types import bytes_of
from graphtool.program.invocations import Instance, Invocation
from graphtool.program.node_names import shown_name
from graphtool.program.phases import Purpose
from graphtool.program.program import Program
from graphtool.program.sites import Site
from graphtool.program.wiring import PARAMETER


class Content(StrEnum):
    WEIGHTS = "weights"
    OPTIMISER = "optimiser state"
    INPUTS = "other inputs"
    CONSTANTS = "constants"
    RESULTS = "results"
    SAVED = "saved activations"
    TEMPORARIES = "temporaries"


class Occupant(NamedTuple):
    name: str
    op: str
    type: str
    bytes: int
    kind: Content
    module: str
    site: Site
    gathered: str = ""
    """The input that an all-gather has put together in it."""


class Occupancy:
    def __init__(self, program: Program) -> None:
        self._program = program

    @cached_property
    def live(self) -> list[Occupant]:
        """At the peak, the largest first."""
        peak = self._program.overlay(Memory).peak
        return [self.described(held) for held in peak.live] if peak else []

    @property
    def by_kind(self) -> dict[Content, int]:
        sums: Counter[Content] = Counter()
        for each in self.live:
            sums[each.kind] += each.bytes
        return {kind: sums[kind] for kind in Content if sums[kind]}

    @cached_property
    def saved(self) -> list[Occupant]:
        """For the backward pass, the largest first."""
        found = []
        for each in self._residuals:
            instance, type_ = each.op.instance, self._on_one_device(each)
            if size := bytes_of(type_):
                found.append(self._occupant(instance, each.result, type_, size, Content.SAVED))
        return sorted((each for each in found if common_name(each.op) != "constant"), key=lambda each: -each.bytes)

    def _on_one_device(self, residual: Residual) -> str:
        invocation, node = residual.op.instance
        if not (shards := self._program.overlay(Shards)):
            return residual.type
        own = [shard for each in node.results for shard in shards.of(invocation.computation, each)]
        position = residual.result[0] if residual.result else 0
        return own[position].of(residual.type) if position < len(own) else residual.type

    def described(self, held: LiveArray) -> Occupant:
        if not held.instance:
            return Occupant("", "", held.type, held.bytes, self.kind_of(held), "", Site())
        return self._occupant(held.instance, held.element, held.type, held.bytes, self.kind_of(held))

    def kind_of(self, held: LiveArray) -> Content:
        if held.use is MemoryUse.INPUT:
            return self._inputs.get(held.instance.node.name if held.instance else "", Content.INPUTS)
        if held.type.startswith("("):
            return Content.TEMPORARIES  # a tuple's table of pointers
        if held.use is not MemoryUse.TEMPORARY:
            return Content.RESULTS if held.use is MemoryUse.RESULT else Content.CONSTANTS
        if held.instance and self._saved_makers and _key(maker_of(held.instance, held.element)) in self._saved_makers:
            return Content.SAVED
        return Content.TEMPORARIES

    def _occupant(self, holder: Instance, element: Element, type_: str, size: int, kind: Content) -> Occupant:
        author, node = author_of(maker_of(holder, element)), holder.node
        if node.op == PARAMETER and not holder.invocation.caller:
            return Occupant(node.name, node.op, type_, size, kind, "", Site())
        name, gathered = shown_name(self._program.module, node), gathered_input(holder, element)
        if is_merged(author.node):
            part = own_part_of(holder, element)
            site = part.site if part else Site()
            return Occupant(name, author.node.op, type_, size, kind, "/".join(site.scope), site, gathered)
        site, module = author.site._replace(source=author.frames), self._program.graph.module_name(author)
        return Occupant(name, author.node.op, type_, size, kind, module, site, gathered)

    @cached_property
    def _residuals(self) -> list[Residual]:
        graph = self._program.graph
        return [] if graph.purpose is Purpose.PLAIN else residuals(graph)

    @cached_property
    def _saved_makers(self) -> set[tuple[Invocation, str]]:
        return {_key(maker_of(each.op.instance, each.result)) for each in self._residuals}

    @cached_property
    def _inputs(self) -> dict[str, Content]:
        graph = self._program.graph
        kinds = {op.instance.node.name: Content.WEIGHTS for op in graph.weights.arrays}
        return kinds | {op.instance.node.name: Content.OPTIMISER for op in graph.weights.inputs.optimiser_state}


def _key(instance: Instance) -> tuple[Invocation, str]:
    return instance.invocation, instance.node.name
