"""One side as lists of numbers, which is all that the matching looks at, with hashes of each vertex's surroundings."""

from collections.abc import Callable, Hashable
from functools import cached_property

from graphtool.compare.pairing.sides import Side, Vertex
from graphtool.ir import Literal

LITERAL = -1
_RADIUS = 3


class Adjacency:
    """A vertex goes by its index: first the inputs, then the ops, then the outputs."""

    def __init__(self, side: Side, key: Callable[[Vertex], Hashable]) -> None:
        self.vertices = vertices = side.vertices
        self.first_node, self.first_output = len(side.inputs), len(vertices) - len(side.outputs)
        number = side.canonical.numbering.number
        self.ops = [None if each.is_end else number(key(each)) for each in vertices]
        """Only vertices that agree in this are paired."""
        self.labels = [number((op, each.label)) for op, each in zip(self.ops, vertices, strict=True)]
        self.places = [(each.op.origin.scope, each.provenance) for each in vertices]
        self.inputs = [
            [LITERAL if isinstance(read, Literal) else read[0].index for read in each.reads] for each in vertices
        ]
        self.users: list[list[tuple[int, int]]] = [[] for _ in vertices]
        """Each with the operand that reads the vertex."""
        for user, sources in enumerate(self.inputs):
            for port, source in enumerate(sources):
                if source != LITERAL:
                    self.users[source].append((user, port))

    def label_and_place(self, vertex: int) -> Hashable:
        return self.labels[vertex], self.places[vertex]

    def node_vertices(self) -> range:
        return range(self.first_node, self.first_output)

    @cached_property
    def contexts(self) -> list[tuple[int, ...]]:
        """For each vertex, hashes of what lies 1 to 3 steps towards its operands, then towards its users."""
        # The extra element is what `LITERAL` indexes.
        above = below = [*self.labels, 0]
        levels: list[list[int]] = []
        for _ in range(_RADIUS):
            above = [
                *(
                    hash((own, *map(above.__getitem__, each)))
                    for own, each in zip(self.labels, self.inputs, strict=True)
                ),
                0,
            ]
            levels.append(above)
        for _ in range(_RADIUS):
            below = [
                hash((own, sum([hash((below[user], port)) for user, port in each])))
                for own, each in zip(self.labels, self.users, strict=True)
            ]
            levels.append(below)
        return list(zip(*levels, strict=False))
