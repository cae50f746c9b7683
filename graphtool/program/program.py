"""A module, with all that is worked out about its structure. Each part is made when it is first asked for."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from graphtool.ir import Module, Node
from graphtool.ir.calls import call_counts, inlined_sizes
from graphtool.program.invocations import Instance, Invocation
from graphtool.program.liveness import Liveness
from graphtool.program.wiring import Wiring

if TYPE_CHECKING:
    from graphtool.program.flow import Op
    from graphtool.program.graph import InlinedGraph
    from graphtool.program.module_tree import ModuleTree

_T = TypeVar("_T")


class Place(NamedTuple):
    """An op or a parameter as it is written, whichever call reaches it."""

    computation: str
    position: int


class Program:
    def __init__(self, module: Module) -> None:
        self.module = module
        self.wiring = cache(lambda name: Wiring(module.computations[name]))
        self.root = cache(lambda name: Invocation(self, name))
        """A computation on its own, with all its results needed."""
        self._positions = cache(lambda name: {node.name: at for at, node in enumerate(self.wiring(name).nodes)})
        self._overlays: dict[object, Any] = {}
        self._graphs: dict[tuple[Invocation, bool, bool], InlinedGraph] = {}

    @property
    def graph(self) -> InlinedGraph:
        return self.graph_from(self.main)

    @property
    def modules(self) -> ModuleTree:
        return self.graph.modules

    @cached_property
    def has_modules(self) -> bool:
        """Whether calls of modules were recorded, which can be told without making the graph."""
        return any(node.origin.layers for each in self.module.computations.values() for node in each.nodes)

    def graph_from(self, start: Invocation, open_reducers: bool = False, open_fusions: bool = True) -> InlinedGraph:
        """For a picture of another computation than the entry, or one that opens more or less than is usual."""
        # Writing a module as text needs none of this.
        from graphtool.program.graph import InlinedGraph

        key = start, open_reducers, open_fusions
        if key not in self._graphs:
            self._graphs[key] = InlinedGraph(*key)
        return self._graphs[key]

    def overlay(self, kind: Callable[[Program], _T]) -> _T:
        """One of each kind, which all that show the program share."""
        if kind not in self._overlays:
            self._overlays[kind] = kind(self)
        return cast(_T, self._overlays[kind])

    @property
    def main(self) -> Invocation:
        return self.root(self.module.entry)

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.module, self.wiring)

    @cached_property
    def sizes(self) -> dict[str, int]:
        return inlined_sizes(self.module)

    @cached_property
    def written(self) -> list[tuple[Node, int]]:
        """Every op that the entry leads to, dead or not, with its number of instances."""
        counts = call_counts(self.module).items()
        return [(node, times) for name, times in counts if times for node in self.module.computations[name].nodes]

    @cached_property
    def everything(self) -> list[tuple[Place, Node]]:
        return [
            (Place(name, position), node)
            for name in self.module.computations
            for position, node in enumerate(self.wiring(name).nodes)
        ]

    @cached_property
    def callers(self) -> dict[str, list[Place]]:
        callers: dict[str, list[Place]] = {name: [] for name in self.module.computations}
        for name, each in self.module.computations.items():
            for position, node in enumerate(each.nodes, len(each.parameters)):
                for call in node.calls:
                    callers[call.computation].append(Place(name, position))
        return callers

    @property
    def uncalled(self) -> list[str]:
        return [name for name, callers in self.callers.items() if not callers and name != self.module.entry]

    def node(self, place: Place) -> Node:
        return self.wiring(place.computation).nodes[place.position]

    def places(self, computation: str) -> list[Place]:
        return [Place(computation, position) for position in range(len(self.wiring(computation).nodes))]

    def place_of(self, instance: Instance) -> Place:
        invocation, node = instance
        return Place(invocation.computation.name, self._positions(invocation.computation.name)[node.name])

    def places_of(self, ops: Iterable[Op]) -> list[Place]:
        return list(dict.fromkeys(self.place_of(op.instance) for op in ops if op.node))

    def maker(self, computation: str, value: str) -> Place:
        return Place(computation, self.wiring(computation).makers[value][0])

    def operands(self, place: Place) -> list[Place]:
        values = (each for each in self.node(place).operands if isinstance(each, str))
        return list(dict.fromkeys(self.maker(place.computation, each) for each in values))

    def users(self, place: Place) -> list[Place]:
        users = self.wiring(place.computation).users[place.position]
        return list(dict.fromkeys(Place(place.computation, position) for position, _ in users))
