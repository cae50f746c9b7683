"""What a run keeps, and how the results of one op get into it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, NamedTuple, Protocol
from weakref import WeakSet

import numpy as np

from graphtool.ir.report import Range
from graphtool.run.values.blame import taint_of, told_by
from graphtool.run.values.decisions import decided_in
from graphtool.run.values.held import RunValue, first_parting
from graphtool.run.values.origins import Birth, Births
from graphtool.run.values.plan import Body, PlannedOp
from graphtool.run.values.reach import SAME_ELEMENTS, Case

_OPAQUE = frozenset({"pure_callback", "io_callback", "buffer_callback", "ffi_call", "pallas_call"})


class Moment(NamedTuple):
    """Which run of a step."""

    trips: tuple[int, ...] = ()
    device: tuple[tuple[str, int], ...] = ()
    """Its place on each manual axis of the mesh."""
    seats: tuple[Any, ...] = ()
    """Its way to the other devices, for each `shard_map` around it."""

    def on_trip(self, trip: int) -> "Moment":
        return Moment((*self.trips, trip), self.device, self.seats)


Runner = Callable[[Body, Sequence[RunValue], Moment], list[RunValue]]


class Watcher(Protocol):
    def see(
        self, step: PlannedOp, moment: Moment, operands: Sequence[RunValue], results: Sequence[RunValue], is_late: bool
    ) -> None:
        """`is_late` says that some trips before this went unseen."""


class Ledger:
    def __init__(self, watcher: Watcher | None = None, to_tell_apart: Collection[Hashable] = ()) -> None:
        self.births = Births(to_tell_apart)
        self.ranges: dict[PlannedOp, Range] = {}
        self.carried: dict[PlannedOp, set[Hashable]] = defaultdict(set)
        """The culprits whose NaNs and infinities each step's results held."""
        self.absorbers: dict[PlannedOp, None] = {}
        """The callbacks and kernels that were given a NaN, and gave none back."""
        self.written: WeakSet[RunValue] = WeakSet()
        """The refs that were written to."""
        self.trips: Counter[PlannedOp] = Counter()
        self.has_gaps = False
        """Whether some trips were run compiled, and so not shown to the watcher."""
        self.watcher = watcher

    def widen(self, step: PlannedOp, found: Range) -> None:
        before = self.ranges.get(step)
        self.ranges[step] = before.merged(found) if before else found

    def settle(
        self, step: PlannedOp, operands: Sequence[RunValue], arrays: Sequence[Any], moment: Moment
    ) -> list[RunValue]:
        """The op has run, and gave these arrays."""
        parting = first_parting(operands) if self.watcher else None
        has_same_elements = step.op in SAME_ELEMENTS and len(operands) == len(arrays)
        is_suspect = any(each.taint for each in operands)
        is_decided = any(each.decided for each in operands)
        results = []
        for which, array in enumerate(arrays):
            result = RunValue(array, operands[which].range if has_same_elements else None, parting)
            results.append(result)
            case = Case(step, [each.array for each in operands], arrays, which)
            if not result.range.is_finite:
                result.taint = taint_of(
                    case,
                    operands,
                    result,
                    self.births,
                    lambda kind: Birth(kind, step.op, step, trips=moment.trips, device=moment.device),
                )
                self.carried[step].update(result.taint)
            elif is_suspect and getattr(array, "dtype", None) == np.bool_:
                result.taint = told_by(case, operands)
            if is_suspect or is_decided:
                result.decided = decided_in(case, operands, result)
                self.carried[step].update(culprit for culprit, _ in result.decided)
            if step.is_watched:
                self.widen(step, result.range)
        is_opaque = is_suspect and step.op in _OPAQUE and bool(results)
        if is_opaque and any(each.range.nan for each in operands) and not any(each.range.nan for each in results):
            self.absorbers[step] = None
        if self.watcher:
            self.watcher.see(step, moment, operands, results, self.has_gaps)
        return results
