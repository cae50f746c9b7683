"""One side of a comparison as a single graph of vertices, each with the call and the routine that it belongs to.

Constants are written into their readers, since lowering shares them among unrelated ops.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, cached_property

from graphtool.compare.canonical import Canonical
from graphtool.ir import Literal, Module
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import common_name, constant_value
from graphtool.ir.types import size_of
from graphtool.program.calling import is_fusion
from graphtool.program.flow import INPUT, OUTPUT, PORT, Op, Result, Wire
from graphtool.program.invocations import Invocation
from graphtool.program.module_calls import ModuleCall
from graphtool.program.phases import BACKWARD, UPDATE, primal_ops

_FEW_OPS = 60
# XLA puts these in and takes them out as it chooses layouts.
_REARRANGING = frozenset({"bitcast", "reshape", "transpose", "copy", "broadcast"})


class Provenance(Enum):
    OWN = auto()
    """What the user's code computes."""
    DERIVED = auto()
    """The backward pass, and what the forward pass only saves for it."""
    UPDATE = auto()


@dataclass(eq=False, slots=True)
class Vertex:
    """An op in one call, an input, an output or a port of a loop."""

    op: Op
    index: int
    name: str
    label: int
    """Of all that it is, but for the vertices that it reads."""
    reads: list[tuple[Vertex, Result] | Literal]
    call: ModuleCall
    """Of the module or the function that made it."""
    routine: str
    provenance: Provenance
    is_new: bool
    """Whether it is of the new side."""
    users: list[Vertex] = field(default_factory=list)
    partner: Vertex | None = None

    @property
    def sources(self) -> list[Vertex]:
        return [each[0] for each in self.reads if not isinstance(each, Literal)]

    def neighbours(self) -> list[Vertex]:
        return [*self.sources, *self.users]

    @property
    def scope(self) -> tuple[str, ...]:
        return self.op.instance.invocation.site.scope + self.op.origin.scope

    @property
    def is_end(self) -> bool:
        return self.op.kind in (INPUT, OUTPUT)


def is_compiled(module: Module) -> bool:
    return module.dialect == "hlo" and any(
        is_fusion(node) for each in module.computations.values() for node in each.nodes
    )


class Side:
    def __init__(self, canonical: Canonical, start: Invocation, is_new: bool, is_loose: bool) -> None:
        """A loose one has no vertex for what a compiler only copies into fusions or rearranges."""
        self.canonical, self.program = canonical, canonical.program
        self.graph = self.program.graph_from(start)
        self.vertices: list[Vertex] = []
        """The inputs, then the ops, each after what it reads, then the outputs."""
        self.rearranging = Counter[str]()
        self._is_new, self._is_loose = is_new, is_loose
        self._routine_around = cache(self._worked_out_routine)
        self._values: dict[Op, Vertex | tuple[Vertex, Result] | Literal] = {}
        self._equals: dict[Hashable, Vertex] = {}
        ops = self.graph.ops
        self._read = {source for op in ops for source in op.sources}
        self._primal = _primal(ops)
        for op in ops:
            self._values[op] = self._take(op)
        self.inputs = [each for each in self.vertices if each.op.kind == INPUT]
        self.outputs = [each for each in self.vertices if each.op.kind == OUTPUT]

    @cached_property
    def scopes(self) -> set[tuple[str, ...]]:
        """The named scopes that hold a vertex, at any depth."""
        return {scope[:length] for scope in {each.scope for each in self.vertices} for length in range(len(scope) + 1)}

    def _take(self, op: Op) -> Vertex | tuple[Vertex, Result] | Literal:
        reads: list[tuple[Vertex, Result] | Literal] = []
        for _, value, _ in op.uses:
            if isinstance(value, Literal):
                reads.append(value)
            elif isinstance(value, Wire):
                made = self._values[value.source]
                reads.append((made, value.result) if isinstance(made, Vertex) else made)
        if op.node and op in self._read:
            if op.kind == Kind.CONSTANT and (constant := constant_value(op.node)) is not None:
                return Literal(op.type, constant)
            if op.kind == Kind.LAYOUT and len(reads) == 1:
                name = common_name(op.node.op)
                if isinstance(reads[0], Literal) and name in (*_REARRANGING, "convert") and _is_uniform(reads[0]):
                    return Literal(op.type, reads[0].value)
                if self._is_loose and name in _REARRANGING:
                    self.rearranging[name] += 1
                    return reads[0]
        return self._vertex(op, reads)

    def _vertex(self, op: Op, reads: list[tuple[Vertex, Result] | Literal]) -> Vertex:
        canonical = self.canonical
        literals = [canonical.numbering.aspects.literal(each).value for each in reads if isinstance(each, Literal)]
        label = canonical.reading(op.node)[0] if op.node and op.closed else canonical.label(op.instance.node)
        if literals or not op.node:
            label = canonical.numbering.number((label, op.type, *literals))
        is_copy = self._is_loose and op.region.kind == "fusion" and op.kind != PORT
        if is_copy and (twin := self._equals.get((label, *reads))):
            return twin
        call = self.graph.modules.module_of(op) or self.graph.modules.root
        routine = (self._routine_around(op.instance.invocation) or op.origin.routine) if op.node else ""
        provenance = Provenance.UPDATE if op.phase == UPDATE else Provenance.OWN
        if op.phase == BACKWARD or (op.phase != UPDATE and op not in self._primal and op.kind not in (INPUT, OUTPUT)):
            provenance = Provenance.DERIVED
        vertex = Vertex(op, len(self.vertices), _name(op), label, reads, call, routine, provenance, self._is_new)
        self.vertices.append(vertex)
        if is_copy:
            self._equals[label, *reads] = vertex
        for source in vertex.sources:
            source.users.append(vertex)
        return vertex

    def _worked_out_routine(self, invocation: Invocation) -> str:
        """A function that a library jitted is one routine with all that it calls, unless it is most of the program."""
        caller, sizes = invocation.caller, self.program.sizes
        if not caller or sizes[invocation.computation.name] > max(_FEW_OPS, sizes[self.program.module.entry] // 2):
            return ""
        if is_fusion(caller.node) or any(node.origin.layers for node in invocation.computation.nodes):
            return self._routine_around(caller.invocation)
        return self._routine_around(caller.invocation) or caller.node.origin.routine


def _is_uniform(literal: Literal) -> bool:
    return size_of(literal.type) == 1 or not literal.value.startswith(("[", "{"))


def _primal(ops: Sequence[Op]) -> set[Op]:
    if not any(op.phase == BACKWARD for op in ops):
        return set(ops)
    forward = [op for op in ops if op.phase not in (BACKWARD, UPDATE)]
    updating = {source for op in ops if op.phase == UPDATE for source in op.sources}
    return primal_ops(forward, [op for op in forward if op.kind == OUTPUT or op in updating])


def _name(op: Op) -> str:
    """A reduction goes by its reducer too."""
    if op.closed and op.note.isidentifier():
        return f"{op.label} {op.note}"
    return op.label
