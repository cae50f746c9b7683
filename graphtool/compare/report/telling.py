"""Make the entries of a report: equal events become one, and the costliest come first.

+ sin in layer_0, + sin in layer_1, …     becomes    + sin  ×48  in layer_0 … layer_47
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property

from graphtool.analyses.cost.overlay import Costs
from graphtool.compare.changes import KINDS, Comparison
from graphtool.compare.flat.outline import Stage, Step
from graphtool.compare.flat.pairing import Outlines
from graphtool.compare.report.entries import COUNTED, Entry
from graphtool.compare.report.events import Event
from graphtool.compare.report.finding import find_events
from graphtool.compare.report.op_entries import entry_for, grouped_entries
from graphtool.compare.report.places import line_of, places_of, spans
from graphtool.ir.dialects.facts import Cost
from graphtool.program.flow import INPUT, OUTPUT
from graphtool.support.isolation import no_collection
from graphtool.support.nesting import room_to_nest
from graphtool.support.units import number_text

_COUNTED_AS = {Stage.OWN: "ops", Stage.DERIVED: "backward", Stage.UPDATE: "update"}


class Story:
    def __init__(self, comparison: Comparison) -> None:
        self.comparison = comparison

    @property
    def headline(self) -> str:
        totals = Counter(change.kind for change in self.comparison.changes)
        return ", ".join(f"{totals[kind]:,} {kind}" for kind in KINDS if totals[kind]) or "No changes."

    @cached_property
    def events(self) -> list[Event]:
        return self._found[0]

    @cached_property
    def _found(self) -> tuple[list[Event], list[Entry]]:
        if not (outlines := self.comparison.outlines):
            return [], grouped_entries(self.comparison.changes)
        with room_to_nest(), no_collection():
            events, left = find_events(self.comparison, outlines)
        # The verdict does not rest on the events, so what they cannot tell is told in ops.
        return events, grouped_entries(left if events or left else self.comparison.changes)

    @cached_property
    def entries(self) -> list[Entry]:
        groups: dict[Hashable, list[Event]] = {}
        for event in self.events:
            groups.setdefault((event.kind, event.subject, event.detail), []).append(event)
        outlines = self.comparison.outlines
        with room_to_nest(), no_collection():
            ranked = [_ranked_entry(each, outlines) for each in groups.values()] if outlines else []
        return [entry for _, entry in sorted(ranked, key=lambda each: -each[0])] + self._found[1]

    @property
    def op_entries(self) -> list[Entry]:
        return list(map(entry_for, self.comparison.changes))


def _ranked_entry(events: Sequence[Event], outlines: Outlines) -> tuple[int, Entry]:
    first = events[0]
    steps = list(dict.fromkeys(step for event in events for step in (*event.steps, *event.followers)))
    removed, added = (
        _cost([step for step in steps if not step.partner and step.is_new == is_new], outlines)
        for is_new in (False, True)
    )
    kept = _cost([step for step in steps if step.partner], outlines)
    rank = sum(cost.flops + cost.bytes for cost in (removed, added, kept)) + sum(each.bytes for each in events)
    each_places = list(map(places_of, events))
    places = tuple(dict.fromkeys(place for each in each_places for place in each)) if all(each_places) else ()
    weights = sum(each.weights for each in events)
    entry = Entry(
        first.kind,
        first.subject + (first.signature if len({each.signature for each in events}) == 1 else ""),
        "; ".join(filter(None, [first.detail, _lengths_text(events), _weights_text(weights, first.kind)])),
        sum(each.times for each in events),
        spans(places),
        line_of(events),
        places,
        _counts(steps),
        weights,
        added.flops - removed.flops,
        tuple(events),
    )
    return rank, entry


def _cost(steps: Sequence[Step], outlines: Outlines) -> Cost:
    if not steps:
        return Cost()
    costs = (outlines.new if steps[0].is_new else outlines.old).program.overlay(Costs)
    own = [step.op for step in steps if step.op.node and step.is_new == steps[0].is_new]
    return costs.over(member for op in own for member in op.own_members())


def _lengths_text(events: Sequence[Event]) -> str:
    lengths = events[0].lengths
    return f"{lengths[0]} → {lengths[1]}" if lengths and all(each.lengths == lengths for each in events) else ""


def _weights_text(weights: int, kind: str) -> str:
    more_or_fewer = "" if kind != "changed" else "more " if weights > 0 else "fewer "
    return f"{number_text(abs(weights))} {more_or_fewer}weight{'s' if abs(weights) > 1 else ''}" if weights else ""


def _counts(steps: Sequence[Step]) -> dict[str, int]:
    ends = {INPUT: "inputs", OUTPUT: "outputs"}
    counts = Counter(ends.get(step.op.kind, _COUNTED_AS[step.stage]) for step in steps if step.op.node or step.is_end)
    return {name: counts[name] for name in COUNTED if counts[name]}
