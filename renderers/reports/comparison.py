"""Write a comparison as terminal text, Markdown or JSON."""

import json
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from graphtool.compare.changes import CHANGED, KINDS, Change
from graphtool.compare.report.entries import DiffEntry
from graphtool.compare.report.summary import DiffReport
from graphtool.errors import count, shorten
from graphtool.ir import Frame
from graphtool.ir.syntax import printable

if TYPE_CHECKING:
    from graphtool.analyses.time_change import TimeChange

SIGNS = dict(zip(KINDS, "+-~>", strict=True))
_MOST_ENTRIES, _MOST_IN_A_CAPTION = 16, 4
_CAPTION_WIDTH = 120


def entry_text(entry: DiffEntry) -> str:
    parts = [f"{SIGNS[entry.kind]} {entry.subject}", entry.detail, _times(entry)]
    return printable("  ".join(filter(None, parts)))


def entry_line(entry: DiffEntry) -> str:
    place = [f"{word} {where}" for word, where in (("in", entry.place), ("at", entry.source)) if where]
    return "  ".join([entry_text(entry), *map(printable, place)])


def _times(entry: DiffEntry) -> str:
    return f"×{entry.times}" if entry.times > 1 else ""


def _follows(entry: DiffEntry) -> str:
    """Empty for an entry that says all there is to it."""
    counts = dict(entry.counts)
    ops = counts.pop("ops", 0)
    if not ops and not {"backward", "update"} & counts.keys():
        return ""
    words = {"backward": "for the gradient", "update": "in the update"}
    parts = [f"{number:,} {words[name]}" for name, number in counts.items() if name in words]
    total = ops + counts.get("backward", 0) + counts.get("update", 0)
    of_ops = count(total, "op") + (f" ({', '.join(parts)})" if len(parts) + bool(ops) > 1 else "")
    ends = [count(counts[name], name[:-1]) for name in ("inputs", "outputs") if name in counts]
    return ", ".join([of_ops, *ends]) if total > entry.times * (2 if entry.kind == CHANGED else 1) or ends else ""


def _shown(report: DiffReport, in_full: bool) -> tuple[Sequence[DiffEntry], list[str]]:
    """The entries, and the notes that come after them."""
    comparison = report.comparison
    notes = [each for each in comparison.notes if each != comparison.other_producer]
    if in_full:
        return report.op_entries, notes
    if left_out := len(report.entries[_MOST_ENTRIES:]):
        notes.insert(0, f"{count(left_out, 'smaller change')} not shown; --all lists each op.")
    return report.entries[:_MOST_ENTRIES], notes


def _heading(report: DiffReport) -> list[str]:
    comparison = report.comparison
    figures = [] if comparison.same else [comparison.cost.work, comparison.cost.traffic]
    lines = [comparison.other_producer, report.headline, *("; ".join(map(str, each)) for each in figures)]
    lines += [str(time.figure)] if (time := _time_change(report)) else []
    return [printable(each) for each in lines if each]


def _time_change(report: DiffReport) -> "TimeChange | None":
    old, new = report.comparison.old.report.timing, report.comparison.new.report.timing
    if not (old and new):
        return None
    from graphtool.analyses.time_change import TimeChange

    return TimeChange(old, new)


def caption(report: DiffReport) -> tuple[str, ...]:
    """For a picture, which shows where each entry lies."""
    entries = [entry_text(each) for each in report.entries[:_MOST_IN_A_CAPTION]]
    if left_out := len(report.entries) - len(entries):
        entries.append(f"and {count(left_out, 'smaller change')}")
    return tuple(shorten(each, _CAPTION_WIDTH) for each in (*_heading(report), *entries))


def report_text(report: DiffReport, in_full: bool = False) -> str:
    lines = _heading(report)
    entries, notes = _shown(report, in_full)
    for entry in entries:
        lines.append(entry_line(entry))
        lines += [f"    {follows}"] if (follows := _follows(entry)) else []
    return "\n".join([*lines, *map(printable, notes)]) + "\n"


def report_markdown(report: DiffReport, in_full: bool = False) -> str:
    comparison = report.comparison
    entries, notes = _shown(report, in_full)
    blocks = [f"> {markdown_text(comparison.other_producer)}"] if comparison.other_producer else []
    times = [time.figure] if (time := _time_change(report)) else []
    if comparison.same:
        return "\n\n".join([f"**{report.headline}**", *map(markdown_text, [*map(str, times), *notes])]) + "\n"
    changes = ["| Change | What | Where | Source | Covers |", "|---|---|---|---|---|", *map(_markdown_row, entries)]
    figures = ["| | Before | After | Change |", "|---|--:|--:|--:|"]
    for name, old, new, change in (*comparison.cost.work, *comparison.cost.traffic, *times):
        shown = f"**{change}**" if change and change != "no change" and "within the noise" not in change else change
        figures.append(f"| {name[0].upper()}{name[1:]} | {old} | {new} | {shown} |")
    title = f"**The graph changed.** Op by op: {report.headline}."
    return "\n\n".join([*blocks, title, "\n".join(changes), "\n".join(figures), *map(markdown_text, notes)]) + "\n"


def _markdown_row(entry: DiffEntry) -> str:
    what = " ".join(filter(None, [markdown_code(entry.subject), markdown_code(entry.detail), _times(entry)]))
    cells = entry.kind, what, markdown_code(entry.place), markdown_code(str(entry.source or "")), _follows(entry)
    return f"| {' | '.join(cells)} |"


def markdown_code(text: str) -> str:
    """A code span that stays in its table cell. A backslash before a bar would cancel the bar's own escape."""
    text = re.sub(r"\\(?=\|)", "\\\\ ", printable(text)).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    if len(fence) > 1:
        return f"{fence} {text} {fence}"
    return f"`{text}`" if text else ""


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~#@$!]", r"\\\g<0>", printable(text))


def report_data(report: DiffReport) -> dict[str, Any]:
    comparison = report.comparison
    return {
        "schema": 1,
        "same": comparison.same,
        "cost": None if comparison.same else comparison.cost.as_json(),
        "time": time.as_json() if (time := _time_change(report)) else None,
        "entries": list(map(_entry, report.entries)),
        **{kind: [_change(each) for each in comparison.changes if each.kind == kind] for kind in KINDS},
        "notes": comparison.notes,
    }


def report_json(report: DiffReport) -> str:
    return json.dumps(report_data(report), indent=1) + "\n"


def _entry(entry: DiffEntry) -> dict[str, Any]:
    return {
        "kind": entry.kind,
        "subject": entry.subject,
        "detail": entry.detail,
        "times": entry.times,
        "places": list(entry.places),
        "source": _frame(entry.source) if entry.source else None,
        "counts": dict(entry.counts),
        "weights": entry.weights,
        "flops": entry.flops,
    }


def _frame(frame: Frame) -> dict[str, Any]:
    return {"file": frame.file, "line": frame.line, "function": frame.function}


def _change(change: Change) -> dict[str, Any]:
    return {
        "op": change.op,
        "name": change.name,
        "computation": change.computation,
        "type": change.type,
        "scope": list(change.scope),
        "phase": change.phase,
        "source": list(map(_frame, change.source)),
        "differences": [each._asdict() for each in change.differences],
        "calls": change.times,
        "holds": list(change.holds),
    }
