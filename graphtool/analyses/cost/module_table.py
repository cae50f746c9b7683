"""The table of a program's modules: each call with its path, its class, its results, its weights and its cost."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from graphtool.analyses.cost.overlay import Costs
from graphtool.ir.dialects.facts import Cost
from graphtool.program.flow import INPUT, PORT, Flow, Op, Wire
from graphtool.program.module_calls import ModuleCall
from graphtool.program.phases import BACKWARD, primal_ops
from graphtool.program.program import Program

# From a running average or a cache to its new value.


@dataclass(eq=False)
class ModuleRow:
    name: str
    """As its layer has it."""
    kind: str
    path: str
    results: list[str]
    weights: int
    cost: Cost
    """Of its derivative too, and over all the trips of the loops around it."""
    trips: tuple[int | None, ...]
    """Of each loop between it and its caller."""
    children: list["ModuleRow"] = field(default_factory=list)


def all_of(rows: Iterable[ModuleRow]) -> Iterator[ModuleRow]:
    """Each before its children."""
    pending = list(rows)[::-1]
    while pending:
        row = pending.pop()
        yield row
        pending += reversed(row.children)


def module_rows(program: Program) -> list[ModuleRow]:
    """The outermost ones. A dump records no calls, and has none."""
    return _Table(program).rows_in(program.modules.root) if program.has_modules else []


class _Table:
    def __init__(self, program: Program) -> None:
        graph = program.graph
        self._weights, self._tree, self._costs = graph.weights, graph.modules, program.overlay(Costs)
        self._results = self._find_results([op for op in graph.ops if op.phase != BACKWARD], graph)

    def rows_in(self, caller: ModuleCall) -> list[ModuleRow]:
        return [self._row(call) for call in self._tree.calls_in(caller)]

    def _row(self, call: ModuleCall) -> ModuleRow:
        assert call.layer
        tree, ops = self._tree, self._tree.ops_in(call)
        return ModuleRow(
            call.layer.name,
            call.kind,
            tree.path(call),
            _types_in_order(self._results.get(call, {})),
            self._weights.count(ops),
            self._costs.over(member for op in (*ops, *tree.derived_from(call)) for member in op.own_members()),
            tuple(loop.trips for loop in tree.loops_around(call)),
            self.rows_in(call),
        )

    def _find_results(self, ops: Sequence[Op], flow: Flow) -> dict[ModuleCall, dict[Wire, None]]:
        """What a call returns is what is read outside it. The backward pass also reads what it did not return."""
        read = {source for op in flow.ops for source in op.sources}
        unread = [op for op in ops if op not in read and op.kind not in (INPUT, PORT)]
        results: dict[ModuleCall, dict[Wire, None]] = {}
        stored = self._stored_state()
        for op in sorted(primal_ops(ops, unread), key=lambda op: op.index):
            for _, value, _ in op.uses:
                if type(value) is Wire and value.source.kind != INPUT and value.source.phase != BACKWARD:
                    for call in self._tree.call_of[value.source].upwards():
                        if call.holds(self._tree.call_of[op]):
                            break
                        if op in stored and (stored[op] or not call.is_function):
                            continue
                        # Equal constants and masks may be made once, in whichever call came first.
                        if value.source in self._weights.from_data or call not in self._tree.working:
                            results.setdefault(call, {})[value] = None
        for op in reversed(unread):
            if not op.node or len(op.node.results) != 1:
                continue
            for call in self._tree.call_of[op].upwards():
                if op in self._weights.from_data or call not in self._tree.working:
                    results.setdefault(call, {Wire(op, op.type): None})
        return results

    def _stored_state(self) -> dict[Op, bool]:
        """The outputs that are a module's new state, which it stores and does not return. True if written in place."""
        in_place = {f"result.{op.label}" for op in self._weights.roles}
        return {op: op.label in in_place for op in self._weights.inputs.new_state}


def _types_in_order(results: Collection[Wire]) -> list[str]:
    """Nothing records a tuple's order. Its first element is most often the first to be read."""
    turns = {source: turn for turn, source in enumerate(dict.fromkeys(wire.source for wire in results))}
    return [wire.type for wire in sorted(results, key=lambda wire: (turns[wire.source], wire.result))]
