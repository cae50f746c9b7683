"""Write what a run has compiled as a table, or as JSON."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from graphtool.errors import count, shorten
from graphtool.ir.syntax import printable
from graphtool.renderers.columns import GAP, padded
from graphtool.run.capture.records import CapturedProgram, ScriptRun
from graphtool.support.units import seconds_text

_MOST_ALIKE = 3
_NAMED_OPS = 4


def capture_json(run: ScriptRun) -> str:
    keys = ("name", "file", "signature", "reason", "compile_s", "called_at")
    eager = {"count": len(run.eager), "compile_s": sum(seconds for _, seconds in run.eager)}
    programs = [{key: getattr(each, key) for key in keys} for each in run.programs]
    return json.dumps({"schema": 1, "programs": programs, "eager": eager}, indent=1) + "\n"


def capture_text(run: ScriptRun, folder: str) -> str:
    if not run.programs and not run.eager:
        return "Nothing was seen to be compiled.\n" if run.missed else "Nothing was compiled.\n"
    rows = [(("program", "compile", "file", "arguments"), ""), *_rows(run.programs)]
    if run.eager:
        names = [name for name, _ in Counter(name for name, _ in run.eager).most_common()]
        listed = ", ".join([*names[:_NAMED_OPS], "…"] if len(names) > _NAMED_OPS else names)
        seconds = seconds_text(sum(seconds for _, seconds in run.eager))
        rows.append(((count(len(run.eager), "eager op"), seconds, "", listed), ""))
    lines = []
    for cells, (_, note) in zip(padded([list(map(printable, cells)) for cells, _ in rows], {1}), rows, strict=True):
        lines += [GAP.join(cells).rstrip(), *filter(None, [printable(note)])]
    again = [each for each in run.programs if each.reason]
    if again:
        lost = seconds_text(sum(each.compile_s or 0 for each in again))
        lines += [
            "",
            f"{len(again):,} of {count(len(run.programs), 'program')} had been compiled before, at a cost of {lost}.",
        ]
    if saved := {each.file for each in run.programs if each.file}:
        lines += [*([] if again else [""]), printable(f"Saved {count(len(saved), 'graph')} in {folder}.")]
    return "\n".join(lines) + "\n"


def _rows(programs: Sequence[CapturedProgram]) -> Iterator[tuple[tuple[str, ...], str]]:
    """A function that is compiled at every step for one kind of reason takes a few rows, and not thousands."""
    kinds = [
        (each.name, each.called_at, re.sub(r"[\d.]+(e[-+]\d+)?", "", each.reason)) if each.reason else number
        for number, each in enumerate(programs)
    ]
    alike: dict[object, list[CapturedProgram]] = {}
    for kind, each in zip(kinds, programs, strict=True):
        alike.setdefault(kind, []).append(each)
    for kind, each in zip(kinds, programs, strict=True):
        group, name = alike[kind], shorten(each.name, 40)
        if len(group) <= _MOST_ALIKE or each is group[0] or each is group[1]:
            cells = name, seconds_text(each.compile_s), each.file or "not saved", shorten(each.signature, 90)
            yield cells, f"  again: {each.reason}" if each.reason else ""
        elif each is group[2]:
            seconds = seconds_text(sum(each.compile_s or 0 for each in group[2:]))
            yield (name, seconds, "…", f"{len(group) - 2:,} more times, for the same kind of reason"), ""
