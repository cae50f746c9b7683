"""The parts of `stats` on measured time."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from graphtool.analyses.time.timed_ops import Spent, TimedOp
from graphtool.analyses.time.totals import Measured
from graphtool.errors import count, shorten
from graphtool.ir.dialects.ops import label_of, short_name
from graphtool.program.program import Program
from graphtool.renderers.reports.sections import ROWS, file_of, line_json, section
from graphtool.renderers.source_lines import source_line
from graphtool.support.units import bytes_text, flops_text, seconds_text

_OPS = 12
# The profiler's own cost is worth a warning once it makes a call this much longer.
_SLOWED = 1.5


class TimeReport:
    def __init__(self, program: Program) -> None:
        self._measured = Measured(program)
        self._timed, self._timing = self._measured.timed, self._measured.timed.timing

    def as_json(self) -> dict[str, Any]:
        """All seconds but the wall's are summed over runs and devices."""
        timing, measured = self._timing, self._measured
        return {
            "times": list(map(self._op_json, self._timed.ops)),
            "timing": {
                "platform": timing.device.platform,
                "runs": len(timing.spans),
                "devices": timing.devices,
                "wall_seconds": timing.wall,
                "unprofiled_seconds": timing.unprofiled,
                "attributed": timing.attributed,
                "unplaced": [{"name": name, "seconds": seconds} for name, seconds in timing.unplaced.items()],
                "modules": [{"path": path, **self._json(each)} for path, each in measured.by_module().items()],
                "lines": [{**line_json(line), **self._json(each)} for line, each in measured.by_line().items()],
                "phases": [{"phase": phase, **self._json(each)} for phase, each in measured.by_phase().items()],
            },
        }

    def _op_json(self, op: TimedOp) -> dict[str, Any]:
        node = op.instance.node
        fields = {"name": node.original, "op": node.op, **self._json(op.spent), **op.time._asdict()}
        return {**fields, **line_json(op.main.site.line), "bound": self._measured.bound(op)}

    def _json(self, spent: Spent) -> dict[str, Any]:
        flops, moved = spent.rates or (None, None)
        seconds = spent.seconds * self._timing.device_runs
        return {"seconds": seconds, "flops_per_second": flops, "bytes_per_second": moved}

    def sections(self, folder: str) -> list[str]:
        lines = [
            (each, file_of(line) or "no line", shorten(source_line(line, folder), 40) if line else "")
            for line, each in self._measured.by_line().items()
        ]
        phases = self._measured.by_phase()
        return [
            self._summary(),
            self._ops(),
            self._table("module", _folded(self._measured.by_module())),
            self._table("line", lines if any(place != "no line" for _, place, _ in lines) else []),
            self._table("phase", [(each, name or "no phase") for name, each in phases.items() if any(phases)]),
        ]

    def _summary(self) -> str:
        timing, total = self._timing, self._timed.total
        walls = timing.calls or timing.spans
        spread = f"from {seconds_text(min(walls))} to {seconds_text(max(walls))}" if len(walls) > 1 else ""
        overlap = "; they overlap, so their sum is more" if timing.seconds > 1.05 * timing.busy else ""
        rows = [
            ("wall time", seconds_text(timing.wall), spread),
            ("in ops", seconds_text(total.seconds), f"{timing.attributed:.0%} of the wall time is attributed{overlap}"),
        ]
        if timing.unprofiled is not None:
            is_slowed = timing.wall > _SLOWED * timing.unprofiled
            warning = "the profiler's own cost inflates the short ops" if is_slowed else ""
            rows.append(("unprofiled", seconds_text(timing.unprofiled), warning))
        if timing.unplaced:
            names = sorted(timing.unplaced, key=lambda name: -timing.unplaced[name])
            seconds = sum(timing.unplaced.values()) / timing.device_runs
            rows.append(("in no known op", seconds_text(seconds), shorten(", ".join(names), 60)))
        if best := self._best_rates():
            rows.append(("stated rates", "", best))
        kind = timing.device.platform.upper()
        devices = f"each of {timing.devices:,} {kind} devices" if timing.devices > 1 else f"the {kind}"
        text = section(f"Time of a run on {devices}, as the mean of {count(len(walls), 'run')}", rows)
        if any(name.startswith("command_buffer") for name in timing.unplaced):
            text += "  A CUDA graph hides its ops. Take the profile with XLA_FLAGS=--xla_gpu_enable_command_buffer=\n"
        return text

    def _best_rates(self) -> str:
        _, flops, bandwidth = self._timing.device
        rates = [(flops_text, flops), (bytes_text, bandwidth)]
        return ", ".join(f"{write(round(rate))}/s" for write, rate in rates if 0 < rate < float("inf"))

    def _cells(self, spent: Spent) -> list[str]:
        whole, (flops, moved) = self._timed.total.seconds, spent.rates_text
        share = f"{spent.seconds / whole:.0%}" if whole else ""
        return [f"{seconds_text(spent.seconds):>8}", f"{share:>4}", f"{flops:>12}", f"{moved:>11}"]

    def _ops(self) -> str:
        rows = []
        for op in self._timed.ops[:_OPS]:
            runs, main = op.time.runs / self._timing.device_runs, op.main
            cells = [self._measured.bound(op) or "", f"×{runs:,.0f}" if runs >= 1.5 else ""]
            cells += [shorten(op.instance.node.original, 32), shorten(short_name(label_of(main.node)), 24)]
            rows.append((*self._cells(op.spent), *cells, file_of(main.site.line)))
        return section("Time by op, with what bounds it", rows, len(self._timed.ops) - _OPS)

    def _table(self, by: str, rows: Sequence[tuple[Any, ...]]) -> str:
        shown = [(*self._cells(spent), *cells) for spent, *cells in rows[:ROWS]]
        return section(f"Time by {by}", shown, len(rows) - ROWS)


def _folded(modules: Mapping[str, Spent]) -> list[tuple[Spent, str]]:
    """Numbered modules, such as a model's layers, share a row."""
    groups: dict[str, list[str]] = {}
    if any(modules):
        for path in modules:
            groups.setdefault(re.sub(r"\d+(?=[./]|$)", "*", path), []).append(path)
    rows = []
    for name, paths in groups.items():
        spent = Spent(*map(sum, zip(*(modules[each] for each in paths), strict=True)))
        title = f"{shorten(name, 60)}  ×{len(paths)}" if len(paths) > 1 else shorten(paths[0], 60)
        rows.append((spent, title or "no module"))
    return sorted(rows, key=lambda row: -row[0].seconds)
