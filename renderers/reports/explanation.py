"""Write an explanation as annotated source, or as JSON."""

import json
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from graphtool.errors import count
from graphtool.ir.syntax import printable
from graphtool.renderers.painting import painted
from graphtool.run.explain.report import Excerpt, Explanation, Finding, LineRole, Verdict

_Note = tuple[str, str]
"""Text, and its style."""

_ROLE_STYLES = {LineRole.GRAPH: "green", LineRole.DEAD: "red", LineRole.TRACE_TIME: "yellow", LineRole.NOT_RUN: "dim"}
_ROLE_WIDTH = max(map(len, LineRole))
_FINDING_STYLE = "bold magenta"
_MAX_KINDS_OF_OP = 6
_MAX_PRINTED_LINES = 4


def explanation_json(explanation: Explanation) -> str:
    lines = [row for each in explanation.excerpts for verdict in each.verdicts for row in _json_rows(each, verdict)]
    findings = [each._asdict() | {"message": f"{each.message} {each.remedy}"} for each in explanation.findings]
    return json.dumps({"schema": 1, "lines": lines, "findings": findings}, indent=1) + "\n"


def _json_rows(excerpt: Excerpt, verdict: Verdict) -> Iterator[dict[str, Any]]:
    details = {key: getattr(verdict, key) for key in ("ops", "helper_ops", "printed", "effects")}
    for line in range(verdict.line, verdict.end_line + 1):
        row = {"file": excerpt.file, "line": line, "role": verdict.role, "statement": verdict.line}
        row |= {"function": excerpt.name, "code": excerpt.source[line - excerpt.line]}
        yield row | details if line == verdict.line else row


def explanation_text(explanation: Explanation, width: int = 100, colour: bool = False) -> str:
    digits = len(str(max((each.line + len(each.source) - 1 for each in explanation.excerpts), default=0)))
    rows: list[Text] = []
    for excerpt in explanation.excerpts:
        rows += [*_SourceListing(excerpt, explanation.findings, digits, width).rows(), Text()]
    rows += _findings(explanation.findings, width)
    rows += (Text(line, "bold") for line in textwrap.wrap(_summary(explanation), width))
    return painted(rows, colour)


class _SourceListing:
    def __init__(self, excerpt: Excerpt, findings: Sequence[Finding], digits: int, width: int) -> None:
        self._excerpt, self._digits = excerpt, digits
        self._findings = [each for each in findings if each.file == excerpt.file]
        self._room = width - digits - _ROLE_WIDTH - len("  │ ")
        lines = [line.expandtabs(4).rstrip() for line in excerpt.source]
        margin = len(lines[0]) - len(lines[0].lstrip(" "))
        self._code = {excerpt.line + i: printable(line.removeprefix(" " * margin)) for i, line in enumerate(lines)}
        self._verdicts = {line: each for each in excerpt.verdicts for line in range(each.line, each.end_line + 1)}
        # The ops line up beside the code, as far as they fit there.
        ends = [cell_len(self._code[each.end_line]) + 2 for each in excerpt.verdicts if _ops(each)]
        self._column = max((end for end in ends if end <= self._room * 0.75), default=0)

    def rows(self) -> Iterator[Text]:
        excerpt = self._excerpt
        yield Text.assemble((printable(f"{excerpt.file}:{excerpt.line}"), "bold"), (f"  {excerpt.name}", "bold cyan"))
        for line, code in self._code.items():
            verdict = self._verdicts.get(line)
            style = "dim" if verdict and verdict.role is LineRole.NOT_RUN else ""
            pieces = list(_folded(code, self._room))
            rows = [self._gutter(None if i else line, verdict).append(piece, style) for i, piece in enumerate(pieces)]
            notes = []
            if verdict and line == verdict.end_line:
                ops, end = _ops(verdict), cell_len(pieces[-1])
                gap = self._column - end
                if ops and gap >= 2 and self._column + len(ops) <= self._room:
                    rows[-1].append(" " * gap).append(ops, _ROLE_STYLES[verdict.role])
                elif ops:
                    notes.append((ops, _ROLE_STYLES[verdict.role]))
                notes += _outputs(verdict)
            if not verdict or line == verdict.end_line:
                first = verdict.line if verdict else line
                kinds = dict.fromkeys(each.kind for each in self._findings if first <= each.line <= line)
                if kinds:
                    notes.append((f"! {', '.join(kinds)}", _FINDING_STYLE))
            yield from rows
            yield from self._notes(notes, self._code[verdict.line if verdict else line])

    def _notes(self, notes: Sequence[_Note], under: str) -> Iterator[Text]:
        indent = " " * min(len(under) - len(under.lstrip()) + 2, self._room // 3)
        for text, style in notes:
            for piece in textwrap.wrap(text, self._room, initial_indent=indent, subsequent_indent=indent + "  "):
                yield self._gutter(None, None).append(piece, style)

    def _gutter(self, line: int | None, verdict: Verdict | None) -> Text:
        role = "" if not verdict else verdict.role if line == verdict.line else "┆"
        style = _ROLE_STYLES[verdict.role] if verdict else ""
        number = f"{line or '':>{self._digits}} "
        return Text.assemble((number, "dim"), (f"{role:<{_ROLE_WIDTH}}", style), (" │ ", "dim"))


def _folded(code: str, room: int) -> Iterator[str]:
    """Broken at spaces where there are any, with the rest indented under the start."""
    indent = " " * min(len(code) - len(code.lstrip()) + 4, room // 3)
    while cell_len(code) > room:
        fitting = set_cell_size(code, room).rstrip()
        cut = space if (space := fitting.rfind(" ")) > room // 2 else max(len(fitting), room // 2)
        yield code[:cut]
        code = indent + code[cut:].lstrip()
    yield code


def _ops(verdict: Verdict) -> str:
    names = [printable(f"{name}×{number:,}" if number > 1 else name) for name, number in verdict.ops.items()]
    if len(names) > _MAX_KINDS_OF_OP:
        more = sum(list(verdict.ops.values())[_MAX_KINDS_OF_OP - 1 :])
        names[_MAX_KINDS_OF_OP - 1 :] = [f"{more:,} more"]
    if verdict.helper_ops:
        names.append(f"{count(verdict.helper_ops, 'op')} on other lines")
    return f"→ {', '.join(names)}" if names else ""


def _outputs(verdict: Verdict) -> Iterator[_Note]:
    lines = verdict.printed.splitlines()
    for line in lines[:_MAX_PRINTED_LINES]:
        yield f"» printed while tracing: {printable(line.expandtabs(4))[:300]}", "cyan"
    if len(lines) > _MAX_PRINTED_LINES:
        yield f"» and {count(len(lines) - _MAX_PRINTED_LINES, 'more line')}", "cyan"
    for effect in verdict.effects:
        yield f"» on every call: {printable(effect)}", "cyan"


def _findings(findings: Sequence[Finding], width: int) -> Iterator[Text]:
    for finding in findings:
        yield Text.assemble((finding.kind, _FINDING_STYLE), (printable(f"  {finding.file}:{finding.line}"), "bold"))
        for text, style in ((finding.message, ""), (finding.remedy, "cyan")):
            for line in textwrap.wrap(printable(text), width - 2, break_on_hyphens=False):
                yield Text(f"  {line}", style)
        yield Text()


def _summary(explanation: Explanation) -> str:
    roles = Counter(verdict.role for each in explanation.excerpts for verdict in each.verdicts)
    if not roles:
        return "No code of yours ran: the target is all a library's. `graphtool export` shows its graph."
    tally = ", ".join(f"{roles[role]:,} {role}" for role in LineRole if roles[role])
    findings = count(len(explanation.findings), "finding") if explanation.findings else "No findings"
    return f"{count(roles.total(), 'statement')}: {tally}. {findings}."
