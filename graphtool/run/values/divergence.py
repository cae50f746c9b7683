"""Find where two versions of a program first part. The first run is recorded, and the second held against it.

A value that differs from its counterpart hands on where that began, and one that agrees hands on nothing. So a
difference that dies out, as between two fillers of a mask, takes no blame for the results.
"""

import difflib
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax

from graphtool.errors import GraphtoolError
from graphtool.run.values.held import RunValue, first_parting, is_float
from graphtool.run.values.ledger import Moment
from graphtool.run.values.plan import Body, PlannedOp
from graphtool.run.values.reach import MOVING
from graphtool.run.values.report import INPUT, OP_BY_OP, Comparison, Difference, Occurrence, Parting
from graphtool.run.values.samples import Sample, difference, sample_of, tolerance_of, whole_of

_CAST = "convert_element_type"
_OF_A_VALUE, _OF_A_LATE_TRIP = 4096, 64
_EARLY_TRIPS = 16
# A cast that loses this much has overflowed or underflowed, whatever the types.
_LOST = 0.5


class _PartingMark(NamedTuple):
    """The least of several is the one to hand on."""

    is_guess: bool
    """It is an op with no counterpart, after which nothing has been compared."""
    order: int
    parting: Parting


@dataclass
class Recording:
    ops: list[Occurrence]
    keys: list[Hashable]
    tolerance: float
    inputs: list[Any] = field(default_factory=list)
    values: dict[Hashable, tuple[Sample, _PartingMark | None]] = field(default_factory=dict)
    """Each with the cast just before it, if that lost its operand."""
    results: dict[str, list[Sample]] = field(default_factory=dict)
    """Whole, for each way of running."""


class _DivergenceWatcher:
    def __init__(self, plan: Body, spot_of: Callable[[PlannedOp], Occurrence]) -> None:
        self._spot_of = spot_of
        steps = [step for step in plan.walk() if not step.bodies and step.op != _CAST and _makes_arrays(step)]
        self._numbers = {step: number for number, step in enumerate(steps)}
        self._order = itertools.count()
        keys: list[Hashable] = [(step.op, tuple(each.aval.shape for each in step.equation.outvars)) for step in steps]
        self.recording = Recording(list(map(spot_of, steps)), keys, tolerance_of(plan))

    def _spot(self, step: PlannedOp, moment: Moment) -> Occurrence:
        return self._spot_of(step)._replace(trips=moment.trips, device=moment.device)

    def _loss(self, operand: RunValue, result: RunValue, moment: Moment) -> Difference | None:
        if not (is_float(operand.array) and is_float(result.array)):
            return None
        if result.array.dtype.itemsize > operand.array.dtype.itemsize:
            return None
        found = difference(_sample(operand, moment), _sample(result, moment), _LOST)
        return found if found.is_apart else None


def _makes_arrays(step: PlannedOp) -> bool:
    return all(isinstance(each.aval, jax.core.ShapedArray) for each in step.equation.outvars)


def _sample(value: RunValue, moment: Moment) -> Sample:
    return sample_of(value, _OF_A_VALUE if sum(moment.trips) < _EARLY_TRIPS else _OF_A_LATE_TRIP)


class ValueRecorder(_DivergenceWatcher):
    def see(
        self, step: PlannedOp, moment: Moment, operands: Sequence[RunValue], results: Sequence[RunValue], is_late: bool
    ) -> None:
        if step.op == _CAST and (loss := self._loss(operands[0], results[0], moment)):
            swapped = loss._replace(values=loss.values[::-1])
            results[0].parting = _PartingMark(
                False, next(self._order), Parting((self._spot(step, moment), None), swapped)
            )
        if step not in self._numbers:
            return
        for which, result in enumerate(results):
            key = self._numbers[step], which, moment.trips, moment.device
            self.recording.values[key] = _sample(result, moment), result.parting
            result.parting = None

    def finish(self, inputs: Sequence[Any], ways: Mapping[str, Mapping[str, RunValue]]) -> Recording:
        self.recording.inputs = list(inputs)
        self.recording.results = {way: list(map(whole_of, results.values())) for way, results in ways.items()}
        return self.recording


class Comparer(_DivergenceWatcher):
    def __init__(self, plan: Body, spot_of: Callable[[PlannedOp], Occurrence], first: Recording) -> None:
        super().__init__(plan, spot_of)
        self._first = first
        pairs = _aligned(self.recording, first)
        self._counterparts = {step: pairs[number] for step, number in self._numbers.items() if number in pairs}
        self._tolerance = max(first.tolerance, self.recording.tolerance)

    def see_input(self, name: str, first: RunValue, value: RunValue) -> None:
        found = difference(sample_of(first, _OF_A_VALUE), sample_of(value, _OF_A_VALUE), self._tolerance)
        if found.is_apart:
            value.parting = _PartingMark(
                False, next(self._order), Parting((None, Occurrence(f"{INPUT} {name}")), found)
            )

    def see(
        self, step: PlannedOp, moment: Moment, operands: Sequence[RunValue], results: Sequence[RunValue], is_late: bool
    ) -> None:
        number = self._counterparts.get(step)
        for which, result in enumerate(results):
            earlier: _PartingMark | None = result.parting
            is_known = earlier is not None and not earlier.is_guess
            if recorded := self._first.values.get((number, which, moment.trips, moment.device)):
                assert number is not None
                found = difference(recorded[0], _sample(result, moment), self._tolerance)
                if not found.is_apart:
                    result.parting = None
                elif not is_known:
                    theirs = self._first.ops[number]._replace(trips=moment.trips, device=moment.device)
                    guess = earlier.parting.spots[1] if earlier else None
                    parting = Parting((theirs, self._spot(step, moment)), found, guess, not is_late)
                    result.parting = _PartingMark(
                        False, next(self._order), recorded[1].parting if recorded[1] else parting
                    )
            elif step.op == _CAST:
                if not is_known and (loss := self._loss(operands[0], result, moment)):
                    result.parting = _PartingMark(
                        False, next(self._order), Parting((None, self._spot(step, moment)), loss)
                    )
            elif not earlier and step.op not in MOVING:
                result.parting = _PartingMark(True, next(self._order), Parting((None, self._spot(step, moment)), None))

    def finish(self, other: str, ways: Mapping[str, Mapping[str, RunValue]]) -> Comparison:
        """A result differs if it does so in any way of running the two."""
        parted: dict[str, Difference] = {}
        first_way, largest, mark = OP_BY_OP, 0.0, None
        for way, results in ways.items():
            samples = list(map(whole_of, results.values()))
            if [each.shape for each in samples] != [each.shape for each in self._first.results[way]]:
                problem = f"the results of {other} differ in number or in shape, so they cannot be compared"
                raise GraphtoolError(problem)
            for name, ours, theirs in zip(results, self._first.results[way], samples, strict=True):
                found = difference(ours, theirs, self._tolerance)
                largest = max(largest, found.error)
                if found.is_apart and name not in parted:
                    first_way = first_way if parted else way
                    parted[name] = found
            if way == OP_BY_OP:
                mark = first_parting(results[name] for name in parted)
        parting = mark.parting if mark else None
        return Comparison(other, self._tolerance, len(self._counterparts), parted, largest, parting, first_way)


def _aligned(one: Recording, other: Recording) -> dict[int, int]:
    """Ops of one kind and shape, in order: first those that have the same line too, and then those between them."""
    ours, theirs = [
        [(key, op.line, op.phase) for key, op in zip(each.keys, each.ops, strict=True)] for each in (one, other)
    ]
    if one.keys == other.keys:
        return {number: number for number in range(len(one.keys))}
    pairs: dict[int, int] = {}
    for tag, start, stop, their_start, their_stop in difflib.SequenceMatcher(None, ours, theirs, False).get_opcodes():
        keys = one.keys[start:stop], other.keys[their_start:their_stop]
        blocks = (
            [(0, 0, stop - start)]
            if tag == "equal"
            else difflib.SequenceMatcher(None, *keys, False).get_matching_blocks()
        )
        for mine, yours, size in blocks:
            pairs |= {start + mine + each: their_start + yours + each for each in range(size)}
    return pairs
