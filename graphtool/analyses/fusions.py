"""What a fusion reads and writes in memory. What stays inside it stays in registers.

fusion(w, i) { row = dynamic-slice(w, i); ROOT negate(row) }    reads one row of w, and not all of it
"""

from typing import NamedTuple

from graphtool.ir import Node, Operand
from graphtool.ir.dialects.facts import Trait
from graphtool.ir.dialects.ops import common_name, facts_named, facts_of
from graphtool.ir.types import bytes_of, tuple_elements
from graphtool.program.calling import is_fusion
from graphtool.program.liveness import Usage


class FusionTraffic(NamedTuple):
    read: list[int]
    """The bytes of each parameter."""
    written: int
    overwritten: dict[int, int]
    """From a result, or an element of a lone tuple, to the parameter that it updates in place."""


class _Stored(NamedTuple):
    """A value that lies in a parameter's memory."""

    parameter: int
    updated: int = 0
    """The bytes that have been written over it."""


class Fusions:
    def __init__(self) -> None:
        self._known: dict[Usage, FusionTraffic] = {}

    def traffic(self, usage: Usage, fusion: Node) -> FusionTraffic:
        inside = usage.callees[fusion.name][0]
        if inside not in self._known:
            self._known[inside] = _Walk(self, inside).traffic()
        return self._known[inside]


class _Walk:
    def __init__(self, fusions: Fusions, inside: Usage) -> None:
        self._fusions = fusions
        self._inside = inside
        self._parameters = parameters = inside.computation.parameters
        self._stored: dict[Operand, _Stored] = {each.name: _Stored(number) for number, each in enumerate(parameters)}
        self._read = [0] * len(parameters)

    def traffic(self) -> FusionTraffic:
        nodes, results = self._inside.nodes, self._inside.computation.outputs
        if nodes and common_name(nodes[-1].op) == "tuple" and results == tuple(each.name for each in nodes[-1].results):
            nodes, results = nodes[:-1], nodes[-1].operands
        unwritten: set[Operand] = set()
        for node in nodes:
            if not node.operands and common_name(node.op) == "custom_call" and facts_of(node).has(Trait.FREE):
                unwritten.update(each.name for each in node.results)
            elif not self._stored.keys().isdisjoint(node.operands):
                self._follow(node)
        written, overwritten = 0, dict[int, int]()
        for number, result in enumerate(results):
            stored = self._stored.get(result)
            if stored and stored.updated:
                written += min(stored.updated, self._size(result))
                overwritten[number] = stored.parameter
            else:
                self._count(result, self._size(result))
                written += 0 if result in unwritten else self._size(result)
        sizes = [bytes_of(each.type) or 0 for each in self._parameters]
        return FusionTraffic(list(map(min, self._read, sizes)), written, overwritten)

    def _follow(self, node: Node) -> None:
        if is_fusion(node):
            inner = self._fusions.traffic(self._inside, node)
            for operand, amount in zip(node.operands, inner.read, strict=False):
                self._count(operand, amount)
            targets = [node.operands[each] for each in inner.overwritten.values() if each < len(node.operands)]
            if targets and len(node.results) == 1 and not tuple_elements(node.results[0].type):
                self._pass_on(node, targets[0], inner.written)
            else:
                for target in targets:
                    self._count(target, self._size(target))
            return
        facts, (first, *rest) = facts_named(node.op), node.operands
        if not facts.traits or len(node.results) != 1:
            self._count(first, self._size(first))
        elif facts.has(Trait.ALIASES) and not rest:
            self._pass_on(node, first, 0)
        elif facts.has(Trait.PICKS):
            self._count(first, self._size(node.results[0].name))
        elif facts.has(Trait.UPDATES) and rest:
            self._pass_on(node, first, self._size(rest[0]))
        elif facts.has(Trait.SCATTERS) and len(rest) == 2:
            # It works in place, but XLA counts all of the array once a scatter is fused.
            self._count(first, self._size(first))
            self._pass_on(node, first, self._size(first))
        else:
            self._count(first, self._size(first))
        for operand in rest:
            self._count(operand, self._size(operand))

    def _pass_on(self, node: Node, operand: Operand, updated: int) -> None:
        if (stored := self._stored.get(operand)) and node.results:
            self._stored[node.results[0].name] = _Stored(stored.parameter, stored.updated + updated)

    def _count(self, value: Operand, amount: int) -> None:
        if stored := self._stored.get(value):
            self._read[stored.parameter] += amount

    def _size(self, value: Operand) -> int:
        return bytes_of(self._inside.wiring.type_of(value)) or 0
