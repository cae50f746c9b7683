"""What is live at the peak of memory. A value counts for the op that made it."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from graphtool.analyses.cost.overlay import Costs
from graphtool.analyses.measure import heat, heats
from graphtool.analyses.overlay import Overlay, Shade
from graphtool.ir import Node
from graphtool.program.invocations import Invocation, Member
from graphtool.program.liveness import Usage
from graphtool.support.units import bytes_text

if TYPE_CHECKING:
    from graphtool.analyses.memory.assigned import AssignedMemory
    from graphtool.analyses.memory.estimate import Estimate
    from graphtool.analyses.memory.held import Peak, Timeline


class Memory(Overlay[int]):
    """Every picture imports it, so it imports the rest only when asked."""

    colourings = ("memory",)
    nothing = 0

    @cached_property
    def estimate(self) -> "Estimate":
        from graphtool.analyses.memory.estimate import Estimate

        return Estimate(self.program.overlay(Costs))

    @cached_property
    def _assigned(self) -> "AssignedMemory | None":
        if not (read := self.program.module.report.assignment):
            return None
        from graphtool.analyses.memory.assigned import AssignedMemory

        assigned = AssignedMemory(self.program, read())
        return assigned if assigned.is_of_this_module else None

    @property
    def is_compilers(self) -> bool:
        return "peak_bytes" in (self.program.module.report.figures or {}) or self._assigned is not None

    @cached_property
    def peak(self) -> "Peak | None":
        """The compiler's own where it is known, and None where a size is not."""
        from graphtool.analyses.memory.held import Peak

        peak = self._assigned.peak() if self._assigned else None
        if (stated := (self.program.module.report.figures or {}).get("peak_bytes")) is not None:
            return peak._replace(bytes=stated) if peak else Peak(stated, True, None, [])
        return peak or self.estimate.peak()

    def timeline(self) -> "Timeline":
        return self._assigned.timeline if self._assigned else self.estimate.timeline()

    @cached_property
    def _by_member(self) -> Counter[tuple[Invocation, str]]:
        """Under an empty name stands all that a call holds."""
        from graphtool.analyses.provenance import author_of, maker_of

        sums: Counter[tuple[Invocation, str]] = Counter()
        if not self.peak:
            return sums
        for held in self.peak.live:
            if held.instance:
                author = author_of(maker_of(held.instance, held.element))
                sums[author.invocation, author.node.name] += held.bytes
                for within in (author, *author.invocation.callers()):
                    sums[within.invocation, ""] += held.bytes
        return sums

    @cached_property
    def _by_place(self) -> Counter[tuple[str, str]]:
        sums: Counter[tuple[str, str]] = Counter()
        for (invocation, name), size in self._by_member.items():
            sums[invocation.computation.name, name] += size
        return sums

    def own(self, usage: Usage, node: Node) -> int:
        """Of all its instances, since only one call's values are known apart."""
        return self._by_place[usage.computation.name, node.name]

    def both(self, one: int, other: int) -> int:
        return one + other

    def over(self, members: Iterable[Member]) -> int:
        sums = self._by_member
        keys = ((each, "") if isinstance(each, Invocation) else (each.invocation, each.node.name) for each in members)
        return sum([sums.get(key, 0) for key in keys])

    def whole(self, usage: Usage, node: Node) -> int:
        return self.own(usage, node) + sum(self._by_place[call.computation, ""] for call in node.calls)

    def total(self, usage: Usage) -> int:
        return self.peak.bytes if self.peak else 0

    def facts(self, value: int) -> list[tuple[str, str]]:
        return [("live at the peak", self.words(value) if value else "")]

    def shade(self, value: int, total: int, colouring: str) -> Shade:
        return heat(value / max(value, total), bytes_text(value)) if value else Shade("none")

    def legend(self, total: int, colouring: str) -> tuple[str, list[Shade]]:
        if not self.peak:
            return "The peak of memory is unknown, because a size is.", []
        given = bytes_text(self.estimate.input_bytes)
        return f"Share of the peak of memory, {self.words(total)}, of which {given} are inputs:", heats()

    def words(self, size: int) -> str:
        if self.is_compilers:
            return bytes_text(size)
        return f"{'at most about' if self.peak and self.peak.is_a_bound else 'about'} {bytes_text(size)}"
