"""Give each edit what follows from it: its backward ops, its optimiser's state, its inputs and its results."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable

from graphtool.compare.pairing.modules import Unit
from graphtool.compare.pairing.sides import Vertex
from graphtool.compare.report.edits import Edit
from graphtool.program.input_roles import steps_of


class Causes:
    """The edit that each vertex which differs belongs to."""

    def __init__(self) -> None:
        self.edits: list[Edit] = []
        self.of: dict[Vertex, Edit] = {}
        self._by_place: dict[Hashable, Edit] = {}

    def add(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            self.edits.append(edit)
            for vertex in (*edit.vertices, *edit.followers):
                self.of.setdefault(vertex, edit)
                if not vertex.is_end:
                    self._by_place.setdefault((_of_both(vertex.unit), vertex.routine), edit)
                    self._by_place.setdefault(_of_both(vertex.unit), edit)
            for unit in edit.scopes:
                self._by_place.setdefault(("within", _of_both(unit)), edit)

    def attach(self, vertex: Vertex, edit: Edit) -> None:
        if vertex not in self.of:
            self.of[vertex] = edit
            edit.followers.append(vertex)

    def attach_by_place(self, vertices: Iterable[Vertex]) -> None:
        """A derivative's ops are recorded in the call and the routine of the ops that they derive from."""
        for vertex in vertices:
            unit = _of_both(vertex.unit)
            keys = [(unit, vertex.routine), unit, *(("within", _of_both(each)) for each in vertex.unit.upwards())]
            if edit := next(filter(None, map(self._by_place.get, keys)), None):
                self.attach(vertex, edit)

    def spread(self, may_follow: Callable[[Vertex, Edit], bool]) -> None:
        """Along the edges of both sides, to the nearest edit."""
        pending = deque(self.of)
        while pending:
            vertex = pending.popleft()
            for other in _around(vertex):
                if other not in self.of and may_follow(other, self.of[vertex]):
                    self.attach(other, self.of[vertex])
                    pending.append(other)

    def attach_to_nearest(self, vertices: set[Vertex]) -> None:
        """However far off that is."""
        nearest, pending, waiting = dict(self.of), deque(self.of), vertices.difference(self.of)
        while pending and waiting:
            vertex = pending.popleft()
            for other in _around(vertex):
                if other not in nearest:
                    nearest[other] = nearest[vertex]
                    pending.append(other)
                    waiting.discard(other)
        for vertex in sorted(vertices, key=lambda each: (each.is_new, each.index)) if self.edits else ():
            self.attach(vertex, nearest.get(vertex, self.edits[0]))

    def attach_by_path(self, ends: Iterable[Vertex]) -> None:
        """A module may hold arrays that no op reads."""
        calls = {f".{unit.path}.": edit for edit in self.edits for unit in edit.scopes if unit.path}
        for vertex in self.unexplained(ends):
            path = f".{'.'.join(steps_of(vertex.name))}."
            if edit := next((edit for part, edit in calls.items() if part in path), None):
                self.attach(vertex, edit)

    def unexplained(self, vertices: Iterable[Vertex]) -> list[Vertex]:
        return [each for each in vertices if each not in self.of]


def _around(vertex: Vertex) -> list[Vertex]:
    """On either side. The new one of two partners stands for both."""
    neighbours = [*vertex.neighbours(), *(vertex.partner.neighbours() if vertex.partner else ())]
    return [each.partner if each.partner and not each.is_new else each for each in neighbours]


def _of_both(unit: Unit) -> Unit:
    """Either of two partners would do, as long as it is always the same one."""
    return min(unit, unit.partner or unit, key=id)
