"""The range of the values that ops made in a run, and where a NaN or an infinity began."""

import bisect
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from graphtool.analyses.overlay import Overlay, Shade
from graphtool.ir import Node
from graphtool.ir.report import F16_MAX, Observed, Range
from graphtool.program.invocations import Instance, Invocation, Member
from graphtool.program.liveness import Usage

COLOURING = "values"
_LIMITS = (1.0, 256.0, F16_MAX)
_SIZES = [Shade("heat-1", "up to 1"), Shade("heat-2", "256"), Shade("heat-3", "65,504"), Shade("heat-4", "over f16")]
_ON_THE_WAY, _START = Shade("set-3", "carries a NaN or an inf"), Shade("heat-5", "where it starts")


def call_path(invocation: Invocation) -> tuple[str, tuple[str, ...]]:
    """Its key in `Report.values`."""
    return invocation.computation.name, tuple(each.node.name for each in invocation.callers())


def range_text(found: Range, with_counts: bool = True) -> str:
    ends = dict.fromkeys(f"{each + 0:.3g}" for each in (found.low, found.high) if found.has_numbers)
    kinds = ((found.nan, "NaN"), (found.inf, "inf"))
    counts = [f"{number:,} {kind}" if with_counts else kind for number, kind in kinds if number]
    return ", ".join(filter(None, [" … ".join(ends), *counts]))


class Values(Overlay[Observed]):
    colourings = (COLOURING,)
    nothing = Observed()

    @cached_property
    def _in_any_call(self) -> dict[tuple[str, str], Observed]:
        merged: dict[tuple[str, str], Observed] = defaultdict(Observed)
        for (computation, _), nodes in (self.program.module.report.values or {}).items():
            for name, value in nodes.items():
                merged[computation, name] = self.both(merged[computation, name], value)
        return merged

    def own(self, usage: Usage, node: Node) -> Observed:
        return self._in_any_call.get((usage.computation.name, node.name), self.nothing)

    def over(self, members: Iterable[Member]) -> Observed:
        """Calls that share a computation each have their own values."""
        return self.all_of([self._of(member) for member in members])

    def _of(self, member: Member) -> Observed:
        invocation = member.invocation if isinstance(member, Instance) else member
        root = next((each.invocation for each in reversed(list(invocation.callers()))), invocation)
        if root is not self.program.main:
            return super().over([member])
        nodes = (self.program.module.report.values or {}).get(call_path(invocation), {})
        if isinstance(member, Instance):
            return nodes.get(member.node.name, self.nothing)
        callees = [member.enter(node, call) for node in member.usage.nodes for call in node.calls]
        return self.all_of([*nodes.values(), *map(self._of, callees)])

    def both(self, one: Observed, other: Observed) -> Observed:
        event = min(one.event, other.event) if one.event and other.event else one.event or other.event
        return Observed(one.range.merged(other.range), event, one.is_on_the_way or other.is_on_the_way)

    def facts(self, value: Observed) -> list[tuple[str, str]]:
        too_large = ", too large for f16" if value.range.magnitude > F16_MAX else ""
        return [("values", range_text(value.range) + too_large), ("origin", value.event)]

    def shade(self, value: Observed, total: Observed, colouring: str) -> Shade:
        words = range_text(value.range, with_counts=False)
        if value.event:
            return Shade(_START.colour, value.event)
        if value.is_on_the_way:
            return Shade(_ON_THE_WAY.colour, words)
        if not value.range.has_numbers:
            return Shade("none", words)
        return Shade(_SIZES[bisect.bisect_left(_LIMITS, value.range.magnitude)].colour, words)

    def legend(self, total: Observed, colouring: str) -> tuple[str, list[Shade]]:
        return "Largest value:", [*_SIZES, *([_ON_THE_WAY, _START] if total.event or total.is_on_the_way else [])]
