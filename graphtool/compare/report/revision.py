"""Place the events on the new program's ops, for its figure."""

from graphtool.analyses.changes import SIGNS, Mark, Removal, Revision, Spot
from graphtool.compare.changes import ADDED, CHANGED, REMOVED, Change
from graphtool.compare.flat.outline import Outline, Stage, Step
from graphtool.compare.merging import removed_name
from graphtool.compare.report.entries import Entry
from graphtool.compare.report.events import Event
from graphtool.compare.report.telling import Story
from graphtool.program.flow import INPUT
from graphtool.support.reachability import reachable


def revision_of(story: Story) -> Revision | None:
    if not (outlines := story.comparison.outlines):
        return None
    marks: dict[int, Mark] = {}
    removals = []
    for event in story.events:
        note = SIGNS.get(event.kind, SIGNS[CHANGED]) + event.subject
        if event.kind == REMOVED and event.steps and not event.steps[0].partner:
            removals += _removal(event, note, outlines.new)
            continue
        for step in _shown(event, outlines.new):
            kind = ADDED if event.kind == ADDED and not step.partner else CHANGED
            # A box already has the name of the op or the module.
            is_setting = event.kind == CHANGED and event.detail
            marks.setdefault(step.op.index, Mark(kind, SIGNS[CHANGED] + event.detail if is_setting else note))
    return Revision(story.comparison.new, marks, tuple(removals))


def spots_of(entry: Entry, story: Story) -> tuple[Spot, ...]:
    """In the module that has the removed ops put back. Where it has none of them, their neighbours stand in."""
    comparison, spots = story.comparison, list[Spot]()
    new_names = {each.computation: name for name, each in comparison.counterparts.items()}
    for told in entry.told:
        if isinstance(told, Change):
            name = removed_name(told.node.name) if told.kind == REMOVED and told.node else told.name
            spots.append((told.computation, name, None))
        elif isinstance(told, Event) and comparison.outlines:
            gone = [each for each in told.steps if not (each.is_new or each.partner)]
            for invocation, node in (each.op.instance for each in gone):
                spots.append((new_names.get(invocation.computation.name, ""), removed_name(node.name), None))
            near = [other.partner for each in gone for other in each.users if other.partner]
            ends = [each if each.is_new else each.partner for each in told.followers if each.is_end]
            for step in filter(None, _shown(told, comparison.outlines.new) or near[:1] or ends):
                invocation, node = step.op.instance
                calls = tuple(each.node.name for each in invocation.callers())
                spots.append((invocation.computation.name, node.name, calls))
    return tuple(spots)


def _shown(event: Event, new: Outline) -> list[Step]:
    """Weights have no box, so the steps that use them stand for them."""
    if event.steps:
        own = [each for each in event.followers if each.stage == event.steps[0].stage and not each.partner]
        found = (
            each if each.is_new else each.partner for each in (*event.steps, *own) if not each.is_end or each.partner
        )
        return [each for each in found if each]
    weights = new.graph.weights
    inputs = [each for each in event.followers if each.op.kind == INPUT and each.is_new]

    def onwards(step: Step) -> list[Step]:
        return [] if step.op in weights.from_data else [each for each in step.users if each.stage == Stage.OWN]

    return [each for each in reachable(inputs, onwards) if each.op in weights.from_data]


def _removal(event: Event, note: str, new: Outline) -> list[Removal]:
    """Between what it read and what read it. In an update or a backward pass, which are one box, any neighbour does."""
    gone = [
        each for each in (*event.steps, *event.followers) if each.stage == event.steps[0].stage and not each.partner
    ]
    sources = [source.partner for step in gone for source in step.sources if source.partner and source.op.kind != INPUT]
    sources += [source.partner for step in gone for source in step.sources if source.partner]
    readers = [user.partner for step in gone for user in step.users if user.partner]
    readers.sort(key=lambda each: each.stage != event.steps[0].stage)
    if event.steps[0].stage != Stage.OWN:
        sources = readers = readers or sources
    sources.sort(key=lambda each: each.op not in new.graph.weights.from_data)
    ends = [*sources[:1], *readers[:1]]
    return [Removal(ends[0].op.index, ends[-1].op.index, note)] if ends else []
