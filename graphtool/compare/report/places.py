"""Say where edits lie: by the paths of modules, else by named scopes, else by functions."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from graphtool.compare.changes import REWIRED
from graphtool.compare.pairing.modules import (
    ModulePairs,
    caller_of,
    is_function,
    unnumbered,
    upwards,
)
from graphtool.compare.pairing.sides import Provenance, Side, Vertex
from graphtool.compare.report.edits import Edit, shared_call
from graphtool.ir import Frame
from graphtool.program.module_calls import ModuleCall

MOST_SERIES, _MOST_LISTED = 2, 3
_SHORT_NAME = 16
_NUMBER = re.compile(r"\d+")


def places_of(edit: Edit, modules: ModulePairs) -> list[str]:
    if edit.calls and all(modules.path(each) and not is_function(each) for each in edit.calls):
        return [modules.path(each) for each in edit.calls]
    vertices = edit.vertices
    if not vertices:
        return []
    call = edit.scopes[0] if edit.kind == REWIRED else shared_call(vertices)
    is_subject = call.kind in edit.subject.split() and call in (*edit.calls, *edit.scopes)
    caller = caller_of(call)
    place = _call_text(caller if is_subject and caller and not _home(call, modules) else call, modules)
    scopes = {each.scope for each in vertices}
    if len(scopes) == 1 and all(is_function(each) for each in upwards(call)):
        # In HLO the names of jitted functions are among the scopes.
        program = vertices[0].op.instance.invocation.program.module.name.removeprefix("jit_")
        told = (program, vertices[0].routine, edit.subject)
        place = "/".join(name for name in scopes.pop() if name.lstrip("_") not in told) or place
    provenances = {each.provenance for each in vertices}
    routines = {each.routine for each in vertices}
    parts = [
        "the gradient" if provenances == {Provenance.DERIVED} else "",
        vertices[0].routine if len(routines) == 1 and vertices[0].routine not in edit.subject else "",
        place or ("the update" if provenances == {Provenance.UPDATE} else ""),
    ]
    return [" of ".join(filter(None, parts))] if any(parts) else []


def _home(call: ModuleCall, modules: ModulePairs) -> str:
    """A function's path is that of its weights or its module, and may end with its own name."""
    path = modules.path(call)
    return path.removesuffix(call.kind).removesuffix(".") if is_function(call) else path


def _call_text(call: ModuleCall, modules: ModulePairs) -> str:
    kind, home = call.kind, _home(call, modules)
    if not (is_function(call) and home):
        return home or kind
    return f"{kind}[{home}]" if home[0].isdecimal() else f"{kind} of {home}"


def line_of(edits: Sequence[Edit]) -> Frame | None:
    """Only one that all of them have. That of a whole call is where it is called, and no other op has its caller's."""
    lines = {_line(edit) for edit in edits}
    return lines.pop() if len(lines) == 1 else None


def _line(edit: Edit) -> Frame | None:
    stacks = {_lines_of(vertex) for vertex in edit.vertices if vertex.op.origin.stack or vertex.routine} - {()}
    depth = None if edit.calls else 1
    shared = [line for line in min(stacks, default=())[:depth] if all(line in stack[:depth] for stack in stacks)]
    return shared[0] if shared else None


def _lines_of(vertex: Vertex) -> tuple[Frame, ...]:
    return tuple(Frame(each.file, each.line) for each in vertex.op.instance.site.source)


def spans(names: Iterable[str]) -> str:
    """`layers.0 … layers.47`, which is said only if none between is missing."""
    names = list(dict.fromkeys(names))
    if len(starts := {name.rpartition(" of ")[0] for name in names}) == 1 and (start := starts.pop()):
        return f"{start} of {spans(name.rpartition(' of ')[2] for name in names)}"
    series: dict[str, list[str]] = {}
    for name in names:
        series.setdefault(unnumbered(name), []).append(name)
    groups = [sorted(each, key=_numbers) for each in series.values()]
    most = _MOST_LISTED if all(len(each) == 1 for each in groups) else MOST_SERIES
    texts, named = [], 0
    for group in groups[:most]:
        is_span = len(group) > 2 and _is_unbroken(group)
        texts += [_span(group[0], group[-1])] if is_span else group[:_MOST_LISTED]
        named += len(group) if is_span else len(group[:_MOST_LISTED])
    rest = sum(map(len, groups)) - named
    return ", ".join(texts) + (f" and {rest} more" if rest else "")


def _span(first: str, last: str) -> str:
    """A long name is written once, as in `encoder.layers.0…11.norm`."""
    if first[-1].isdecimal() and len(first) <= _SHORT_NAME and _numbers(first)[:-1] == _numbers(last)[:-1]:
        return f"{first} … {last}"
    ends = iter(_NUMBER.findall(last))
    return _NUMBER.sub(lambda start: start[0] if (end := next(ends)) == start[0] else f"{start[0]}…{end}", first)


def _numbers(name: str) -> list[int]:
    return [int(each[:20]) for each in _NUMBER.findall(name)]


def _is_unbroken(names: Sequence[str]) -> bool:
    """Each number runs through a range, and every combination is there."""
    if len({_NUMBER.sub("0", name) for name in names}) > 1:
        return False
    columns = [sorted(set(column)) for column in zip(*map(_numbers, names), strict=False)]
    has_no_gap = all(after - before == 1 for column in columns for before, after in itertools.pairwise(column))
    return has_no_gap and len(names) == math.prod(map(len, columns))


def shortest_paths(side: Side, vertices: Sequence[Vertex]) -> list[str]:
    """The shortest paths that hold these inputs and no others."""
    total, chosen = (
        Counter(path for each in group for path in _starts(each.name)) for group in (side.inputs, vertices)
    )
    return [next((path for path in _starts(each.name) if total[path] == chosen[path]), each.name) for each in vertices]


def _starts(name: str) -> list[str]:
    return [name[:end] for end, character in enumerate(name) if character in ".[" and end] + [name]
