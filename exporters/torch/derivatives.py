"""Find the op that a part of a backward pass differentiates. Autograd numbers each derivative as it prepares it."""

import bisect
from collections.abc import Sequence
from types import FrameType
from typing import Any

from graphtool.exporters.torch import private


class BackwardOps:
    def __init__(self) -> None:
        self.is_below_autograd = False
        """There a node is made just after its one derivative. Above, it comes before all those of its parts."""
        self._made_after: dict[int, Any] = {}
        self._made_before: list[tuple[int, Any]] = []

    def add(self, node: Any, live: Sequence[FrameType]) -> None:
        latest = private.latest_derivative()
        if self.is_below_autograd or any(private.runs_custom_function(each.f_code) for each in live):
            self._made_after.setdefault(latest, node)
        else:
            self._made_before.append((latest, node))

    def op_of(self, derivative: int) -> Any:
        """None where it is not known."""
        if derivative in self._made_after or self.is_below_autograd:
            return self._made_after.get(derivative)
        earlier = bisect.bisect_left(self._made_before, derivative, key=lambda pair: pair[0])
        return self._made_before[earlier - 1][1] if earlier else None
