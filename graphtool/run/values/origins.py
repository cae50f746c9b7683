"""The record of each moment at which an op made a NaN or an infinity."""

import bisect
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from graphtool.ir.report import Range
from graphtool.run.values.held import Array, RunValue, Taint, numbers, tidied
from graphtool.run.values.plan import PlannedOp
from graphtool.run.values.report import CONSTANT, INF, INPUT, NAN

# When more elements than this go wrong at once they share a tag, until a later run is asked to tell them apart.
_MAX_TOLD_APART = 256
_FIRST_TAG = 2**31 - 1


@dataclass
class Birth:
    kind: str
    op: str
    step: PlannedOp | None
    """For a constant, the op that reads it. An input has none."""
    name: str = ""
    """An input's."""
    trips: tuple[int, ...] = ()
    device: tuple[tuple[str, int], ...] = ()
    shape: tuple[int, ...] = ()
    count: int = 0
    positions: Array = field(default_factory=lambda: np.zeros(0, int))
    """Of the elements that have a tag of their own."""
    is_told_apart: bool = True
    """Otherwise one tag stands for all its elements, and the first of them may reach no result."""
    made: Array = field(default_factory=lambda: np.zeros(0))
    operands: Sequence[Array | Range | None] = ()
    """At those positions, where the op works element by element. Otherwise the range of each."""
    infinities: Sequence[Array] = ()
    """The tags of those that a NaN was made from, at those positions."""
    is_singular: bool = False
    """For a triangular solve, whether its matrix has a 0 on the diagonal."""
    repeated_in: int | None = None
    """The depth of a loop that was run compiled. Each tag is then one more trip of it, and not one more element."""

    @property
    def culprit(self) -> Hashable:
        return self.step, self.name, self.op, self.kind

    @property
    def occasion(self) -> Hashable:
        """The same in every run."""
        return self.culprit, self.trips, self.device


def is_of_nans(culprit: Hashable) -> bool:
    return isinstance(culprit, tuple) and culprit[-1] == NAN


class Births:
    def __init__(self, to_tell_apart: Collection[Hashable] = ()) -> None:
        self._to_tell_apart = to_tell_apart
        self.next_tag = _FIRST_TAG
        self._births: list[Birth] = []
        self._starts: list[int] = []

    def find(self, tag: int) -> tuple[Birth, int]:
        """And which of its tags this is."""
        number = bisect.bisect(self._starts, -tag) - 1
        return self._births[number], -tag - self._starts[number]

    def latest_nan(self) -> Birth | None:
        return next((each for each in reversed(self._births) if each.kind == NAN and each.op != CONSTANT), None)

    def _tags_for(self, birth: Birth, count: int) -> Array:
        self._births.append(birth)
        self._starts.append(-self.next_tag)
        self.next_tag -= count
        return np.arange(self.next_tag + count, self.next_tag, -1, dtype=np.int32)

    def add(self, birth: Birth, values: Array, is_new: Array) -> Array:
        """Fills in which elements they are, and gives their layer."""
        birth.shape, birth.count = values.shape, int(np.count_nonzero(is_new))
        birth.is_told_apart = birth.count <= _MAX_TOLD_APART or birth.occasion in self._to_tell_apart
        birth.positions = np.flatnonzero(is_new) if birth.is_told_apart else np.array([is_new.argmax()])
        birth.made = values.flat[birth.positions]
        layer = np.zeros(values.shape, np.int32)
        layer[is_new] = self._tags_for(birth, len(birth.positions))
        return layer

    def repeat(self, tag: int, depth: int, count: int, oldest_of_trip: int) -> Array:
        """Tags for the same birth on each of the next `count` trips, whose operands nobody saw."""
        birth, which = self.find(tag)
        one = slice(which, which + 1) if birth.repeated_in is None else slice(1)
        trips = list(birth.trips)
        trips[depth] += 1
        if birth.repeated_in is not None:
            trips[birth.repeated_in] += which
        earlier = [tags[one] for tags in birth.infinities if tags[one] > oldest_of_trip]
        again = replace(birth, trips=tuple(trips), operands=(), infinities=earlier, repeated_in=depth)
        return self._tags_for(replace(again, positions=birth.positions[one], made=birth.made[one]), count)

    def given(self, value: RunValue, step: PlannedOp | None = None, name: str = "") -> RunValue:
        """An input, which has a name, or a constant."""
        if not value.range.is_finite:
            values = numbers(value.array)
            layers: Taint = {}
            for kind, is_new in ((NAN, np.isnan(values)), (INF, np.isinf(values))):
                if is_new.any():
                    birth = Birth(kind, INPUT if name else CONSTANT, step, name)
                    layers[birth.culprit] = self.add(birth, values, is_new)
            value.taint = tidied(layers, value.range)
        return value
