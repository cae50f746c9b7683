"""The marks of a diff."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphtool.analyses.overlay import Overlay
from graphtool.ir import Call, Module, Node
from graphtool.program.liveness import Usage
from graphtool.program.program import Program

ADDED, REMOVED, CHANGED = MARKS = "added", "removed", "changed"
SIGNS = {ADDED: "+ ", REMOVED: "− ", CHANGED: "~ "}
LEGEND = "+ added   − removed   ~ changed or rewired"


class Mark(NamedTuple):
    kind: str = ""
    note: str = ""


Marks = Mapping[tuple[str, str], Mark]
"""By a computation's name, and a node's, an input's or an output's."""


class Removal(NamedTuple):
    """What stood between two ops."""

    source: int
    reader: int
    note: str


class Revision(NamedTuple):
    """A diff as a figure shows it. Ops go by their index in the new module's flow."""

    module: Module
    marks: Mapping[int, Mark]
    removals: tuple[Removal, ...]


Spot = tuple[str, str, tuple[str, ...] | None]
"""A computation, a node in it, and the calls that lead there, innermost first. None stands for any."""


class Stop(NamedTuple):
    """An entry of a diff's report, and where a page shows it."""

    text: str
    kind: str
    spots: tuple[Spot, ...]


def merged(one: Mark, other: Mark) -> Mark:
    if not one.kind or not other.kind:
        return one if one.kind else other
    return one if one.kind == other.kind else Mark(CHANGED, one.note or other.note)


class Changes(Overlay[Mark]):
    nothing = Mark()

    def __init__(self, program: Program, marks: Marks) -> None:
        super().__init__(program)
        self._marks = marks

    def own(self, usage: Usage, node: Node) -> Mark:
        return self._marks.get((usage.computation.name, node.name), self.nothing)

    def both(self, one: Mark, other: Mark) -> Mark:
        return merged(one, other)

    def outside(self, value: Mark, caller: Usage, node: Node, call: Call) -> Mark:
        """All that an added call holds is new."""
        return Mark(ADDED) if self.own(caller, node).kind == ADDED else value

    def counted(self, usage: Usage) -> Sequence[Node]:
        """A dead op can change too."""
        return usage.computation.nodes

    def facts(self, value: Mark) -> list[tuple[str, str]]:
        return [(value.kind, value.note or "this op")] if value.kind else []
