"""How much is inlined. Calls that share callees can multiply without bound, so the rest stay one box each."""

from collections.abc import Mapping, Sequence

from graphtool.ir import Call, Module
from graphtool.program.invocations import Invocation

_LEAST_OPS = 10_000
_OPS_FOR_EACH_WRITTEN = 500
_MOST_OPS = 400_000
# An op is listed in every group around it, so one that lies deep costs more.
_LEVELS_FOR_EACH_OP = 8


class InliningBudget:
    def __init__(self, module: Module, sizes: Mapping[str, int]) -> None:
        self._sizes = sizes
        written = sum(len(each.nodes) for each in module.computations.values())
        self._left = min(max(_LEAST_OPS, _OPS_FOR_EACH_WRITTEN * written), _MOST_OPS)
        self._opened: set[str] = set()

    def allows(self, calls: Sequence[Call]) -> bool:
        """A computation's first call is always opened, so every op as it is written is somewhere in the flow."""
        for call in calls:
            if call.computation not in self._opened:
                return True
        return sum(self._sizes[call.computation] for call in calls) <= self._left

    def spend(self, invocation: Invocation) -> None:
        self._opened.add(invocation.computation.name)
        self._left -= len(invocation.computation.nodes) * max(1, invocation.depth // _LEVELS_FOR_EACH_OP)
