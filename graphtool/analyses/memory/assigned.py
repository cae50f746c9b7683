"""Join the compiler's buffer assignment to the program's ops."""

import itertools
from collections.abc import Iterator

from graphtool.analyses.memory.held import LiveArray, MemoryUse, Peak, Timeline
from graphtool.analyses.provenance import type_at
from graphtool.ir import Node, lookup
from graphtool.ir.assignment import Allocation, Assigned, Assignment
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import facts_of, kind_of
from graphtool.program.calling import is_fusion
from graphtool.program.invocations import Instance, Invocation
from graphtool.program.program import Program

_HOST_SPACE = 5


class AssignedMemory:
    def __init__(self, program: Program, assignment: Assignment) -> None:
        self._program, self._assignment = program, assignment
        self._instances = dict(_by_xlas_name(program.main, set()))
        self._positions = {name: position for position, name in enumerate(assignment.schedule)}
        self._wrapped = self._starts_of_wrapped(assignment.schedule)
        # On a TPU, whose arrays are tiled, the other spaces are small memories on the chip.
        is_tiled = any(":T(" in lookup(each.details, "layout") for each in program.module.main.parameters)
        self._allocations = [
            each for each in assignment.allocations if each.space != _HOST_SPACE and not (is_tiled and each.space)
        ]
        temporaries = [
            stay for each in self._allocations if _use(each) is MemoryUse.TEMPORARY for stay in self._turns(each)
        ]
        length = max([len(assignment.schedule), 1, *(steps.stop for _, steps in temporaries)])
        reserved = [
            (self._whole(each), range(length)) for each in self._allocations if _use(each) is not MemoryUse.TEMPORARY
        ]
        steps = [self._instances.get(name) for name in assignment.schedule]
        self.timeline = Timeline(steps + [None] * (length - len(steps)), reserved + temporaries)

    @property
    def is_of_this_module(self) -> bool:
        """A file may be cut short, or left from another run."""
        named = {value.instruction for each in self._assignment.allocations for value in each.values}
        main = self._program.main
        needing = [node for invocation, node in self._instances.values() if _is_stored(invocation, node)]
        needing += main.wiring.nodes[: main.wiring.first_node]
        return (
            bool(named)
            and {node.original for node in needing} <= named <= self._instances.keys() | self._wrapped.keys()
        )

    def peak(self) -> Peak:
        changes = [0] * (len(self.timeline.steps) + 1)
        for held, steps in self.timeline.stays:
            changes[steps.start] += held.bytes
            changes[steps.stop] -= held.bytes
        totals = list(itertools.accumulate(changes))
        step = totals.index(max(totals))
        live = sorted((held for held, steps in self.timeline.stays if step in steps), key=lambda held: -held.bytes)
        at = self.timeline.steps[step] if any(held.use is MemoryUse.TEMPORARY for held in live) else None
        return Peak(sum(each.size for each in self._allocations), True, at, live)

    def _whole(self, allocation: Allocation) -> LiveArray:
        """An input's block or a result's, which temporaries may borrow meanwhile."""
        use, main = _use(allocation), self._program.main
        values = allocation.values
        if allocation.parameter is not None:
            inputs = main.computation.parameters
            name = inputs[allocation.parameter].original if allocation.parameter < len(inputs) else ""
            values = [each for each in values if each.instruction == name]
        if not values:
            return LiveArray(None, (), "", allocation.size, use)
        last = max(values, key=lambda each: self._positions.get(each.instruction, 0))
        return self._held(last, use)._replace(bytes=allocation.size)

    def _turns(self, allocation: Allocation) -> Iterator[tuple[LiveArray, range]]:
        """A value that is written over another takes its place, so no byte counts twice."""
        by_offset: dict[int, list[tuple[Assigned, range]]] = {}
        for value in allocation.values:
            if value.steps and value.size:
                by_offset.setdefault(value.offset, []).append((value, value.steps))
        if not by_offset and len(allocation.values) == 1:
            yield self._held(allocation.values[0], MemoryUse.TEMPORARY), range(max(1, len(self._positions)))
        for turns in by_offset.values():
            turns.sort(key=lambda turn: (turn[1].start, turn[1].stop))
            stop = 0
            for (value, steps), following in itertools.zip_longest(turns, turns[1:]):
                stop = max(stop, steps.stop)
                if clipped := range(steps.start, min(stop, following[1].start) if following else stop):
                    yield self._held(value, MemoryUse.TEMPORARY), clipped

    def _held(self, value: Assigned, use: MemoryUse) -> LiveArray:
        instance, element = self._instances.get(value.instruction), value.element
        if start := self._wrapped.get(value.instruction):
            instance, element = start, (1, *element)
        return LiveArray(instance, element, type_at(instance, element) if instance else "", value.size, use)

    def _starts_of_wrapped(self, schedule: list[str]) -> dict[str, Instance]:
        """HLO text leaves out the op that an asynchronous start wraps. The schedule has it just before that start."""
        wrapped, following = {}, None
        for name in reversed(schedule):
            if name in self._instances:
                following = self._instances[name]
            elif following and facts_of(following.node).has(Trait.ASYNC_START):
                wrapped[name] = following
        return wrapped


def _is_stored(invocation: Invocation, node: Node) -> bool:
    """True of more ops than these, but never of a reducer's."""
    if not (is_fusion(node) or kind_of(node) == Kind.CONTRACTION):
        return False
    return all(each.node.calls[-1].role in ("call", "body", "branch") for each in invocation.callers())


def _use(allocation: Allocation) -> MemoryUse:
    if allocation.parameter is not None:
        return MemoryUse.INPUT
    return MemoryUse.RESULT if allocation.is_result else MemoryUse.TEMPORARY


def _by_xlas_name(invocation: Invocation, seen: set[str]) -> Iterator[tuple[str, Instance]]:
    seen.add(invocation.computation.name)
    for node in invocation.wiring.nodes:
        yield node.original, Instance(invocation, node)
        for call in () if is_fusion(node) else node.calls:
            if call.computation not in seen:
                yield from _by_xlas_name(invocation.enter(node, call), seen)
