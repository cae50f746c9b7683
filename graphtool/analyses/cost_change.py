"""How the cost changed from one module to another."""

from collections.abc import Callable
from typing import Any, NamedTuple

from graphtool.analyses.memory.shards import Shards
from graphtool.analyses.stats import Stats
from graphtool.support.units import bytes_text, flops_text, number_text


class AmountChange(NamedTuple):
    """One amount, in words."""

    name: str
    old: str
    new: str
    change: str
    """Empty where either side is unknown."""

    def __str__(self) -> str:
        if not self.change:
            return f"{self.name}: {self.new}" + (f" (was {self.old})" if self.old != self.new else "")
        return f"{self.name}: {self.new} ({self.change})"


class CostChange:
    def __init__(self, old: Stats, new: Stats, weights: tuple[int, int]) -> None:
        self._sides, self._weights = (old, new), weights
        # A snapshot has only the estimate, and the gap between the two methods is no change.
        are_compilers = all(each.memory.is_compilers for each in self._sides)
        self._peaks = [_peak(each, are_compilers) for each in self._sides]

    def as_json(self) -> dict[str, Any]:
        return {
            side: {
                "flops": stats.flops,
                "peak_bytes": peak,
                "unknown_ops": sorted(stats.total.unknown),
                "weights": weights,
                "collectives": _collectives(stats),
                "collective_bytes": stats.collective_bytes,
            }
            for side, stats, weights, peak in zip(("old", "new"), self._sides, self._weights, self._peaks, strict=True)
        }

    @property
    def work(self) -> list[AmountChange]:
        """FLOPs, peak memory, and weights if there are any."""
        old, new = self._sides
        before, after = (each.costs.words(each.total, "flops") for each in self._sides)
        figures = [
            _figure("FLOPs", old.flops, new.flops, flops_text)._replace(old=before, new=after),
            _figure("peak memory", self._peaks[0], self._peaks[1], bytes_text),
        ]
        return [*figures, _figure("weights", *self._weights, number_text)] if any(self._weights) else figures

    @property
    def traffic(self) -> list[AmountChange]:
        """Nothing for programs that have no collective."""
        old, new = self._sides
        if not (old.collectives or new.collectives):
            return []
        return [
            _figure("collectives", _collectives(old), _collectives(new), "{:,}".format),
            _figure("their bytes", old.collective_bytes, new.collective_bytes, bytes_text),
        ]


def _peak(stats: Stats, is_compilers: bool) -> int | None:
    """The estimate for a sharded program may be only a bound, which is no figure to compare."""
    return stats.peak_bytes if is_compilers or stats.program.overlay(Shards) else stats.memory.estimate.bytes


def _collectives(stats: Stats) -> int:
    return sum(each.times for each in stats.collectives)


def _figure(name: str, old: int | None, new: int | None, write: Callable[[Any], str]) -> AmountChange:
    if old is None or new is None or old == new:
        return AmountChange(name, write(old), write(new), "no change" if old == new and old is not None else "")
    ratio = abs(new - old) / old if old else 0
    change = f"+{write(new - old)}" if new > old else f"−{write(old - new)}"
    return AmountChange(name, write(old), write(new), f"{change}, {ratio:.1%}" if ratio >= 0.001 else change)
