"""Join a profile's times to a program's ops.

A fusion is timed as a whole. Its ops share that time by what each would compute and move on its own, so the time
reaches their lines and modules.
"""

import operator
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import NamedTuple

from graphtool.analyses.cost.overlay import Costs
from graphtool.ir.calls import call_counts
from graphtool.ir.dialects.facts import Cost, Trait
from graphtool.ir.dialects.ops import facts_of, only_rearranges
from graphtool.ir.timing import OpTime, Timing
from graphtool.program.calling import runs_of
from graphtool.program.invocations import Instance
from graphtool.program.program import Program
from graphtool.support.units import bytes_text, flops_text

# With more of the time than this in ops of unknown cost, a rate would mislead.
_MOST_UNCOUNTED = 0.1


class Spent(NamedTuple):
    """In the average run, on one device."""

    seconds: float = 0
    flops: float = 0
    bytes: float = 0
    uncounted: float = 0
    """The seconds of ops whose work is not known."""

    def plus(self, other: "Spent") -> "Spent":
        return Spent(*map(operator.add, self, other))

    def over(self, parts: float) -> "Spent":
        return Spent(*(each / parts for each in self))

    @property
    def rates(self) -> tuple[float, float] | None:
        """FLOPs and bytes a second."""
        if not self.seconds or self.uncounted > _MOST_UNCOUNTED * self.seconds:
            return None
        return self.flops / self.seconds, self.bytes / self.seconds

    @property
    def rates_text(self) -> tuple[str, str]:
        flops, moved = map(round, self.rates or (0, 0))
        return f"{flops_text(flops)}/s" if flops else "", f"{bytes_text(moved)}/s" if moved else ""


class TimedOp(NamedTuple):
    instance: Instance
    time: OpTime
    spent: Spent
    parts: list[tuple[Instance, Spent]]
    """The ops in it, or else itself. The one with the largest share comes first."""

    @property
    def main(self) -> Instance:
        """The op that a user would name it by. A fusion has the line of its last op, which may be a matmul's bias."""
        largest, spent = self.parts[0]
        if spent.seconds > self.spent.seconds / 2 and (largest.site.line or not only_rearranges(largest.node)):
            return largest
        if self.instance.site.line:
            return next((each for each, _ in self.parts if each.site.line == self.instance.site.line), self.instance)
        return next((each for each, _ in self.parts if each.site.line), largest)


class TimedOps:
    def __init__(self, program: Program, timing: Timing) -> None:
        self.timing = timing
        self._program, self._costs = program, program.overlay(Costs)
        instances = self._instances()
        found = [self._timed(instances[name], time) for name, time in timing.ops.items() if name in instances]
        self.ops = sorted(found, key=lambda each: -each.time.seconds)
        self.total = reduce(Spent.plus, (each.spent for each in self.ops), Spent())

    @cached_property
    def by_place(self) -> dict[tuple[str, str], Spent]:
        """By computation and node. The calls that share a computation cannot be told apart, and get equal parts."""
        calls, sums = call_counts(self._program.module), dict[tuple[str, str], Spent]()
        for op in self.ops:
            for (invocation, node), spent in op.parts:
                key = invocation.computation.name, node.name
                sums[key] = sums.get(key, Spent()).plus(spent.over(calls[key[0]]))
        return sums

    def _instances(self) -> dict[str, Instance]:
        """In the first call of each computation. A diff's picture also has the removed ops, under their old names."""
        found: dict[str, Instance] = {}
        invocations, seen = [self._program.main], {self._program.module.entry}
        for invocation in invocations:
            for node in invocation.computation.nodes:
                name = node.original or node.name
                if name in self.timing.ops and (name not in found or not found[name].is_live):
                    found[name] = Instance(invocation, node)
                for call in node.calls:
                    if call.computation not in seen:
                        seen.add(call.computation)
                        invocations.append(invocation.enter(node, call))
        return found

    def _timed(self, instance: Instance, time: OpTime) -> TimedOp:
        usage, node = instance.invocation.usage, instance.node
        seconds, runs = (each / self.timing.device_runs for each in time)
        # The two ends of a transfer only begin it and wait for it.
        is_async = facts_of(node).has(Trait.ASYNC_START) or facts_of(node).has(Trait.ASYNC_END)
        inside = [] if is_async else list(self._inside(instance, 1))
        cost = self._costs.whole(usage, node)
        if is_async or cost.unknown or any(each.node.original in self.timing.ops for each, _ in inside):
            spent = Spent(seconds, uncounted=seconds)
        else:
            spent = Spent(seconds, cost.flops * runs, cost.bytes * runs)
        weights = [own.flops + own.transcendentals + own.bytes for _, own in inside]
        if not (whole := sum(weights)):
            return TimedOp(instance, time, spent, [(instance, spent)])
        parts = [
            (each, spent.over(whole / weight)._replace(flops=0 if spent.uncounted else own.flops * runs))
            for (each, own), weight in zip(inside, weights, strict=True)
            if weight
        ]
        return TimedOp(instance, time, spent, sorted(parts, key=lambda part: -part[1].seconds))

    def _inside(self, instance: Instance, times: int) -> Iterator[tuple[Instance, Cost]]:
        """The innermost ops that it runs, each with its cost over all its trips."""
        outer, node = instance
        for call in node.calls:
            if (runs := runs_of(node, call)) != 0:
                callee, in_all = outer.enter(node, call), times * (runs or 1)
                for each in callee.usage.nodes:
                    if any(runs_of(each, call) != 0 for call in each.calls):
                        yield from self._inside(Instance(callee, each), in_all)
                    else:
                        yield Instance(callee, each), self._costs.times(self._costs.own(callee.usage, each), in_all)
