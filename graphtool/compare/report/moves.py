"""Vertices that read other values than before, told as a new order of calls where it is one."""

from collections.abc import Hashable, Mapping, Sequence

from graphtool.compare.changes import REWIRED
from graphtool.compare.pairing.deltas import Delta, Move, Read
from graphtool.compare.pairing.modules import (
    caller_of,
    layer_of,
    upwards,
)
from graphtool.compare.pairing.sides import Vertex
from graphtool.compare.report.edits import Edit, first_of, shared_call
from graphtool.errors import shorten
from graphtool.ir import Literal
from graphtool.program.flow import OUTPUT, result_text
from graphtool.program.module_calls import ModuleCall, attribute_name
from graphtool.support.reachability import reachable


def move_edits(vertices: Sequence[Vertex], deltas: Mapping[Vertex, Delta]) -> list[Edit]:
    overtaken: dict[Hashable, Edit] = {}
    passed: dict[Hashable, Edit] = {}
    rest = []
    for vertex in vertices:
        ahead = [
            source for move in deltas[vertex].moves if (source := _source(move.after)) and _was_after(source, vertex)
        ]
        if not ahead:
            rest.append(vertex)
            continue
        scope = shared_call([vertex, ahead[0]])
        subject = f"{name_within(scope, vertex)} now follows {name_within(scope, ahead[0])}"
        edit = overtaken.setdefault(_call_within(scope, vertex) or vertex, Edit(REWIRED, subject, scopes=[scope]))
        edit.vertices.append(vertex)
        passed.setdefault(_call_within(scope, ahead[0]) or ahead[0], edit)
    edits = list(overtaken.values())
    involved = passed | overtaken
    rewired: dict[Hashable, Edit] = {}
    for vertex in rest:
        # What read a call that has moved, or reads it now, had to move too.
        sources = [vertex, *(source for move in deltas[vertex].moves for source in map(_source, move[:2]) if source)]
        places = (each for source in sources for each in (source, *upwards(source.call)))
        if cause := next(filter(None, map(involved.get, places)), None):
            cause.followers.append(vertex)
            continue
        edit = _rewired(vertex, deltas[vertex].moves)
        key = _call_within(edit.scopes[0], vertex) or vertex, edit.detail
        if rewired.setdefault(key, edit) is not edit:
            rewired[key].vertices.append(vertex)
    return [*edits, *rewired.values()]


def _source(read: Read | None) -> Vertex | None:
    """As the new side has it."""
    if read is None or isinstance(read, Literal):
        return None
    return read[0] if read[0].is_new else read[0].partner


def _was_after(source: Vertex, vertex: Vertex) -> bool:
    start, end = vertex.partner, source.partner
    assert start and end
    return end in reachable([start], lambda each: [user for user in each.users if user.index <= end.index])


def _call_within(scope: ModuleCall, vertex: Vertex) -> ModuleCall | None:
    return next((call for call in upwards(vertex.call) if caller_of(call) is scope), None)


def name_within(scope: ModuleCall, vertex: Vertex) -> str:
    """The call, the routine or the op that the vertex is to the code of `scope`."""
    call = _call_within(scope, vertex)
    return attribute_name(layer_of(call)) if call else vertex.routine or vertex.name


def _rewired(vertex: Vertex, moves: Sequence[Move]) -> Edit:
    sources = [source for move in moves for source in map(_source, move[:2]) if source and not source.is_end]
    scope = shared_call([vertex, *sources])
    is_within = all(each.routine == vertex.routine for each in sources)

    def name(read: Read, is_exact: bool) -> str:
        if isinstance(read, Literal):
            return shorten(read.value, 30)
        source = _source(read)
        assert source
        if source.is_end:
            return source.name
        rough = source.name if is_within and source.call is scope else name_within(scope, source)
        return (source.op.instance.node.name if is_exact else rough) + result_text(read[1])

    def listed(is_exact: bool) -> list[list[str]]:
        return [
            [name(each, is_exact) for each in side if each] for side in zip(*(move[:2] for move in moves), strict=True)
        ]

    before, after = listed(is_exact=False)
    if len(moves) > 1 and {_source(each.before) for each in moves} == {_source(each.after) for each in moves}:
        detail = (
            f"operands reordered: {first_of(before)} → {first_of(after)}" if before != after else "operands reordered"
        )
    else:
        before, after = listed(is_exact=True) if before == after else (before, after)
        said = [f"now reads {first_of(after)}" if after else "no longer reads", first_of(before)]
        detail = (", not " if after else " ").join(filter(None, said))
    subject = vertex.name if is_within and vertex.call is scope else name_within(scope, vertex)
    return Edit(
        REWIRED, f"output {vertex.name}" if vertex.op.kind == OUTPUT else subject, detail, [vertex], scopes=[scope]
    )
