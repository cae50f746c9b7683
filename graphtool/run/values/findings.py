"""From what a run kept to what is said of it: the origins, each line's range, and the overlay's table."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np

from graphtool.analyses.values import call_path
from graphtool.ir import Frame
from graphtool.ir.report import Observations, Observed, Range
from graphtool.program.invocations import Invocation
from graphtool.program.phases import BACKWARD, FORWARD
from graphtool.program.program import Program
from graphtool.run.values.expressions import DerivativeSources, takes_a_maximum
from graphtool.run.values.held import Array, RunValue, members
from graphtool.run.values.ledger import Ledger
from graphtool.run.values.origins import Birth
from graphtool.run.values.plan import Body, PlannedOp
from graphtool.run.values.remedies import Cause, remedy_for
from graphtool.run.values.report import CONSTANT, INF, INPUT, NAN, Culprit, Occurrence

_EVENTS = {NAN: "NaN starts here", INF: "inf starts here"}
_MAX_FOLLOWED = 4096


class Spots:
    def __init__(self, program: Program) -> None:
        self._program = program
        self.of = cache(self._of)

    def _of(self, step: PlannedOp) -> Occurrence:
        instance = step.instance
        op, stack = self._program.graph.op(instance), instance.stack()
        nodes = [instance.node, *(each.node for each in instance.invocation.callers())]
        is_backward = any(node.origin.phase == BACKWARD for node in nodes)
        # Only as far as the user's line: further out, the names are those of what called it.
        within = next((i for i, node in enumerate(nodes) if any(not each.library for each in node.origin.stack)), None)
        routines = [node.origin.routine for node in nodes[: None if within is None else within + 1]]
        return Occurrence(
            step.op,
            ", ".join(each.type for each in instance.node.results),
            line_of(step),
            stack[0] if stack and stack[0].library and instance.frames else None,
            next(filter(None, reversed(routines)), ""),
            self._program.graph.module_name(instance),
            BACKWARD if is_backward else (op and op.phase) or FORWARD,
        )


def line_of(step: PlannedOp) -> Frame | None:
    """A library's, where the target has no code of the user's."""
    frames = step.instance.frames or step.instance.stack()
    return Frame(*frames[0][:2]) if frames else None


def lines_of(ledger: Ledger) -> dict[Frame, Range]:
    lines: dict[Frame, Range] = defaultdict(Range)
    for step, found in ledger.ranges.items():
        if found != Range() and (line := line_of(step)):
            lines[line] = lines[line].merged(found)
    files = {file: rank for rank, file in enumerate(dict.fromkeys(line.file for line in lines))}
    return dict(sorted(lines.items(), key=lambda item: (files[item[0].file], item[0].line)))


class NanOrigins:
    """Equal ops of one line, module and phase count once, with the first of their elements that reaches a result."""

    def __init__(self, ledger: Ledger, results: Mapping[str, RunValue], spots: Spots) -> None:
        self._ledger, self._spots = ledger, spots
        self._tags: dict[Hashable, int] = {}
        self._results: dict[Hashable, dict[str, None]] = defaultdict(dict)
        self._sources: dict[Hashable, dict[Hashable, None]] = defaultdict(dict)
        self._culprits: set[Hashable] = set()
        self._direct: set[Hashable] = set()
        self._decided: dict[Hashable, dict[str, PlannedOp]] = defaultdict(dict)
        for name, result in results.items():
            if result.is_tainted:
                for culprit, layer in result.taint.items():
                    self._direct.update(self._add(tag, name) for tag in _tags_in(culprit, layer))
        spoilt = {(key, name) for key, names in self._results.items() for name in names}
        for name, result in results.items():
            for (culprit, step), layer in result.decided.items():
                for tag in _tags_in(culprit, layer):
                    key = self._add(tag, name)
                    self._direct.add(key)
                    if (key, name) not in spoilt:
                        self._decided[key].setdefault(name, step)
        # A NaN is the worse news, and its infinities follow it.
        direct = sorted(self._direct, key=lambda each: (self._birth(each).kind != NAN, -self._tags[each]))
        self._order = list(dict.fromkeys(each for first in direct for each in (first, *self._sources[first])))

    def _add(self, tag: int, result: str) -> Hashable:
        birth, which = self._ledger.births.find(tag)
        spot = self._spots.of(birth.step) if birth.step else Occurrence(birth.op)
        key = birth.kind, birth.op, birth.name, spot.line, spot.module, spot.phase
        self._culprits.add(birth.culprit)
        self._tags[key] = max(tag, self._tags.get(key, 0))
        self._results[key][result] = None
        for tags in birth.infinities:
            if source := int(tags[which if birth.repeated_in is None else 0]):
                self._sources[key][self._add(source, result)] = None
        return key

    def _birth(self, culprit: Hashable) -> Birth:
        return self._ledger.births.find(self._tags[culprit])[0]

    def not_told_apart(self) -> list[Hashable]:
        """The births of which it is not known which element reaches a result, and worth finding out."""
        births = [birth for birth in map(self._birth, self._order) if not birth.is_told_apart]
        # No element of an input that is wholly spoilt says more than another.
        return [birth.occasion for birth in births if birth.op != INPUT or birth.count < math.prod(birth.shape)]

    def listed(self, plan: Body) -> tuple[Culprit, ...]:
        origins = [self._described(each) for each in self._order]
        derivatives = DerivativeSources(plan)
        causes = []
        for origin, birth in zip(origins, map(self._birth, self._order), strict=True):
            if step := birth.step:
                causes.append(Cause(origin, derivatives.primal(step), birth.is_singular, takes_a_maximum(step, plan)))
            else:
                causes.append(Cause(origin, birth.op))
        remedies = [remedy_for(each, [causes[source] for source in each.origin.made_from]) for each in causes]
        # An infinity that is only a step of a derivative was never the user's division.
        advised = {
            source for each, remedy in zip(origins, remedies, strict=True) for source in each.made_from if remedy
        }
        return tuple(
            each._replace(remedy="" if position in advised and not each.is_direct else remedy)
            for position, (each, remedy) in enumerate(zip(origins, remedies, strict=True))
        )

    def _described(self, culprit: Hashable) -> Culprit:
        birth, which = self._ledger.births.find(self._tags[culprit])
        trips = list(birth.trips)
        if birth.repeated_in is not None:
            trips[birth.repeated_in] += which
            which = 0
        spot = self._spots.of(birth.step) if birth.step else Occurrence(birth.op)
        operands = [_number(each[which]) if isinstance(each, np.ndarray) else each for each in birth.operands]
        element = tuple(map(int, np.unravel_index(birth.positions[which], birth.shape)))
        if not birth.is_told_apart:
            element, operands = (), []
        decided = self._decided[culprit]
        return Culprit(
            birth.kind,
            spot._replace(op=birth.op, trips=tuple(trips), device=birth.device),
            tuple(self._results[culprit]),
            birth.name,
            element,
            float(birth.made[which]),
            birth.count,
            tuple(operands),
            tuple(map(self._order.index, self._sources[culprit])),
            culprit in self._direct,
            decided=tuple(decided),
            decides=self._spots.of(next(iter(decided.values()))) if decided else None,
        )

    def observations(self, main: Invocation, inputs: Mapping[str, Range]) -> Observations:
        table: dict[tuple[str, tuple[str, ...]], dict[str, Observed]] = defaultdict(dict)
        births = [self._birth(each) for each in reversed(self._order)]
        events = {birth.step or birth.name: _EVENTS[birth.kind] for birth in births}
        ranges = dict.fromkeys((birth.step for birth in births if birth.op == CONSTANT and birth.step), Range())
        for step, found in (ranges | self._ledger.ranges).items():
            carried = (culprit for each in self._ledger.carried[step] for culprit, _ in members(each, 0))
            is_on_the_way = not self._culprits.isdisjoint(carried)
            invocation, node = step.instance
            table[call_path(invocation)][node.name] = Observed(found, events.get(step, ""), is_on_the_way)
        for name, found in inputs.items():
            event = events.get(name, "").replace("starts", "comes in")
            table[call_path(main)][name.replace("#", "_")] = Observed(found, event)
        return dict(table)


def _tags_in(culprit: Hashable, layer: Array) -> Iterator[int]:
    """One culprit's, earliest first. The later of millions would only name the same op again."""
    tags = np.unique(layer[layer > 0])[::-1][:_MAX_FOLLOWED]
    return (each for tag in tags.tolist() for _, each in members(culprit, tag))


def _number(element: Any) -> float | complex:
    return complex(element) if np.iscomplexobj(element) else float(element)
