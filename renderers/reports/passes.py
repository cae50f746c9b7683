"""What `passes` prints."""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from graphtool.compare.passes.history import History, TrackedOp
from graphtool.errors import count, shorten
from graphtool.exporters.files.pass_runs import PassRun
from graphtool.ir.syntax import printable
from graphtool.renderers.columns import GAP, aligned, padded

# A line in a layer has its ops once for each layer.
_MOST_ALIKE = 3
_MOST_ROWS, _MOST_LEFT = 8, 30
_WIDEST_TYPE, _WIDEST_DETAIL = 28, 90


def passes_json(runs: Sequence[PassRun]) -> str:
    return _json(
        {"passes": [{"name": run.name, "pipeline": run.after.pipeline, **run.counts._asdict()} for run in runs]}
    )


def passes_text(runs: Sequence[PassRun]) -> str:
    if not runs:
        return "No pass changed the program.\n"
    table = [["pass", "added", "removed", "changed", "pipeline"]]
    for run in runs:
        counts = (f"{each:,}" if each else "" for each in run.counts)
        table.append([printable(run.name), *counts, printable(run.after.pipeline)])
    return "".join(GAP.join(row).rstrip() + "\n" for row in padded(table, to_right=(1, 2, 3)))


def history_json(history: History) -> str:
    events = [
        {"pass": each.pass_, "event": each.event, **_op_data(each.op), "detail": each.detail} for each in history.events
    ]
    return _json({"history": events, "left": list(map(_op_data, history.left))})


def history_text(history: History) -> str:
    table = [["pass", "event", "op", "type", "name"]]
    for name, of_pass in groupby(history.events, lambda each: each.pass_):
        by_kind: dict[str, list[tuple[TrackedOp, str]]] = {}
        for each in of_pass:
            by_kind.setdefault(each.event, []).append((each.op, each.detail))
        rows = [[kind, *row] for kind, ops in by_kind.items() for row in _rows(ops, _MOST_ROWS)]
        table += [[name if row is rows[0] else "", *row] for row in rows]
    told = aligned(table) if history.events else "No pass changed it.\n"
    left = _rows([(op, f"in {op.fusion}" if op.fusion else "") for op in history.left], _MOST_LEFT)
    told += f"\nLeft at the end:\n{aligned([['', *row] for row in left])}" if left else "\nNothing is left of it.\n"
    is_folded = len(table) - 1 < len(history.events) or len(left) < len(history.left)
    return told + ("\n--format json lists every op.\n" if is_folded else "")


def _rows(ops: Sequence[tuple[TrackedOp, str]], most: int) -> list[list[str]]:
    """Ops that are alike share a row. If that still leaves too many, they all do."""
    alike: dict[tuple[str, str], list[tuple[TrackedOp, str]]] = {}
    for op, detail in ops:
        alike.setdefault((op.op, shorten(op.type, _WIDEST_TYPE)), []).append((op, shorten(detail, _WIDEST_DETAIL)))
    rows = []
    for key, group in alike.items():
        if len(group) > _MOST_ALIKE:
            rows.append([*key, group[0][0].name, f"{group[0][1]} (and {len(group) - 1:,} more)".lstrip()])
        else:
            rows += [[*key, op.name, detail] for op, detail in group]
    if len(rows) <= most:
        return rows
    kinds = ", ".join(f"{number:,} {op}" for op, number in Counter(op.op for op, _ in ops).most_common())
    shared = f"{ops[0][1]}: " if ops[0][1] and len({detail for _, detail in ops}) == 1 else ""
    return [[count(len(ops), "op"), "", "", shorten(shared + kinds, _WIDEST_DETAIL)]]


def _op_data(op: TrackedOp) -> dict[str, Any]:
    file, line = op.line[:2] if op.line else (None, None)
    return {"op": op.op, "name": op.name, "type": op.type, "fusion": op.fusion or None, "file": file, "line": line}


def _json(data: dict[str, Any]) -> str:
    return json.dumps(data, indent=1) + "\n"
