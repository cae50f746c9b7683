"""Say what `check` found: on a terminal, and to GitHub Actions."""

import os
import shlex
import textwrap
from collections.abc import Iterator, Sequence

from graphtool.commands.checking import Outcome
from graphtool.commands.snapshots import OutputStatus
from graphtool.compare.report.summary import DiffReport
from graphtool.errors import count
from graphtool.ir import Frame
from graphtool.ir.syntax import printable
from graphtool.renderers.columns import aligned
from graphtool.renderers.reports.comparison import (
    entry_text,
    markdown_code,
    markdown_text,
    report_markdown,
    report_text,
)
from graphtool.renderers.source_lines import source_line
from graphtool.rules.budgets import Breach

# GitHub shows ten errors a step.
_MAX_ANNOTATED_LINES = 5


def stale(outcomes: Sequence[Outcome]) -> list[tuple[str, OutputStatus]]:
    return [(each.name, verdict) for each in outcomes for verdict in each.verdicts if verdict.problem]


def _noted(outcomes: Sequence[Outcome]) -> list[tuple[str, OutputStatus]]:
    return [(each.name, verdict) for each in outcomes for verdict in each.verdicts if verdict.note]


def _accepting(outcomes: Sequence[Outcome]) -> str:
    return shlex.join(["graphtool", "check", "--update", *dict.fromkeys(name for name, _ in stale(outcomes))])


def _tally(outcomes: Sequence[Outcome], updated: bool) -> str:
    total, wrong = sum(len(each.verdicts) for each in outcomes), len(stale(outcomes))
    broken = sum(each.error is not None for each in outcomes)
    over, budgets = sum(bool(each.breaches) for each in outcomes), sum(each.has_budget for each in outcomes)
    parts = [f"{count(total - wrong, 'output')} up to date"]
    if wrong:
        parts.append(f"{wrong} {'updated' if updated else 'to update'}")
    if budgets > over:
        parts.append(f"{count(budgets - over, 'target')} within budget")
    if over:
        parts.append(f"{over} over budget")
    if broken:
        parts.append(f"{count(broken, 'target')} failed")
    return ", ".join(parts) + "."


def _breach_text(breach: Breach, folder: str) -> str:
    rows = [
        ("", amount, str(place), source_line(place, folder) if isinstance(place, Frame) else "")
        for place, amount in breach.costliest
    ]
    return f"{printable(breach.problem)}\n{aligned(rows)}"


def as_text(outcomes: Sequence[Outcome], updated: bool) -> str:
    lines = []
    for name, verdict in stale(outcomes):
        lines.append(
            printable(f"{name}: wrote {verdict.path}" if updated else f"{name}: {verdict.path} {verdict.problem}")
        )
        if verdict.comparison and not verdict.is_dated:
            lines.append(textwrap.indent(report_text(DiffReport(verdict.comparison)), "  "))
    lines += [
        f"{printable(each.name)}: {_breach_text(breach, each.folder)}" for each in outcomes for breach in each.breaches
    ]
    lines += [printable(f"{name}: {verdict.path} {verdict.note}") for name, verdict in _noted(outcomes)]
    lines.append(_tally(outcomes, updated))
    if stale(outcomes) and not updated:
        lines.append(printable(f"To accept: {_accepting(outcomes)}"))
    return "\n".join(lines) + "\n"


def as_markdown(outcomes: Sequence[Outcome], updated: bool) -> str:
    blocks = ["## graphtool check", _tally(outcomes, updated)]
    for name, verdict in stale(outcomes):
        blocks.append(f"### {markdown_text(name)}: {markdown_code(verdict.path)} {markdown_text(verdict.problem)}")
        blocks += [report_markdown(DiffReport(verdict.comparison))] if verdict.comparison else []
    for each in outcomes:
        problems = [_breach_text(breach, each.folder) for breach in each.breaches]
        if each.error:
            problems.append(str(each.error))
        if problems:
            blocks += [f"### {markdown_text(each.name)} failed", textwrap.indent("\n".join(problems), "    ")]
    if stale(outcomes) and not updated:
        blocks.append(f"To accept: {markdown_code(_accepting(outcomes))}")
    return "\n\n".join(blocks) + "\n"


def annotations(outcomes: Sequence[Outcome], workspace: str) -> Iterator[str]:
    for outcome in outcomes:
        title = f"graphtool: {outcome.name}"
        if outcome.error:
            yield _annotation(str(outcome.error), title=title)
        for breach in outcome.breaches:
            line = next((place for place, _ in breach.costliest if isinstance(place, Frame)), None)
            where = _on_line(line, outcome.folder, workspace) if line else {}
            yield _annotation(_breach_text(breach, outcome.folder), **where, title=title)
        for _, verdict in stale([outcome]):
            explained = DiffReport(verdict.comparison) if verdict.comparison else None
            report = report_text(explained) if explained else ""
            message = f"{verdict.path} {verdict.problem}\n{report}To accept: {_accepting([outcome])}"
            yield _annotation(message, file=os.path.relpath(verdict.path, workspace), title=title)
            placed = [(entry, entry.source) for entry in explained.entries if entry.source] if explained else []
            for entry, source in placed[:_MAX_ANNOTATED_LINES]:
                yield _annotation(entry_text(entry), **_on_line(source, outcome.folder, workspace), title=title)


def _on_line(frame: Frame, folder: str, workspace: str) -> dict[str, str]:
    return {"file": os.path.relpath(os.path.join(folder, frame.file), workspace), "line": str(frame.line)}


def _annotation(message: str, **properties: str) -> str:
    def escaped(text: str, special: str) -> str:
        """GitHub decodes only the special characters, so any other that is unprintable is spelled out."""
        return "".join(f"%{ord(char):02X}" if char in special else printable(char) for char in text)

    breaks = "%\r\n"
    listed = ",".join(f"{key}={escaped(value, breaks + ':,')}" for key, value in properties.items())
    return f"::error {listed}::{escaped(message, breaks)}\n"
