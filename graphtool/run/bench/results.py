"""What was measured, and what may fairly be said of it."""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from graphtool.run.bench.engines.records import BenchMachine, Setup

# Under this many floors, at least half of a call is dispatch.
_DISPATCH_FACTOR = 2.0
# Two processes that run the same code differ by about this much, however steady each is.
_LEAST_DIFFERENCE = 1.05


@dataclass
class Samples:
    samples: list[float] = field(default_factory=list)
    """One a round: the median of that round's calls."""
    calls: int = 0

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def quartiles(self) -> tuple[float, float]:
        """With few rounds, the extremes."""
        if len(self.samples) < 5:
            return min(self.samples), max(self.samples)
        low, _, high = statistics.quantiles(self.samples, n=4)
        return low, high

    def is_clearly_below(self, other: "Samples") -> bool:
        return self.quartiles[1] < other.quartiles[0] and self.median * _LEAST_DIFFERENCE < other.median


class Series(NamedTuple):
    target: str
    engine: str


@dataclass(eq=False)
class Row:
    series: Series
    size: int | None = None
    setup: Setup = field(default_factory=Setup)
    timing: Samples = field(default_factory=Samples)
    floor: Samples = field(default_factory=Samples)
    types: tuple[str, ...] = ()
    matches: bool | None = None
    """Whether its values are those of its target's first engine that ran."""
    notes: list[str] = field(default_factory=list)
    error: str = ""
    is_too_slow: bool = False

    @property
    def is_only_dispatch(self) -> bool:
        return bool(self.floor.samples) and self.timing.median < _DISPATCH_FACTOR * self.floor.median

    def is_within_noise_of(self, other: "Row") -> bool:
        return not (self.timing.is_clearly_below(other.timing) or other.timing.is_clearly_below(self.timing))


class Floor(NamedTuple):
    engine: str
    is_async: bool
    platform: str


class Agreement(NamedTuple):
    """Of two targets that had the same inputs, and results of the same shapes."""

    target: str
    other: str
    size: int | None
    matches: bool


class Crossing(NamedTuple):
    faster_below: Series
    faster_above: Series
    between: tuple[int, int]
    near: int
    """Where straight lines on the log-log plot meet."""


class Sweep(NamedTuple):
    name: str
    sizes: tuple[int, ...]


@dataclass
class BenchReport:
    machine: BenchMachine
    sweep: Sweep | None
    rows: list[Row] = field(default_factory=list)
    floors: dict[Floor, Samples] = field(default_factory=dict)
    agreements: list[Agreement] = field(default_factory=list)

    @property
    def timed(self) -> list[Row]:
        return [row for row in self.rows if not row.error]

    @property
    def dispatch_floor(self) -> float | None:
        jitted = (timing for floor, timing in self.floors.items() if floor[:2] == ("jax-jit", False))
        return next((timing.median for timing in jitted if timing.samples), None)

    def curves(self) -> dict[Series, dict[int, Row]]:
        curves: dict[Series, dict[int, Row]] = {row.series: {} for row in self.rows}
        for row in self.timed:
            curves[row.series][row.size or 0] = row
        return curves

    def near(self, row: Row) -> list[Row]:
        rivals = (other for other in self.timed if other is not row and other.size == row.size)
        return [other for other in rivals if row.is_within_noise_of(other)]

    def ties(self) -> list[list[Row]]:
        """Groups in which no row is clearly faster than another. They may overlap."""
        ranked = sorted(self.timed, key=lambda row: (row.size or 0, row.timing.median))
        ties: list[list[Row]] = []
        for row in ranked:
            tie = [row]
            for other in ranked:
                if other is not row and other.size == row.size and all(map(other.is_within_noise_of, tie)):
                    tie.append(other)
            if len(tie) > 1 and not any(set(tie) <= set(each) for each in ties):
                ties.append(sorted(tie, key=ranked.index))
        return ties

    def crossings(self) -> list[Crossing]:
        pairs = itertools.combinations(self.curves().values(), 2)
        found = [each for one, other in pairs for each in _crossings([(one[n], other[n]) for n in one if n in other])]
        return sorted(found, key=lambda each: each.near)


def _crossings(pairs: Sequence[tuple[Row, Row]]) -> Iterator[Crossing]:
    """A lead that is within noise is no lead, so it cannot be lost."""
    sizes = [one.size or 1 for one, _ in pairs]
    gaps = [math.log(one.timing.median / other.timing.median) for one, other in pairs]
    clear = [place for place, (one, other) in enumerate(pairs) if not one.is_within_noise_of(other)]
    for before, after in itertools.pairwise(clear):
        if gaps[before] * gaps[after] < 0:
            last = next(place for place in range(before, after) if gaps[before] * gaps[place + 1] <= 0)
            near = sizes[last] * (sizes[last + 1] / sizes[last]) ** (gaps[last] / (gaps[last] - gaps[last + 1]))
            winner, loser = sorted(pairs[before], key=lambda row: row.timing.median)
            low, high = sizes[before], sizes[after]
            yield Crossing(winner.series, loser.series, (low, high), min(max(int(float(f"{near:.2g}")), low), high))
