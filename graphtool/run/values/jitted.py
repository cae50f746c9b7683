"""Hold the run op by op against a compiled one, in which XLA's fusing and rewriting can make a NaN or spare one."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from graphtool.errors import shorten
from graphtool.ir.report import Range
from graphtool.run.values.decisions import always_decides
from graphtool.run.values.held import RunValue
from graphtool.run.values.plan import Body, PlannedOp
from graphtool.run.values.remedies import remedy_when_compiled
from graphtool.run.values.report import COMPILED, INF, NAN, Culprit, Occurrence
from graphtool.run.values.samples import difference, tolerance_of, whole_of
from graphtool.run.values.switches import Switches
from graphtool.run.values.whole import StandIns

Results = Mapping[str, RunValue]
_SPARED = "Finite under jax.jit on this CPU, where XLA rewrites and fuses ops: {}. Another compiler may not."


class Jitted(NamedTuple):
    plan: Body
    results: Results
    ranges: Mapping[PlannedOp, Range]
    """Like the results, those of the run op by op."""
    compiled: Results
    compile_with: Callable[[StandIns], Callable[[], Results]]
    spot_of: Callable[[PlannedOp], Occurrence]

    def notes(self) -> list[str]:
        spared = [name for name in _spoilt(self.results) if self.compiled[name].range.is_finite]
        return [_SPARED.format(shorten(", ".join(spared)))] if spared else []

    def origins(self) -> list[Culprit]:
        """Of what is wrong only when compiled. One whose op cannot be told has no line."""
        spoilt = [name for name in _spoilt(self.compiled) if self.results[name].range.is_finite]
        changed = [] if spoilt else self._changed()
        found: list[Culprit] = []
        if spoilt or changed:
            # With a switch on, the graph runs on numbers that it never had, and a check in it may fail.
            with contextlib.suppress(Exception):
                for origin in self._traced(spoilt, changed):
                    found.append(origin)
        if rest := tuple(name for name in spoilt if not any(name in each.results for each in found)):
            kind = NAN if any(self.compiled[name].range.nan for name in rest) else INF
            found.append(Culprit(kind, Occurrence(COMPILED), rest))
        return found

    def _changed(self) -> list[str]:
        """The finite results that a NaN may have decided in the compiled run."""
        if not any(map(always_decides, self.plan.walk())):
            return []
        finite = [name for name, each in self.results.items() if each.range.is_finite]
        return self._differing(finite, self.results, self.compiled)

    def _differing(self, names: list[str], one: Results, other: Results) -> list[str]:
        tolerance = tolerance_of(self.plan)
        return [name for name in names if difference(whole_of(one[name]), whole_of(other[name]), tolerance).is_apart]

    def _traced(self, spoilt: list[str], changed: list[str]) -> Iterator[Culprit]:
        switches = Switches(self.ranges, doubts_masks=bool(spoilt))
        if not switches.all:
            return
        run = self.compile_with(switches.stand_in)
        switches.turn_off_only([])
        mended = run()
        spoilt = [name for name in spoilt if mended[name].range.is_finite]

        def wrong() -> list[str]:
            results = run()
            still_spoilt = [name for name in spoilt if not results[name].range.is_finite]
            return still_spoilt + self._differing(changed, results, mended)

        for (step, kind), names in switches.culprits(wrong):
            decided = tuple(name for name in names if name in changed)
            spot, remedy = self.spot_of(step)._replace(op=COMPILED), remedy_when_compiled(step.op, kind)
            yield Culprit(kind, spot, tuple(names), decided=decided, primitive=step.op, remedy=remedy)


def _spoilt(results: Results) -> list[str]:
    return [name for name, each in results.items() if not each.range.is_finite]
