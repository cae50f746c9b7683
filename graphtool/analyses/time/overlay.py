"""Measured time, for the average run. A profile has already summed a loop's trips, and tells which branches ran."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from graphtool.analyses.measure import heat, heats
from graphtool.analyses.overlay import Overlay, Shade
from graphtool.errors import GraphtoolError
from graphtool.ir import Node
from graphtool.program.liveness import Usage
from graphtool.support.units import seconds_text

if TYPE_CHECKING:
    from graphtool.analyses.time.timed_ops import Spent, TimedOps


class Times(Overlay["Spent | None"]):
    """Every picture imports it, so it imports the rest only when asked."""

    colourings = ("time",)
    nothing = None

    @property
    def is_on_request(self) -> bool:  # type: ignore[override]
        return self.program.module.report.timing is None

    @cached_property
    def timed(self) -> "TimedOps":
        if not (timing := self.program.module.report.timing):
            hint = "Add --profile to run a function, or give a profile that jax.profiler.trace wrote as the target."
            raise GraphtoolError(f"{self.program.module.name} has no measured times to colour by", hint)
        from graphtool.analyses.time.timed_ops import TimedOps

        return TimedOps(self.program, timing)

    def own(self, usage: Usage, node: Node) -> "Spent | None":
        if self.program.module.report.timing is None:
            return None
        return self.timed.by_place.get((usage.computation.name, node.name))

    def counted(self, usage: Usage) -> Sequence[Node]:
        """An op that ran took its time, whether or not anything needs it."""
        return usage.computation.nodes if self.program.module.report.timing else ()

    def both(self, one: "Spent | None", other: "Spent | None") -> "Spent | None":
        return one.plus(other) if one and other else one or other

    def facts(self, value: "Spent | None") -> list[tuple[str, str]]:
        if not value or not value.seconds:
            return []
        share = f"{seconds_text(value.seconds)} a run, {value.seconds / self.timed.total.seconds:.1%}"
        return [("time", ", ".join(filter(None, [share, *value.rates_text])))]

    def shade(self, value: "Spent | None", total: "Spent | None", colouring: str) -> Shade:
        if not (value and value.seconds and total):
            return Shade("none")
        return heat(value.seconds / max(value.seconds, total.seconds), seconds_text(value.seconds))

    def legend(self, total: "Spent | None", colouring: str) -> tuple[str, list[Shade]]:
        platform = self.timed.timing.device.platform.upper()
        return f"Share of the time on the {platform}, {seconds_text(total.seconds if total else 0)} a run:", heats()
