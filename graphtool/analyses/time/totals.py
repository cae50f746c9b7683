"""Sum measured time by line, module and phase, and say what sets the pace of each part."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from graphtool.analyses.time.overlay import Times
from graphtool.analyses.time.timed_ops import Spent, TimedOp
from graphtool.ir import Frame
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import facts_of, kind_of
from graphtool.program.invocations import Instance
from graphtool.program.program import Program

_Key = TypeVar("_Key", bound=Hashable)

# For a device whose rates the profile does not state: the FLOPs that its kind can do while a byte arrives,
# and its bytes a second.
_USUAL = {"cpu": (10, 20e9), "gpu": (100, 1e12), "tpu": (200, 1e12)}
# An op that moves its bytes at less than this share of the bandwidth is waiting for something else.
_LEAST_OF_THE_BANDWIDTH = 0.2


class Measured:
    def __init__(self, program: Program) -> None:
        self.timed = program.overlay(Times).timed
        self._program = program
        device = self.timed.timing.device
        balance, bandwidth = _USUAL[device.platform]
        self._bandwidth = device.bandwidth or bandwidth
        self._balance = device.flops / device.bandwidth if device.flops and device.bandwidth else balance

    def by_line(self) -> dict[Frame | None, Spent]:
        return self._by(lambda instance: instance.site.file_line)

    def by_module(self) -> dict[str, Spent]:
        """Each without the modules that it calls."""
        return self._by(self._program.graph.module_name)

    def by_phase(self) -> dict[str, Spent]:
        return self._by(lambda instance: op.phase if (op := self._program.graph.op(instance)) else instance.site.phase)

    def _by(self, key: Callable[[Instance], _Key]) -> dict[_Key, Spent]:
        """The longest first."""
        sums: dict[_Key, Spent] = {}
        for op in self.timed.ops:
            for instance, spent in op.parts:
                row = key(instance)
                sums[row] = sums[row].plus(spent) if row in sums else spent
        return dict(sorted(sums.items(), key=lambda item: -item[1].seconds))

    def bound(self, op: TimedOp) -> str | None:
        """`compute`, `memory`, `network` or `waiting`. None where its counts explain too little, as for a sort."""
        if kind_of(op.instance.node) == Kind.COLLECTIVE:
            return "network"
        if facts_of(op.instance.node).has(Trait.ASYNC_END):
            return "waiting"
        if op.instance.node.op == "call":
            # A loop in one kernel keeps its values in registers, so its bytes say nothing.
            return None
        flops, moved = op.spent.rates or (0, 0)
        if flops > self._balance * moved:
            return "compute"
        return "memory" if moved >= _LEAST_OF_THE_BANDWIDTH * self._bandwidth else None
