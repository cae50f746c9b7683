"""Prepare every engine of every target, and then time them all in turns."""

import contextlib
import functools
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from graphtool.errors import GraphtoolError, require_one_of, shorten
from graphtool.run.bench import agreement
from graphtool.run.bench.contestant import Contestant, Entrant, TooSlowError
from graphtool.run.bench.engines.records import ENGINES, CallResults
from graphtool.run.bench.results import Agreement, BenchReport, Floor, Row, Samples, Series, Sweep
from graphtool.support.isolation import in_parallel

DEFAULT_ENGINES = ("jax-jit", "jax-eager")
_ROUNDS, _FEW_ROUNDS = 21, 3
# A slow row sits out rounds, so that its calls take about this long in all.
_ROW_SECONDS = 1.5
_MOST_ROW_SECONDS = 10.0
_MAX_SIZES = 50


def parse_sweep(text: str) -> Sweep:
    found = re.fullmatch(r"\s*([A-Za-z_]\w*)\s*=((?:\s*\d{1,18}\s*,)*\s*\d{1,18}\s*)", text, re.ASCII)
    sizes = sorted({int(each) for each in found[2].split(",")}) if found else []
    if not found or not sizes[0] or len(sizes) > _MAX_SIZES:
        problem = f"--sweep takes a name and up to {_MAX_SIZES} sizes above 0, not '{shorten(text)}'"
        raise GraphtoolError(problem, "Try --shape 'f32[n]' --sweep n=1024,65536,1048576.")
    return Sweep(found[1], tuple(sizes))


def chosen_engines(names: Sequence[str]) -> list[str]:
    for name in names:
        require_one_of("known engine", name, sorted(ENGINES))
    return list(dict.fromkeys(names or DEFAULT_ENGINES))


def run_bench(
    entries: Sequence[Entrant], engines: Sequence[str], sweep: Sweep | None, is_synchronous: bool
) -> BenchReport:
    all_sizes: list[Mapping[str, int]] = [{sweep.name: size} for size in sweep.sizes] if sweep else [{}]
    contestants = [Contestant(entry, len(engines), is_synchronous) for entry in entries]
    with contextlib.ExitStack() as stack:
        for each in contestants:
            stack.callback(each.close)
        # Nothing is timed yet, so the imports may share the machine.
        machines = in_parallel([functools.partial(each.check, all_sizes) for each in contestants])
        report = BenchReport(machines[0], sweep)
        for sizes in all_sizes:
            _Heat(report, sizes).run(contestants, engines)
    return report


@dataclass
class _Lane:
    contestant: Contestant
    key: str
    timing: Samples
    row: Row | None = None
    """None for a floor."""
    rounds_with_compiling: int = 0

    def is_due(self, round_: int) -> bool:
        samples = self.timing.samples
        if self.row and self.row.error:
            return False
        if not samples:
            return True
        fewest = min(_FEW_ROUNDS, _MOST_ROW_SECONDS // samples[-1])
        return len(samples) <= round_ * (max(fewest, min(_ROW_SECONDS // min(samples), _ROUNDS)) - 1) / (_ROUNDS - 1)

    def sample(self) -> None:
        try:
            batch = self.contestant.batch(self.key)
        except GraphtoolError as error:
            if not self.row:
                raise
            return _fail(self.row, error)
        self.timing.samples.append(batch.seconds)
        self.timing.calls += batch.calls
        self.rounds_with_compiling += batch.has_compiled
        return None


class _Heat:
    """All the rows of one size."""

    def __init__(self, report: BenchReport, sizes: Mapping[str, int]) -> None:
        self._report, self._sizes = report, sizes
        self._size = next(iter(sizes.values()), None)
        self._lanes: list[_Lane] = []
        self._floors: dict[Floor, Samples] = {}
        self._references: list[tuple[str, str, CallResults]] = []

    def run(self, contestants: Sequence[Contestant], engines: Sequence[str]) -> None:
        for contestant in contestants:
            self._enter(contestant, engines)
        self._floor(contestants[0], "jax-jit", False)
        for lane in list(self._lanes):
            if lane.row:
                lane.row.floor = self._floor(lane.contestant, lane.key, lane.row.setup.may_be_async)
        # The order changes, so that no row always follows the same one.
        order = random.Random(0)
        for round_ in range(_ROUNDS):
            for lane in order.sample(self._lanes, len(self._lanes)):
                if lane.is_due(round_):
                    lane.sample()
        for lane in self._lanes:
            if lane.row and lane.rounds_with_compiling == len(lane.timing.samples) > 0:
                lane.row.notes.append("every call compiles again, and its time includes that")
        for floor, timing in self._floors.items():
            self._report.floors.setdefault(floor, Samples()).samples += timing.samples

    def _enter(self, contestant: Contestant, engines: Sequence[str]) -> None:
        digest = contestant.load(self._sizes)
        rows = {engine: Row(Series(contestant.entry.name, engine), self._size) for engine in engines}
        values: dict[str, CallResults] = {}
        for engine in sorted(engines, key=ENGINES.index):
            row = rows[engine]
            try:
                self._require_hope(row, contestant.entry.engine_timeout)
                row.setup, values[engine] = contestant.prepare(engine)
            except GraphtoolError as error:
                _fail(row, error)
            else:
                row.types, row.notes = values[engine].types, list(row.setup.notes)
                self._lanes.append(_Lane(contestant, engine, row.timing, row))
        self._report.rows += rows.values()
        if first := next((engine for engine in engines if engine in values), None):
            for engine, own in values.items():
                difference = "" if engine == first else agreement.difference(own, values[first])
                rows[engine].matches = not difference
                if difference:
                    rows[engine].notes.append(f"differs from {first} {difference}")
                if not agreement.are_finite(own):
                    rows[engine].notes.append("its results hold NaN or infinity")
            self._compare_targets(contestant.entry.name, digest, values[first])

    def _require_hope(self, row: Row, limit: float) -> None:
        earlier = [each for each in self._report.rows if each.series == row.series]
        if stopped := next((each for each in earlier if each.is_too_slow), None):
            raise TooSlowError(f"not tried, since it was too slow at {stopped.size:,}")
        if len(earlier) > 1 and not any(each.error for each in earlier[-2:]):
            (small, quick), (large, slow) = ((each.size or 1, each.timing.median) for each in earlier[-2:])
            expected = slow + (slow - quick) * ((row.size or 1) - large) / (large - small)
            # A short call's noise says nothing of its growth.
            if slow > limit / 100 and expected > limit:
                problem = f"not tried, since a call would take about {expected:,.0f} s and the limit is {limit:g} s"
                raise TooSlowError(problem, "Raise it with --timeout.")

    def _compare_targets(self, name: str, digest: str, values: CallResults) -> None:
        for other, its_digest, reference in self._references:
            if values.arrays and digest == its_digest and agreement.have_same_shapes(values, reference):
                matches = not agreement.difference(values, reference)
                self._report.agreements.append(Agreement(name, other, self._size, matches))
                return
        self._references.append((name, digest, values))

    def _floor(self, contestant: Contestant, engine: str, is_async: bool) -> Samples:
        platform = contestant.entry.options.stage.hardware.platform
        is_async = is_async and bool(self._report.machine.async_dispatch)
        floor = Floor("jax-jit" if engine == "autograph" else engine, is_async, platform)
        if floor not in self._floors:
            self._floors[floor] = Samples()
            contestant.prepare_floor(str(floor), floor.engine, floor.is_async)
            self._lanes.append(_Lane(contestant, str(floor), self._floors[floor]))
        return self._floors[floor]


def _fail(row: Row, error: GraphtoolError) -> None:
    # The row has no traceback for --debug to show.
    row.error = str(GraphtoolError(error.message, "" if "--debug" in error.hint else error.hint))
    row.is_too_slow, row.matches = isinstance(error, TooSlowError), None
