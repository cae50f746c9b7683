"""The parts of `stats` on memory, and on the chip that a program was compiled for."""

from collections.abc import Sequence
from typing import Any

from graphtool.analyses.memory.donation import reuse_of_donations
from graphtool.analyses.memory.occupancy import Content, Occupancy, Occupant
from graphtool.analyses.stats import Stats
from graphtool.analyses.time.bound import Seconds, TimeBound
from graphtool.errors import count, shorten
from graphtool.ir.dialects.ops import short_name
from graphtool.ir.report import Chip
from graphtool.ir.types import bytes_of, element_of
from graphtool.program.module_names import range_name
from graphtool.renderers.reports.sections import ROWS, file_of, line_json, section, site_json, where
from graphtool.support.units import bytes_text, seconds_text

_USUAL_SHARE = 0.75


class MemoryReport:
    def __init__(self, stats: Stats) -> None:
        self._stats, self._peak, self._chip = stats, stats.memory.peak, stats.module.report.chip
        self._occupancy = Occupancy(stats.program)
        self._reuse = reuse_of_donations(stats.module)

    def as_json(self) -> dict[str, Any]:
        peak, at = self._peak, self._peak.at if self._peak else None
        by_kind = self._occupancy.by_kind
        return {
            "peak_bytes": self._stats.peak_bytes,
            "peak_bytes_at_most": peak.bytes if peak and peak.is_a_bound else None,
            "peak_from": "compiler" if peak and peak.is_compilers else "estimate",
            "peak_at": at and {"op": at.node.op, "name": self._stats.name_of(at.node), **site_json(at.site)},
            "peak_by_kind": ({Content.WEIGHTS: 0} | by_kind) if by_kind else {},
            "live_at_peak": list(map(_as_json, self._occupancy.live)),
            "saved": list(map(_as_json, self._occupancy.saved)),
            "donated": [{"input": name, "reused": is_reused} for name, is_reused in self._reuse.items()],
            "chip": self._chip and self._chip_json(self._chip),
        }

    def _chip_json(self, chip: Chip) -> dict[str, Any]:
        return {
            "name": chip.name,
            "devices": chip.devices,
            "memory_bytes": chip.memory,
            "fits": self._peak.bytes <= chip.memory if self._peak and chip.memory else None,
            "least_seconds": max(self._bound) or None,
        }

    @property
    def _bound(self) -> Seconds:
        return self._stats.program.overlay(TimeBound).total(self._stats.program.main.usage)

    @property
    def peak_text(self) -> str:
        return self._stats.memory.words(self._peak.bytes) if self._peak else "unknown"

    def on_the_chip(self) -> str:
        if not (chip := self._chip):
            return ""
        rows = []
        if self._peak and chip.memory:
            spare = chip.memory - self._peak.bytes
            verdict = f"it fits, with {bytes_text(spare)} to spare" if spare >= 0 else "it does NOT fit"
            share = f"{self.peak_text} of {bytes_text(chip.memory)}"
            rows.append(("memory", f"{share}: {verdict}" if self._peak.is_compilers else share))
        if self._stats.memory.is_compilers and any(bound := self._bound):
            by = "its matmuls" if bound.multiplying >= bound.moving else "its memory's bandwidth"
            rows.append(("time", f"at least {seconds_text(max(bound))}: a lower bound, set by {by}"))
        text = section(f"On each of {chip.devices:,} × {chip.name}" if chip.devices > 1 else f"On {chip.name}", rows)
        if text and chip.platform == "cuda" and self._stats.memory.is_compilers:
            if self._peak and chip.memory and _USUAL_SHARE * chip.memory < self._peak.bytes <= chip.memory:
                text += (
                    f"  JAX takes only {_USUAL_SHARE:.0%} of a GPU, unless XLA_PYTHON_CLIENT_MEM_FRACTION is higher.\n"
                )
            text += "  There was no autotuning, so a real run may choose other kernels.\n"
        return text

    def sections(self) -> list[str]:
        saved = self._occupancy.saved
        title = f"Kept for the backward pass: {bytes_text(sum(each.bytes for each in saved))}"
        rows = _rows(saved, with_kind=False)
        return [self._kinds(), self._largest(), section(title, rows[:ROWS], len(rows) - ROWS), self._donated()]

    def _kinds(self) -> str:
        if not (peak := self._peak) or not peak.bytes:
            return ""
        sums: dict[str, int] = {kind.value: size for kind, size in self._occupancy.by_kind.items()}
        if sums and (gaps := peak.bytes - sum(sums.values())) >= peak.bytes / 1000:
            sums["gaps between them"] = gaps
        rows = [(f"{bytes_text(size):>9}", f"{size / peak.bytes:>4.0%}", kind) for kind, size in sums.items()]
        at = f", which is at {self._stats.name_of(peak.at.node)}  {where(peak.at.site)}".rstrip() if peak.at else ""
        text = section(f"Live at the peak{at}", rows)
        if peak.is_a_bound:
            unknown = bytes_text(peak.unknown_bytes)
            text += f"  XLA has yet to choose how {unknown} of this is sharded. --stage optimized gives the peak.\n"
        if self._stats.module.report.assignment and not peak.is_compilers:
            text += "  This is an estimate: the dump's buffer assignment is incomplete, or another module's.\n"
        elif not sums:
            text = "What is live at the peak is not known: XLA dumped no buffer assignment that fits the module.\n"
        return text

    def _largest(self) -> str:
        rows = _rows([each for each in self._occupancy.live if element_of(each.type)], with_kind=True)
        return section("The largest of those", rows[:ROWS], len(rows) - ROWS)

    def _donated(self) -> str:
        types = {each.name: each.type for each in self._stats.module.main.parameters}
        verdicts = {False: "not reused", None: "left to the compiler", True: "reused"}
        rows = []
        for outcome, verdict in verdicts.items():
            if names := [name for name, is_reused in self._reuse.items() if is_reused is outcome]:
                sizes = {name: bytes_of(types.get(name, "")) or 0 for name in names}
                names.sort(key=lambda name: -sizes[name])
                shown = ", ".join(shorten(name, 40) for name in names[:3])
                more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
                size = bytes_text(sum(sizes.values())) if any(sizes.values()) else ""
                rows.append((f"{size:>9}", verdict, shown + more))
        return section(f"Donated: {count(len(self._reuse), 'input')}", rows)


def _as_json(each: Occupant) -> dict[str, Any]:
    fields = {"name": each.name, "op": each.op, "type": each.type, "bytes": each.bytes, "kind": each.kind}
    return {**fields, "module": each.module, "input": each.gathered or None, **line_json(each.site.line)}


def _rows(occupants: Sequence[Occupant], with_kind: bool) -> list[tuple[str, ...]]:
    """Equal arrays from one line share a row, as those of a model's layers do."""
    groups: dict[tuple[object, ...], list[Occupant]] = {}
    for each in occupants:
        groups.setdefault((each.type, each.kind, each.op, each.site.file_line), []).append(each)
    rows = []
    for group in sorted(groups.values(), key=lambda group: -sum(each.bytes for each in group)):
        first, size = group[0], sum(each.bytes for each in group)
        is_input = first.op == "parameter"
        owners = sorted(
            {each.name if is_input else each.gathered or each.module for each in group} - {""}, key=_naturally
        )
        cells = [f"{bytes_text(size):>9}", f"{len(group):,} ×" if len(group) > 1 else "", shorten(first.type, 36)]
        cells += [first.kind] if with_kind else []
        cells += [
            "" if is_input else short_name(first.op),
            file_of(first.site.line) or ("" if is_input else first.name),
        ]
        rows.append((*cells, _named(owners)))
    return rows


def _named(owners: Sequence[str]) -> str:
    together = range_name(owners) if owners else ""
    return f"{shorten(owners[0], 44)} and {len(owners) - 1:,} more" if " … " in together else shorten(together, 52)


def _naturally(name: str) -> tuple[int, str]:
    return len(name), name
