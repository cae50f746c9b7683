"""The page's table of modules. A row names the item that holds its ops."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from graphtool.analyses.cost.overlay import Costs
from graphtool.analyses.memory.overlay import Memory
from graphtool.analyses.time.overlay import Times
from graphtool.ir.syntax import printable
from graphtool.program.flow import members_of
from graphtool.program.invocations import Member
from graphtool.program.module_calls import ModuleCall
from graphtool.program.phases import BACKWARD, UPDATE
from graphtool.program.program import Program
from graphtool.program.weight_slices import count_of
from graphtool.support.units import bytes_text, flops_text, number_text, seconds_text
from graphtool.views.sketch import DrawnOp

_Cell = tuple[float, str]
"""What it is sorted by, and what it says."""


class ModuleRows:
    def __init__(self, program: Program, ops: Sequence[DrawnOp]) -> None:
        self._program = program
        self._modules = program.modules
        self.call_of: dict[DrawnOp, ModuleCall] = {}
        if self._modules.is_recorded:
            for op in ops:
                # A picture of another computation, or with every reducer open, has a graph of its own.
                own = program.graph.op(op.instance) if op.node else None
                if own and (call := self._modules.module_of(own)):
                    self.call_of[op] = call

    def name_of(self, op: DrawnOp) -> str:
        return self._modules.name(self.call_of[op]) if op in self.call_of else ""

    def as_json(
        self, holder: Callable[[Sequence[DrawnOp]], int], groups: Iterable[tuple[str, Sequence[DrawnOp]]]
    ) -> dict[str, Any]:
        """A dump records no calls, so its rows are the `groups` that have a name."""
        rows = []
        if self.call_of:
            modules, weights = self._modules, self._program.graph.weights
            own: dict[ModuleCall, list[DrawnOp]] = {}
            for op, call in self.call_of.items():
                own.setdefault(call, []).append(op)
            for call in modules.walk():
                if ops := [op for each in (call, *modules.walk(call)) for op in own.get(each, ())]:
                    rows.append(
                        self._row(modules.name(call), call.kind, ops, weights.count(modules.ops_in(call)), holder)
                    )
        else:
            for name, held in groups:
                rows.append(self._row(name, "", held, count_of(piece for op in held for piece in op.pieces), holder))
        columns = ["weights", "FLOPs", "at the peak", *(["time"] if self._program.module.report.timing else [])]
        return {"columns": columns, "rows": rows}

    def _row(
        self, name: str, kind: str, ops: Sequence[DrawnOp], weights: int, holder: Callable[[Sequence[DrawnOp]], int]
    ) -> dict[str, Any]:
        """Its figures include its derivative's, and its item is that of its own ops."""
        program = self._program
        members: list[Member] = list(members_of(ops))
        flops, held = program.overlay(Costs).over(members).flops, program.overlay(Memory).over(members)
        cells = [_cell(weights, number_text), _cell(flops, flops_text), _cell(held, bytes_text)]
        if program.module.report.timing:
            spent = program.overlay(Times).over(members)
            cells.append(_cell(spent.seconds if spent else 0, seconds_text))
        item = holder([op for op in ops if op.phase not in (BACKWARD, UPDATE)] or ops)
        return {"name": printable(name), "kind": printable(kind), "cells": cells, "item": item}


def _cell(amount: Any, write: Callable[[Any], str]) -> _Cell:
    return float(amount), write(amount) if amount else ""
