"""A graph as numbered vertices, with hashes of each one's surroundings."""

from collections.abc import Hashable
from functools import cached_property

from graphtool.compare.canonical import Canonical
from graphtool.ir import Computation, Literal, Node
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import kind_of

LITERAL = -1
_STEPS = 3


class Graph:
    """The parameters, then the nodes, then one vertex for each output."""

    first_node: int
    first_output: int
    ops: list[Hashable]
    """Only vertices that agree in this are paired."""
    labels: list[int]
    places: list[Hashable]
    inputs: list[list[int]]
    users: list[list[tuple[int, int]]]
    """Each with the operand that reads the vertex."""

    def is_layout(self, vertex: int) -> bool:
        raise NotImplementedError

    def node_vertices(self) -> range:
        return range(self.first_node, self.first_output)

    @cached_property
    def contexts(self) -> list[tuple[int, ...]]:
        """For each vertex, hashes of what lies 1 to 3 steps towards its operands, then towards its users."""
        # The extra element is what `LITERAL` indexes.
        above = below = [*self.labels, 0]
        levels: list[list[int]] = []
        for _ in range(_STEPS):
            above = [
                *(
                    hash((own, *map(above.__getitem__, each)))
                    for own, each in zip(self.labels, self.inputs, strict=True)
                ),
                0,
            ]
            levels.append(above)
        for _ in range(_STEPS):
            below = [
                hash((own, sum([hash((below[user], port)) for user, port in each])))
                for own, each in zip(self.labels, self.users, strict=True)
            ]
            levels.append(below)
        return list(zip(*levels, strict=False))


class Vertices(Graph):
    def __init__(self, computation: Computation, canonical: Canonical) -> None:
        self.computation = computation
        wiring = canonical.program.wiring(computation.name)
        self.first_node, self.first_output = wiring.first_node, len(wiring.nodes)
        self.makers = wiring.makers
        numbering, aspects = canonical.numbering, canonical.numbering.aspects
        self.ops = ["<input>"] * self.first_node
        self.labels = [numbering.number(aspects.value(each)) for each in computation.parameters]
        self.places = [None] * self.first_node
        self.inputs = [[] for _ in computation.parameters]
        readings = [
            (node.op, node.origin[:2], *canonical.reading(node)[:1], node.operands) for node in computation.nodes
        ]
        readings += [("<output>", ((), ""), 0, (output,)) for output in computation.outputs]
        for op, place, label, operands in readings:
            sources = [self.makers[each][0] if isinstance(each, str) else LITERAL for each in operands]
            if LITERAL in sources:
                label = numbering.number(
                    (label, *[isinstance(each, Literal) and aspects.literal(each) for each in operands])
                )
            self.ops.append(op)
            self.places.append(place)
            self.labels.append(label)
            self.inputs.append(sources)
        self.users = [*map(list, wiring.users), *([] for _ in computation.outputs)]
        for vertex, output in enumerate(computation.outputs, self.first_output):
            if isinstance(output, str):
                self.users[self.makers[output][0]].append((vertex, 0))

    def node(self, vertex: int) -> Node:
        return self.computation.nodes[vertex - self.first_node]

    def calls_of(self, vertex: int) -> int:
        return len(self.node(vertex).calls)

    def is_layout(self, vertex: int) -> bool:
        return kind_of(self.node(vertex)) == Kind.LAYOUT
