"""Write the tree of a program's modules as rows, with repeats folded, or as JSON."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import Any

from graphtool.analyses.cost.module_table import ModuleRow, all_of
from graphtool.analyses.cost.traced_calls import census_of
from graphtool.analyses.stats import Stats
from graphtool.errors import shorten
from graphtool.program.module_names import range_name
from graphtool.support.sequences import runs_in
from graphtool.support.units import bytes_text, number_text

Row = tuple[str, str, str, str, str]

_HEADINGS: Row = ("module", "class", "result", f"{'weights':>7}", f"{'FLOPs':>11}")
_MAX_RESULTS = 2
_FEWEST_ROWS = 2


class ModuleTable:
    def __init__(self, stats: Stats) -> None:
        self._stats = stats
        self.census = census_of(stats.program)
        self._calls = self.census.calls
        self._likeness = cache(self._figures_of)

    def as_json(self) -> dict[str, Any]:
        modules = [
            {
                "path": call.path,
                "class": call.kind,
                "results": call.results,
                "weights": call.weights,
                "flops": call.cost.flops,
                "unknown_ops": sorted(call.cost.unknown),
            }
            for call in all_of(self._calls)
        ]
        census = self.census
        weights = {"count": census.weights, "bytes": census.weight_bytes, "inferred": census.are_inferred}
        return {"weights": weights, "modules": modules}

    @property
    def size_of_weights(self) -> str:
        """What follows their count."""
        return f"({bytes_text(self.census.weight_bytes)}{', inferred' if self.census.are_inferred else ''})"

    def rows(self, most: int) -> list[Row]:
        """As deep as `most` rows allow, but always deep enough to have several. The first has the headings."""
        rows: list[Row] = []
        depth = 1
        while len(deeper := list(self._rows(self._calls, "", 0, depth, set()))) > len(rows):
            # Each row so far may only hold the next, as a model holds its list of layers.
            if len(deeper) > most and len(rows) > max(depth - 1, _FEWEST_ROWS):
                break
            rows, depth = deeper, depth + 1
        return [_HEADINGS, *rows] if rows else []

    def first_rows(self, most: int) -> list[Row]:
        """For a report that must stay short. The last says how many are left out."""
        rows = self.rows(most)
        if len(rows) <= most + 1:
            return rows
        return [*rows[:most], (f"… {len(rows) - most} more, in `export -f summary`", "", "", "", "")]

    def _figures_of(self, call: ModuleRow) -> Hashable:
        inner = tuple(map(self._likeness, call.children))
        return hash((call.kind, tuple(call.results), call.weights, call.cost, call.trips, inner))

    def _rows(
        self, calls: Sequence[ModuleRow], outer: str, indent: int, depth: int, opened: set[Hashable]
    ) -> Iterator[Row]:
        """A call like one that is already open stays closed."""
        for start, period, times in runs_in([self._likeness(call) for call in calls]):
            for offset in range(period):
                alike = calls[start + offset : start + period * times : period]
                call = alike[0]
                name = range_name([_relative(each.path, outer) or each.kind for each in alike])
                repeats = [f"×{times}"] if times > 1 else []
                repeats += [f"in {trips} trips" if trips else "in a loop" for trips in call.trips]
                yield self._row("  " * indent + "  ".join([shorten(name, 44), *repeats]), call)
                if indent + 1 < depth and self._likeness(call) not in opened:
                    opened.add(self._likeness(call))
                    yield from self._rows(call.children, call.path or outer, indent + 1, depth, opened)

    def _row(self, name: str, call: ModuleRow) -> Row:
        results = call.results[:_MAX_RESULTS]
        if len(call.results) > _MAX_RESULTS:
            results = [results[0], f"{len(call.results) - 1} more"]
        weights = number_text(call.weights) if call.weights else ""
        flops = self._stats.costs.words(call.cost, "flops") if call.cost.flops or call.cost.unknown else ""
        return name, shorten(call.kind, 32), ", ".join(results), f"{weights:>7}", f"{flops:>11}"


def _relative(path: str, outer: str) -> str:
    return path.removeprefix(f"{outer}.") if outer else path
