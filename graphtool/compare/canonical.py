"""Number computations so that two get the same number exactly when they are the same graph.

Operands are ordered, so a depth-first walk from the results lists the nodes in an order that depends on neither names
nor the order of independent ops. Effects follow in their own order, and dead ops in the order of their hashes.
"""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from graphtool.compare.aspects import Aspects
from graphtool.ir import CARRY, Call, Computation, Literal, Module, Node, Operand
from graphtool.ir.dialects.annotations import CONTEXT, EXACT
from graphtool.program.program import Program
from graphtool.support import brackets

# JAX passes what a body closes over in the order of first use. A call with only these attributes has none that
# speaks of an operand by position, so that order means nothing.
_POSITION_FREE = frozenset(
    {
        "name",
        "length",
        "reverse",
        "unroll",
        "num_consts",
        "num_carry",
        "ft_in",
        "ft_out",
        "cond_nconsts",
        "body_nconsts",
    }
    | {
        "differentiated",
        "policy",
        "inline",
        "keep_unused",
        "kind",
        "branches_platforms",
        "mesh",
        "ctx_mesh",
        "newly_manual_axes",
    }
)
_REPEATED = re.compile(r"\(.*,\)\*\d+")


class CanonicalForm(NamedTuple):
    number: int
    nodes: list[Node]
    parameters: list[int]
    """Positions, in canonical order."""
    unread: frozenset[int]
    """The free parameters that nothing reads, which have no order among themselves."""


class ValueNumbering:
    """Shared by the two modules, so that their numbers can be compared."""

    def __init__(self, aspects: Aspects) -> None:
        self.aspects = aspects
        self._numbers: dict[Hashable, int] = {}

    def number(self, key: Hashable) -> int:
        return self._numbers.setdefault(key, len(self._numbers))

    def label(self, node: Node) -> int:
        """Of all that the node is, but for what it reads and calls."""
        aspects = self.aspects
        results = tuple(map(aspects.value, node.results))
        return self.number(
            (node.op, aspects.settings(node) if node.attributes or node.calls or node.effects else (), results)
        )


def has_free_order(node: Node) -> bool:
    is_bound = all(call.role in ("call", "fusion", "body", "condition", "branch") for call in node.calls)
    return is_bound and all(
        key.removesuffix(EXACT) in _POSITION_FREE or key.startswith(("out_", CONTEXT)) or _is_uniform(value)
        for key, value in node.attributes
    )


@lru_cache(maxsize=1024)
def _is_uniform(value: str) -> bool:
    """`False`, `(P(), P())` and `(P(),)*9` say the same of every operand."""
    if value in ("True", "False") or _REPEATED.fullmatch(value):
        return True
    try:
        return value.startswith("(") and value.endswith(")") and len(set(brackets.split(value[1:-1])) - {""}) == 1
    except brackets.BracketError:
        return False


class Canonical:
    def __init__(self, module: Module, numbering: ValueNumbering) -> None:
        self.module = module
        self.program = Program(module)
        self.numbering = numbering
        self._forms: dict[tuple[str, frozenset[int]], CanonicalForm] = {}
        self._labels: dict[int, int] = {}
        self.has_effect = self.program.liveness.has_effect

    def label(self, node: Node) -> int:
        label = self._labels.get(id(node))
        if label is None:
            label = self._labels[id(node)] = self.numbering.label(node)
        return label

    def uncalled(self) -> list[Computation]:
        return [self.module.computations[name] for name in self.program.uncalled]

    def whole(self) -> Hashable:
        others = sorted(self.form(each.name).number for each in self.uncalled())
        attributes = self.numbering.aspects.of_module(self.module)
        return attributes, self.form(self.module.entry).number, tuple(others)

    def form(self, name: str, free: frozenset[int] = frozenset()) -> CanonicalForm:
        """The parameters at the `free` positions are taken in the order in which the walk meets them."""
        if (name, free) not in self._forms:
            self._forms[name, free] = _PostOrder(self, self.module.computations[name], free).form()
        return self._forms[name, free]

    def callee(self, node: Node, call: Call) -> CanonicalForm:
        skipped = len(self.module.computations[call.computation].parameters) - len(call.bindings)
        free = (skipped + i for i, binding in enumerate(call.bindings) if binding.mode != CARRY)
        return self.form(call.computation, frozenset(free if call.bindings and has_free_order(node) else ()))

    def reading(self, node: Node) -> tuple[int, Sequence[Operand]]:
        """A number for the node with all that it calls, and its operands in the order that its callees take them."""
        if not node.calls:
            return self.label(node), node.operands
        bound = {binding.operand for call in node.calls for binding in call.bindings}
        positions = [position for position in range(len(node.operands)) if position not in bound]
        calls, unread = [], []
        for call in node.calls:
            form = self.callee(node, call)
            skipped = len(form.parameters) - len(call.bindings)
            bindings = [call.bindings[position - skipped] for position in form.parameters if position >= skipped]
            idle = {call.bindings[position - skipped].operand for position in form.unread}
            positions += [binding.operand for binding in bindings if binding.operand not in idle]
            unread += [binding.operand for binding in bindings if binding.operand in idle]
            calls.append((call.role, call.case, form.number, *(binding.mode for binding in bindings)))
        # A branch is also given what only another branch reads.
        positions += sorted(set(unread) - set(positions))
        return self.numbering.number((self.label(node), *calls)), [node.operands[position] for position in positions]


class _PostOrder:
    def __init__(self, canonical: Canonical, computation: Computation, free: frozenset[int]) -> None:
        self.canonical = canonical
        self.computation = computation
        self.free = {computation.parameters[position].name: position for position in sorted(free)}
        self.order = [position for position in range(len(computation.parameters)) if position not in free]
        # Each value's or node's place in the canonical order.
        self.places: dict[str, Hashable] = {computation.parameters[each].name: -1 - each for each in self.order}
        self.maker = canonical.program.wiring(computation.name).maker
        self.readings = {node.name: canonical.reading(node) for node in computation.nodes}
        self.nodes: list[Node] = []
        self.lines: list[Hashable] = []
        self.done: dict[str, int] = {}

    def form(self) -> CanonicalForm:
        computation, aspects = self.computation, self.canonical.numbering.aspects
        for output in computation.outputs:
            if maker := isinstance(output, str) and self.maker(output):
                self.visit(maker)
        outputs = tuple(map(self.place, computation.outputs))
        effects = [node for node in computation.nodes if self.canonical.has_effect(node)]
        for node in effects:
            self.visit(node)
        if len(self.nodes) < len(computation.nodes):
            for node in self.dead_in_order():
                self.visit(node)
        unread = frozenset(position for name, position in self.free.items() if name not in self.places)
        for name in sorted(self.free, key=lambda name: aspects.value(computation.parameters[self.free[name]])):
            self.place(name)
        parameters = tuple(aspects.value(computation.parameters[position]) for position in self.order)
        after = sorted(
            (self.done[node.name], self.done.get(name, self.places.get(name)))
            for node in self.nodes
            for name in node.after
        )
        effect_order = tuple(self.done[node.name] for node in effects)
        key = (
            parameters,
            tuple(self.lines),
            outputs,
            effect_order,
            tuple(after),
            aspects.attributes(computation.attributes),
        )
        return CanonicalForm(self.canonical.numbering.number(key), self.nodes, self.order, unread)

    def place(self, operand: Operand) -> Hashable:
        if isinstance(operand, Literal):
            return self.canonical.numbering.aspects.literal(operand)
        if operand not in self.places:
            self.places[operand] = -1 - len(self.computation.parameters) - len(self.order)
            self.order.append(self.free[operand])
        return self.places[operand]

    def visit(self, root: Node) -> None:
        if root.name in self.done:
            return
        path = [(root, iter(self.readings[root.name][1]))]
        while path:
            node, unread = path[-1]
            for operand in unread:
                if operand not in self.places and isinstance(operand, str) and (maker := self.maker(operand)):
                    path.append((maker, iter(self.readings[maker.name][1])))
                    break
            else:
                path.pop()
                number, operands = self.readings[node.name]
                self.done[node.name] = place = len(self.nodes)
                self.nodes.append(node)
                self.lines.append((number, *map(self.place, operands)))
                for position, result in enumerate(node.results):
                    self.places[result.name] = (place, position) if position else place

    def dead_in_order(self) -> list[Node]:
        """The dead ops that nothing reads. Those with equal hashes are interchangeable."""
        dead = [node for node in self.computation.nodes if node.name not in self.done]
        number, literal = self.canonical.numbering.number, self.canonical.numbering.aspects.literal
        users: dict[Operand, Counter[Hashable]] = {}
        for node in dead:
            for port, operand in enumerate(self.readings[node.name][1]):
                users.setdefault(operand, Counter())[self.readings[node.name][0], port] += 1
        # Twins differ in what must follow them, too.
        followers: dict[str, Counter[Hashable]] = {}
        for node in self.computation.nodes:
            for name in node.after:
                followers.setdefault(name, Counter())[self.done.get(node.name), self.readings[node.name][0]] += 1
        hashes: dict[Operand, Hashable] = {}
        of_nodes: dict[str, Hashable] = dict(self.done)
        ends = []
        for node in dead:
            label, operands = self.readings[node.name]
            read = [
                literal(each) if isinstance(each, Literal) else self.places.get(each, hashes.get(each))
                for each in operands
            ]
            readers = [frozenset(users.get(result.name, {}).items()) for result in node.results]
            order = frozenset(map(of_nodes.get, node.after)), frozenset(followers.get(node.name, {}).items())
            own = number((label, *read, *readers, order))
            of_nodes[node.name] = "dead", own
            hashes |= {result.name: ("dead", own, position) for position, result in enumerate(node.results)}
            if not any(readers):
                ends.append((own, node))
        return [node for _, node in sorted(ends, key=lambda end: end[0])]
