"""Give each event what follows from it: its backward ops, its optimiser's state, its inputs and its results."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable

from graphtool.compare.flat.outline import Step
from graphtool.compare.flat.units import Unit
from graphtool.compare.report.events import Event
from graphtool.program.input_roles import steps_of


class Causes:
    """The event that each step which differs belongs to."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.of: dict[Step, Event] = {}
        self._by_place: dict[Hashable, Event] = {}

    def add(self, events: Iterable[Event]) -> None:
        for event in events:
            self.events.append(event)
            for step in (*event.steps, *event.followers):
                self.of.setdefault(step, event)
                if not step.is_end:
                    self._by_place.setdefault((_of_both(step.unit), step.routine), event)
                    self._by_place.setdefault(_of_both(step.unit), event)
            for unit in event.scopes:
                self._by_place.setdefault(("within", _of_both(unit)), event)

    def attach(self, step: Step, event: Event) -> None:
        if step not in self.of:
            self.of[step] = event
            event.followers.append(step)

    def attach_by_place(self, steps: Iterable[Step]) -> None:
        """A derivative's ops are recorded in the call and the routine of the ops that they derive from."""
        for step in steps:
            unit = _of_both(step.unit)
            keys = [(unit, step.routine), unit, *(("within", _of_both(each)) for each in step.unit.upwards())]
            if event := next(filter(None, map(self._by_place.get, keys)), None):
                self.attach(step, event)

    def spread(self, may_follow: Callable[[Step, Event], bool]) -> None:
        """Along the edges of both sides, to the nearest event."""
        pending = deque(self.of)
        while pending:
            step = pending.popleft()
            for other in _around(step):
                if other not in self.of and may_follow(other, self.of[step]):
                    self.attach(other, self.of[step])
                    pending.append(other)

    def attach_to_nearest(self, steps: set[Step]) -> None:
        """However far off that is."""
        nearest, pending, waiting = dict(self.of), deque(self.of), steps.difference(self.of)
        while pending and waiting:
            step = pending.popleft()
            for other in _around(step):
                if other not in nearest:
                    nearest[other] = nearest[step]
                    pending.append(other)
                    waiting.discard(other)
        for step in sorted(steps, key=lambda each: (each.is_new, each.index)) if self.events else ():
            self.attach(step, nearest.get(step, self.events[0]))

    def attach_by_path(self, ends: Iterable[Step]) -> None:
        """A module may hold arrays that no op reads."""
        calls = {f".{unit.path}.": event for event in self.events for unit in event.scopes if unit.path}
        for step in self.unexplained(ends):
            path = f".{'.'.join(steps_of(step.name))}."
            if event := next((event for part, event in calls.items() if part in path), None):
                self.attach(step, event)

    def unexplained(self, steps: Iterable[Step]) -> list[Step]:
        return [each for each in steps if each not in self.of]


def _around(step: Step) -> list[Step]:
    """On either side. The new one of two partners stands for both."""
    neighbours = [*step.neighbours(), *(step.partner.neighbours() if step.partner else ())]
    return [each.partner if each.partner and not each.is_new else each for each in neighbours]


def _of_both(unit: Unit) -> Unit:
    """Either of two partners would do, as long as it is always the same one."""
    return min(unit, unit.partner or unit, key=id)
