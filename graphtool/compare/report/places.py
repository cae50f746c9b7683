"""Say where events lie: by the paths of modules, else by named scopes, else by functions."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from graphtool.compare.changes import REWIRED
from graphtool.compare.flat.outline import Outline, Stage, Step
from graphtool.compare.flat.units import Unit, unnumbered
from graphtool.compare.report.events import Event, shared_unit
from graphtool.ir import Frame

MOST_SERIES, _MOST_LISTED = 2, 3
_SHORT_NAME = 16
_NUMBER = re.compile(r"\d+")


def places_of(event: Event) -> list[str]:
    if event.calls and all(each.path and not each.is_function for each in event.calls):
        return [each.path for each in event.calls]
    steps = event.steps
    if not steps:
        return []
    unit = event.scopes[0] if event.kind == REWIRED else shared_unit(steps)
    is_subject = unit.layer.kind in event.subject.split() and unit in (*event.calls, *event.scopes)
    place = _call_text(unit.parent) if is_subject and unit.parent and not _home(unit) else _call_text(unit)
    scopes = {each.scope for each in steps}
    if len(scopes) == 1 and all(each.is_function for each in unit.upwards()):
        # In HLO the names of jitted functions are among the scopes.
        program = steps[0].op.instance.invocation.program.module.name.removeprefix("jit_")
        told = (program, steps[0].routine, event.subject)
        place = "/".join(name for name in scopes.pop() if name.lstrip("_") not in told) or place
    stages = {each.stage for each in steps}
    routines = {each.routine for each in steps}
    parts = [
        "the gradient" if stages == {Stage.DERIVED} else "",
        steps[0].routine if len(routines) == 1 and steps[0].routine not in event.subject else "",
        place or ("the update" if stages == {Stage.UPDATE} else ""),
    ]
    return [" of ".join(filter(None, parts))] if any(parts) else []


def _home(unit: Unit) -> str:
    """A function's path is that of its weights or its module, and may end with its own name."""
    return unit.path.removesuffix(unit.layer.kind).removesuffix(".") if unit.is_function else unit.path


def _call_text(unit: Unit) -> str:
    kind, home = unit.layer.kind, _home(unit)
    if not (unit.is_function and home):
        return home or kind
    return f"{kind}[{home}]" if home[0].isdecimal() else f"{kind} of {home}"


def line_of(events: Sequence[Event]) -> Frame | None:
    """Only one that all of them have. That of a whole call is where it is called, and no other op has its caller's."""
    lines = {_line(event) for event in events}
    return lines.pop() if len(lines) == 1 else None


def _line(event: Event) -> Frame | None:
    stacks = {_lines_of(step) for step in event.steps if step.op.origin.stack or step.routine} - {()}
    depth = None if event.calls else 1
    shared = [line for line in min(stacks, default=())[:depth] if all(line in stack[:depth] for stack in stacks)]
    return shared[0] if shared else None


def _lines_of(step: Step) -> tuple[Frame, ...]:
    return tuple(Frame(each.file, each.line) for each in step.op.instance.site.source)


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


def shortest_paths(side: Outline, steps: Sequence[Step]) -> list[str]:
    """The shortest paths that hold these inputs and no others."""
    total, chosen = (Counter(path for each in group for path in _starts(each.name)) for group in (side.inputs, steps))
    return [next((path for path in _starts(each.name) if total[path] == chosen[path]), each.name) for each in steps]


def _starts(name: str) -> list[str]:
    return [name[:end] for end, character in enumerate(name) if character in ".[" and end] + [name]
