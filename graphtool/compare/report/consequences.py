"""Give each edit what follows from it: its backward ops, its optimiser's state, its inputs and its results."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable

from graphtool.compare.pairing.modules import (
    ModulePairs,
    upwards,
)
from graphtool.compare.pairing.sides import Vertex
from graphtool.compare.report.edits import Edit
from graphtool.program.input_uses import steps_of
from graphtool.program.module_calls import ModuleCall


class Causes:
    """The edit that each vertex which differs belongs to."""

    def __init__(self, modules: ModulePairs) -> None:
        self._modules = modules
        self.edits: list[Edit] = []
        self.of: dict[Vertex, Edit] = {}
        self._by_place: dict[Hashable, Edit] = {}

    def add(self, edits: Iterable[Edit]) -> None:
        for edit in edits:
            self.edits.append(edit)
            for vertex in (*edit.vertices, *edit.followers):
                self.of.setdefault(vertex, edit)
                if not vertex.is_end:
                    self._by_place.setdefault((self._of_both(vertex.call), vertex.routine), edit)
                    self._by_place.setdefault(self._of_both(vertex.call), edit)
            for call in edit.scopes:
                self._by_place.setdefault(("within", self._of_both(call)), edit)

    def attach(self, vertex: Vertex, edit: Edit) -> None:
        if vertex not in self.of:
            self.of[vertex] = edit
            edit.followers.append(vertex)

    def attach_by_place(self, vertices: Iterable[Vertex]) -> None:
        """A derivative's ops are recorded in the call and the routine of the ops that they derive from."""
        for vertex in vertices:
            call = self._of_both(vertex.call)
            keys = [(call, vertex.routine), call, *(("within", self._of_both(each)) for each in upwards(vertex.call))]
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
        if self.edits:
            for vertex in sorted(vertices, key=lambda each: (each.is_new, each.index)):
                self.attach(vertex, nearest.get(vertex, self.edits[0]))

    def attach_by_path(self, ends: Iterable[Vertex]) -> None:
        """A module may hold arrays that no op reads."""
        paths = {self._modules.path(call): edit for edit in self.edits for call in edit.scopes}
        calls = {f".{path}.": edit for path, edit in paths.items() if path}
        for vertex in self.unexplained(ends):
            path = f".{'.'.join(steps_of(vertex.name))}."
            if edit := next((edit for part, edit in calls.items() if part in path), None):
                self.attach(vertex, edit)

    def unexplained(self, vertices: Iterable[Vertex]) -> list[Vertex]:
        return [each for each in vertices if each not in self.of]

    def _of_both(self, call: ModuleCall) -> Hashable:
        """The same for two partners."""
        return frozenset([call, self._modules.partners.get(call, call)])


def _around(vertex: Vertex) -> list[Vertex]:
    """On either side. The new one of two partners stands for both."""
    neighbours = [*vertex.neighbours(), *(vertex.partner.neighbours() if vertex.partner else ())]
    return [each.partner if each.partner and not each.is_new else each for each in neighbours]
