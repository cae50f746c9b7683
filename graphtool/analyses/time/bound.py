"""The least time that a chip's published rates allow for a program. What is in doubt counts for nothing."""

from collections.abc import Sequence
from typing import NamedTuple

from graphtool.analyses.cost.overlay import Costs
from graphtool.analyses.overlay import Overlay
from graphtool.ir import Call, Node, lookup
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import kind_of
from graphtool.ir.types import array_type, bytes_of, element_of
from graphtool.program.calling import is_fusion, runs_of
from graphtool.program.liveness import Usage
from graphtool.program.program import Program


class Seconds(NamedTuple):
    """The two can overlap wholly, so the bound is the larger."""

    multiplying: float = 0
    moving: float = 0


class TimeBound(Overlay[Seconds]):
    nothing = Seconds()

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        assert program.module.report.chip
        self._chip, self._costs = program.module.report.chip, program.overlay(Costs)

    def own(self, usage: Usage, node: Node) -> Seconds:
        """As much of an op's data as the chip's cache holds may never reach its memory."""
        cost, chip = self._costs.own(usage, node), self._chip
        rate = self._rate(usage, node) if cost.flops and kind_of(node) == Kind.CONTRACTION else None
        is_moved = chip.bandwidth and kind_of(node) != Kind.COLLECTIVE
        moving = max(0, cost.bytes - 2 * chip.cache) / chip.bandwidth if is_moved else 0
        return Seconds(cost.flops / rate if rate else 0, moving)

    def _rate(self, usage: Usage, node: Node) -> float | None:
        """For its narrowest factor. An op that names an algorithm may round its factors further."""
        elements = [element_of(usage.wiring.type_of(each)) for each in node.operands[:2]]
        bits = min((bytes_of(array_type(each, [8])) or 0 for each in elements), default=0)
        if lookup(node.attributes, "algorithm") or '"algorithm":"ALG_DOT' in lookup(node.attributes, "backend_config"):
            bits = 0
        return max((rate for width, rate in self._chip.flops.items() if width >= min(bits, 32)), default=None)

    def both(self, one: Seconds, other: Seconds) -> Seconds:
        return Seconds(one.multiplying + other.multiplying, one.moving + other.moving)

    def either(self, branches: Sequence[Seconds]) -> Seconds:
        return Seconds(*map(min, zip(*branches, strict=True)))

    def outside(self, value: Seconds, caller: Usage, node: Node, call: Call) -> Seconds:
        runs = runs_of(node, call) or 0
        return Seconds(value.multiplying * runs, 0 if is_fusion(node) else value.moving * runs)

    def facts(self, value: Seconds) -> list[tuple[str, str]]:
        return []
