"""How the measured time changed from one module to another. It has no say in whether they are the same."""

import statistics
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphtool.analyses.cost_change import AmountChange
from graphtool.ir.timing import Timing
from graphtool.support.units import seconds_text

_FEWEST_RUNS = 3


class _TimedSide(NamedTuple):
    seconds: float
    """Of the median run."""
    noise: float | None
    runs: int
    platform: str


def _side(walls: Sequence[float], platform: str) -> _TimedSide:
    """The noise is half the range of the middle 80% of the runs.

    It is not the error of their median, which shrinks with their number while a machine's drift does not.
    """
    if len(walls) < _FEWEST_RUNS:
        return _TimedSide(statistics.median(walls), None, len(walls), platform)
    low, *_, high = statistics.quantiles(walls, n=10, method="inclusive")
    return _TimedSide(statistics.median(walls), (high - low) / 2, len(walls), platform)


class TimeChange:
    def __init__(self, old: Timing, new: Timing) -> None:
        # A call takes longer than its ops, so one side's calls are not held against the other's ops.
        are_calls = old.calls and new.calls
        self._old, self._new = (
            _side(each.calls if are_calls else each.spans, each.device.platform) for each in (old, new)
        )
        self._change = self._new.seconds - self._old.seconds
        self._noise = None if self._old.noise is None or self._new.noise is None else self._old.noise + self._new.noise

    def as_json(self) -> dict[str, Any]:
        return {
            "old": self._old._asdict(),
            "new": self._new._asdict(),
            "change": self._change,
            "noise": self._noise,
            "beyond_noise": None if self._noise is None else abs(self._change) > self._noise,
        }

    @property
    def figure(self) -> AmountChange:
        old, new, size = self._old, self._new, abs(self._change)
        change = f"{'−' if self._change < 0 else '+'}{seconds_text(size)}"
        share = f", {size / old.seconds:.1%}" if old.seconds else ""
        if self._noise is None:
            change += f"{share}; too few runs to know the noise"
        elif size > self._noise:
            change += f"{share}; noise ±{seconds_text(self._noise)}"
        else:
            change += f", within the noise of ±{seconds_text(self._noise)}"
        if old.platform != new.platform:
            change += f"; from a {old.platform.upper()} to a {new.platform.upper()}"
        return AmountChange("time of a run", seconds_text(old.seconds), seconds_text(new.seconds), change)
