"""List a module's computations: role, signature, size and callers."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from graphtool.errors import count, shorten
from graphtool.exporters.files.module_choice import DumpedProgram, ModuleChoice
from graphtool.ir import Module
from graphtool.ir.calls import calls_in
from graphtool.program.node_names import shown_name
from graphtool.renderers.columns import aligned
from graphtool.support.units import seconds_text

_MAX_TYPES = 6
_MAX_CALLERS = 3
_MAX_PHASES = 4


class _ComputationRow(NamedTuple):
    name: str
    original_name: str
    roles: list[str]
    parameters: list[str]
    results: list[str]
    ops: int
    callers: list[str]


def _rows(module: Module) -> list[_ComputationRow]:
    roles: dict[str, dict[str, None]] = {name: {} for name in module.computations}
    callers: dict[str, list[str]] = {name: [] for name in module.computations}
    roles[module.entry]["entry"] = None
    for caller in module.computations.values():
        for node, call in calls_in(caller):
            roles[call.computation][call.role] = None
            callers[call.computation].append(f"{shown_name(module, caller)}: {shown_name(module, node)}")
    rows = []
    for name, each in module.computations.items():
        types = each.types()
        results = [types[output] if isinstance(output, str) else output.type for output in each.outputs]
        parameters = [parameter.type for parameter in each.parameters]
        rows.append(
            _ComputationRow(
                name,
                each.original,
                list(roles[name]) or ["uncalled"],
                parameters,
                results,
                len(each.nodes),
                callers[name],
            )
        )
    return rows


def list_modules(programs: Sequence[DumpedProgram], format_: str) -> str:
    """A program's stage and size are those of the phase that is read by default."""
    if programs[0].default.is_profiled:
        return _list_profiled([each.default for each in programs], format_)
    if format_ == "json":
        rows = [
            _module_row(each.default) | {"name": each.name, "phases": [*map(_module_row, each.phases)]}
            for each in programs
        ]
        return _json("modules", rows)
    table = [("module", "stage", "bytes", "phases")]
    for name, default, phases in programs:
        # The phases that have a stage come first: the others may be hundreds.
        names = [each.phase for each in sorted(phases, key=lambda each: not each.stage)]
        table.append((name, default.stage, f"{default.size:,}", _few(names, _MAX_PHASES)))
    has_phases = any(program.default.phase for program in programs)
    return aligned(table if has_phases else [row[:-1] for row in table])


def _list_profiled(choices: Sequence[ModuleChoice], format_: str) -> str:
    """The time is that of a module's ops, summed over its runs and devices."""
    total = sum(each.timing.seconds for each in choices if each.timing)
    rows, table = [], [("module", "time", "share", "runs", "devices", "a run")]
    for choice in choices:
        timing = choice.timing
        seconds, runs, devices = (timing.seconds, len(timing.spans), timing.devices) if timing else (0.0, 0, 0)
        times = {"seconds": seconds, "runs": runs, "devices": devices, "wall_seconds": timing and timing.wall}
        rows.append({**_module_row(choice), "phases": [_module_row(choice)], **times})
        if timing:
            share = f"{seconds / total:.0%}" if total else ""
            table.append(
                (choice.label, seconds_text(seconds), share, f"{runs:,}", f"{devices:,}", seconds_text(timing.wall))
            )
        else:
            table.append((choice.label, "-", "", "0", "", ""))
    return _json("modules", rows) if format_ == "json" else aligned(table)


def _module_row(choice: ModuleChoice) -> dict[str, object]:
    return {"name": choice.label, "stage": choice.stage, "bytes": choice.size}


def list_computations(module: Module, format_: str) -> str:
    if format_ == "json":
        return _json("computations", [row._asdict() for row in _rows(module)])
    table = [("computation", "role", "ops", "signature", "called by")]
    for row in _rows(module):
        results = _few(row.results, _MAX_TYPES) or "()"
        signature = f"({shorten(_few(row.parameters, _MAX_TYPES), 70)}) -> {shorten(results, 50)}"
        name = shown_name(module, module.computations[row.name])
        table.append((name, ", ".join(row.roles), f"{row.ops:,}", signature, _few(row.callers, _MAX_CALLERS)))
    return aligned(table)


def _json(key: str, rows: object) -> str:
    return json.dumps({key: rows}, indent=1) + "\n"


def _few(items: Sequence[str], most: int) -> str:
    return ", ".join(items if len(items) <= most else [*items[: most - 1], count(len(items) - most + 1, "other")])
