"""What `stats` says of a program on several devices: its collectives, and what is copied or gathered whole."""

import itertools
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from graphtool.analyses.sharding.overlay import Shardings
from graphtool.analyses.sharding.table import across
from graphtool.analyses.sharding.traffic import Traffic, Transfer
from graphtool.analyses.stats import Stats
from graphtool.errors import shorten
from graphtool.ir import Frame
from graphtool.ir.dialects.ops import label_of, short_name
from graphtool.ir.dialects.shardings import written
from graphtool.ir.placement import Rematerialisation, Sharding
from graphtool.ir.types import bytes_of
from graphtool.program.invocations import Instance
from graphtool.renderers.reports.sections import ROWS, file_of, line_json, section, site_json
from graphtool.rules.replication import Copies, Replication
from graphtool.support.units import bytes_text


class ShardingReport:
    def __init__(self, stats: Stats) -> None:
        self._stats, self._program = stats, stats.program
        self._table = stats.program.overlay(Shardings).table
        self._traffic = Traffic(self._program, self._table)
        self._transfers = self._traffic.transfers

    @cached_property
    def _copies(self) -> list[Copies]:
        return Replication(self._program, self._table).copies()

    def as_json(self) -> dict[str, Any]:
        return {
            "collectives": list(map(self._transfer_json, self._transfers)),
            "replicated": list(map(self._copies_json, self._copies)),
            "rematerialized": list(map(self._rematerialisation_json, self._table.placement.rematerialisations)),
        }

    def _transfer_json(self, each: Transfer) -> dict[str, Any]:
        named = {"op": label_of(each.node), "name": self._stats.name_of(each.node)}
        sized = {"type": each.type, "bytes": each.bytes, "times": each.times}
        modules = {"module": _shared_name(each.modules), "modules": list(filter(None, each.modules))}
        cause = {"needed_by": each.needed_by and line_json(each.needed_by), "inputs": each.inputs}
        return named | sized | site_json(each.site) | modules | {"axes": each.axes, "devices": each.devices} | cause

    def _copies_json(self, each: Copies) -> dict[str, Any]:
        op = each.op
        return {
            "name": self._stats.name_of(op.node) if op.node else op.label,
            "input": op.node is None,
            "type": each.type,
            "bytes": each.bytes,
            "copies": each.copies,
            "axes": each.axes,
            "module": self._program.graph.module_name(op.instance) if op.node else "",
            **line_json(self._line_of(each)),
        }

    def _line_of(self, each: Copies) -> Frame | None:
        """For an input, that of the first op that reads it."""
        return each.op.instance.site.line if each.op.node else self._first_reads.get(each.op)

    @cached_property
    def _first_reads(self) -> dict[object, Frame | None]:
        inputs = {each.op: each.op for each in self._copies if not each.op.node}
        lines: dict[object, Frame | None] = {}
        if not inputs:
            return lines
        for op in self._program.graph.ops:
            for source in op.sources:
                if (read := inputs.get(source)) and read not in lines:
                    if op.node and op.origin.stack and (line := op.instance.site.line):
                        lines[read] = line
                    else:
                        inputs.setdefault(op, read)
        return lines

    def _rematerialisation_json(self, each: Rematerialisation) -> dict[str, Any]:
        module = ""
        if each.heir:
            computation = self._program.module.computations[each.heir[0]]
            node = next(node for node in computation.nodes if node.name == each.heir[1])
            ops = self._program.graph.ops
            found: Instance | None = next((op.instance for op in ops if op.node is node), None)
            module = self._program.graph.module_name(found) if found else ""
        return {
            "type": each.type,
            "bytes": bytes_of(each.type),
            "from": each.before and written(each.type, each.before),
            "to": each.after and written(each.type, each.after),
            "module": module,
            **line_json(each.line and Frame(*each.line)),
        }

    def sections(self) -> list[str]:
        return [self._collectives(), self._replicated(), self._rematerialised()]

    def _collectives(self) -> str:
        rows = [
            (
                *_amounts(each.bytes, each.times),
                shorten(each.type, 36),
                short_name(label_of(each.node)),
                across(each.axes, each.devices),
                _end_of(_shared_name(each.inputs or each.modules)),
                file_of(each.site.line) or self._stats.name_of(each.node),
                f"needed by {file_of(each.needed_by)}" if each.needed_by not in (None, each.site.file_line) else "",
            )
            for each in self._transfers[:ROWS]
        ]
        moved = bytes_text(sum(each.bytes * each.times for each in self._transfers))
        title = f"Collectives: {self._traffic.count:,}, with results of {moved}"
        return section(title, rows, len(self._transfers) - ROWS)

    def _replicated(self) -> str:
        groups: dict[object, list[Copies]] = {}
        for each in self._copies:
            key = each.type, each.copies, each.axes, _unnumbered(each.op.label), self._line_of(each)
            groups.setdefault(key, []).append(each)
        rows = [
            (
                *_amounts(first.bytes, len(group)),
                shorten(first.type, 36),
                f"{first.copies:,} copies {across(first.axes, None)}".rstrip(),
                _end_of(_shared_name([each.op.label for each in group])),
                file_of(self._line_of(first)),
            )
            for group in groups.values()
            if (first := group[0])
        ]
        return section("Large arrays that are replicated, with the bytes on each device", rows[:ROWS], len(rows) - ROWS)

    def _rematerialised(self) -> str:
        found = self._table.placement.rematerialisations
        rows = [
            (
                *_amounts(bytes_of(each.type) or 0, found.count(each)),
                f"{_typed(each.type, each.before)} to {_typed(each.type, each.after)}",
                file_of(each.line and Frame(*each.line)) or each.label,
            )
            for each in sorted(dict.fromkeys(found), key=lambda each: -(bytes_of(each.type) or 0))
        ]
        title = "Involuntary full rematerialisation: to reshard these, XLA gathers them whole on every device"
        return section(title, rows[:ROWS], len(rows) - ROWS)


def _amounts(size: int, times: int) -> tuple[str, str]:
    return f"{bytes_text(size):>9}", f"×{times:,}" if times > 1 else ""


def _typed(type_: str, sharding: Sharding | None) -> str:
    return written(type_, sharding) if sharding else "?"


def _unnumbered(name: str) -> str:
    return re.sub(r"\d+", "*", name)


def _shared_name(names: Sequence[str]) -> str:
    """`layers.*.up` for that of every layer, and `*` for all that follows where they differ in more than numbers."""
    name = ""
    for pieces in itertools.zip_longest(*(re.split(r"(\d+|[./])", each) for each in names)):
        if len(set(pieces)) > 1 and not all(each and each.isdecimal() for each in pieces):
            return f"{name}*"
        name += pieces[0] if len(set(pieces)) == 1 else "*"
    return name


def _end_of(path: str) -> str:
    return path if len(path) <= 40 else f"…{path[-39:]}"
