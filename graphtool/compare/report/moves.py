"""Steps that read other values than before, told as a new order of calls where it is one."""

from collections.abc import Hashable, Mapping, Sequence

from graphtool.compare.changes import REWIRED
from graphtool.compare.flat.outline import Step
from graphtool.compare.flat.units import Unit
from graphtool.compare.report.deltas import Delta, Move, Read
from graphtool.compare.report.events import Event, first_of, shared_unit
from graphtool.errors import shorten
from graphtool.ir import Literal
from graphtool.program.flow import OUTPUT, result_text
from graphtool.program.module_calls import attribute_name
from graphtool.support.reachability import reachable


def move_events(steps: Sequence[Step], deltas: Mapping[Step, Delta]) -> list[Event]:
    overtaken: dict[Hashable, Event] = {}
    passed: dict[Hashable, Event] = {}
    rest = []
    for step in steps:
        ahead = [source for move in deltas[step].moves if (source := _source(move.after)) and _was_after(source, step)]
        if not ahead:
            rest.append(step)
            continue
        scope = shared_unit([step, ahead[0]])
        subject = f"{name_within(scope, step)} now follows {name_within(scope, ahead[0])}"
        event = overtaken.setdefault(_call_within(scope, step) or step, Event(REWIRED, subject, scopes=[scope]))
        event.steps.append(step)
        passed.setdefault(_call_within(scope, ahead[0]) or ahead[0], event)
    events = list(overtaken.values())
    involved = passed | overtaken
    rewired: dict[Hashable, Event] = {}
    for step in rest:
        # What read a call that has moved, or reads it now, had to move too.
        sources = [step, *(source for move in deltas[step].moves for source in map(_source, move) if source)]
        places = (each for source in sources for each in (source, *source.unit.upwards()))
        if cause := next(filter(None, map(involved.get, places)), None):
            cause.followers.append(step)
            continue
        event = _rewired(step, deltas[step].moves)
        key = _call_within(event.scopes[0], step) or step, event.detail
        if rewired.setdefault(key, event) is not event:
            rewired[key].steps.append(step)
    return [*events, *rewired.values()]


def _source(read: Read | None) -> Step | None:
    """As the new side has it."""
    if read is None or isinstance(read, Literal):
        return None
    return read[0] if read[0].is_new else read[0].partner


def _was_after(source: Step, step: Step) -> bool:
    start, end = step.partner, source.partner
    assert start and end
    return end in reachable([start], lambda each: [user for user in each.users if user.index <= end.index])


def _call_within(scope: Unit, step: Step) -> Unit | None:
    return next((unit for unit in step.unit.upwards() if unit.parent is scope), None)


def name_within(scope: Unit, step: Step) -> str:
    """The call, the routine or the op that the step is to the code of `scope`."""
    call = _call_within(scope, step)
    return attribute_name(call.layer) if call else step.routine or step.name


def _rewired(step: Step, moves: Sequence[Move]) -> Event:
    sources = [source for move in moves for source in map(_source, move) if source and not source.is_end]
    scope = shared_unit([step, *sources])
    is_within = all(each.routine == step.routine for each in sources)

    def name(read: Read, is_exact: bool) -> str:
        if isinstance(read, Literal):
            return shorten(read.value, 30)
        source = _source(read)
        assert source
        if source.is_end:
            return source.name
        rough = source.name if is_within and source.unit is scope else name_within(scope, source)
        return (source.op.instance.node.name if is_exact else rough) + result_text(read[1])

    def listed(is_exact: bool) -> list[list[str]]:
        return [[name(each, is_exact) for each in side if each] for side in zip(*moves, strict=True)]

    before, after = listed(is_exact=False)
    if len(moves) > 1 and {_source(each.before) for each in moves} == {_source(each.after) for each in moves}:
        detail = (
            f"operands reordered: {first_of(before)} → {first_of(after)}" if before != after else "operands reordered"
        )
    else:
        before, after = listed(is_exact=True) if before == after else (before, after)
        said = [f"now reads {first_of(after)}" if after else "no longer reads", first_of(before)]
        detail = (", not " if after else " ").join(filter(None, said))
    subject = step.name if is_within and step.unit is scope else name_within(scope, step)
    return Event(REWIRED, f"output {step.name}" if step.op.kind == OUTPUT else subject, detail, [step], scopes=[scope])
