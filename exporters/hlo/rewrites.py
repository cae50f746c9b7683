"""Give an op that XLA made, and left with no metadata, the origin of the op that it was rewritten from.

    lowered     tanh → cumsum's reduce-window → sin
    compiled    tanh → ? reduce-window → ? slice → ? reduce-window → ? add → sin

The first reduce-window has left no op with its record, and it lies between the same two ops as those that have
none. So they are what became of it. An op that fits several, which differ in their line or module, keeps no record.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from graphtool.exporters.normalize.control_flow import describe_control_flow
from graphtool.exporters.op_names import read_op_name
from graphtool.ir import Module, Node, Origin, lookup
from graphtool.ir.calls import callees_first
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import is_plain_reduction, kind_of, only_rearranges
from graphtool.ir.types import size_of
from graphtool.program.flow import INPUT, OUTPUT, Flow, Op
from graphtool.program.inline import inline
from graphtool.program.program import Program
from graphtool.support.reachability import components, reachable

# An op with more neighbours than this is not placed by them.
_MAX_NEIGHBOURS = 64
_TOO_MANY: frozenset[Hashable] = frozenset({"too many"})
_RESULT = "result"
_RUNS_ITS_OPS = ("fusion", "call", "body", "condition", "branch", "async")

_Records = frozenset[Hashable]
_Place = tuple[str, str]


class _Between(NamedTuple):
    """The records of the nearest ops on each side that XLA has kept."""

    before: _Records
    after: _Records


def has_unrecorded_work(compiled: Module) -> bool:
    """Whether an op that computes has no record, in a module whose other ops have."""

    def callees(name: str) -> list[str]:
        nodes = compiled.computations[name].nodes
        return [call.computation for node in nodes for call in node.calls if call.role in _RUNS_ITS_OPS]

    nodes = [node for name in reachable([compiled.entry], callees) for node in compiled.computations[name].nodes]
    return any(node.origin.stack for node in nodes) and any(not node.origin.stack and _computes(node) for node in nodes)


def with_origins_of_rewrites(compiled: Module, lowered: Module) -> Module:
    """Both are as they were parsed, so that their layers have the numbers of one trace."""
    matcher = _Matcher(compiled, lowered)
    origins = {_place(op): _origin_once_inlined(ancestor) for op, ancestor in matcher.ancestors().items()}
    computations = dict(compiled.computations)
    for computation in callees_first(compiled):
        nodes = []
        for node in computation.nodes:
            origin = origins.get((computation.name, node.name))
            if node.calls and not origin and not node.origin.stack:
                origin = _origin_of_caller(node, compiled, origins)
            if origin:
                origins[computation.name, node.name] = origin
            nodes.append(node.with_origin(origin) if origin else node)
        computations[computation.name] = computation._replace(nodes=tuple(nodes))
    return compiled._replace(computations=computations)


def _origin_of_caller(node: Node, module: Module, origins: dict[_Place, Origin]) -> Origin | None:
    """A fusion or a loop that holds the parts of one op, and nothing else, is that op's too."""
    inside = set()
    for call in node.calls:
        for each in module.computations[call.computation].nodes:
            if (origin := origins.get((call.computation, each.name))) or _computes(each):
                inside.add(origin)
    return inside.pop() if len(inside) == 1 else None


class _Matcher:
    def __init__(self, compiled: Module, lowered: Module) -> None:
        self._compiled, self._lowered = _flow_of(compiled), _flow_of(lowered)
        ops = (*self._compiled.ops, *self._lowered.ops)
        self._records = {op: record for op in ops if (record := _record_of(op)) is not None}
        self._families = {op: _family(op) for op in ops if op.node and _computes(op.node)}
        kept, written = (Counter(map(self._identity, flow.ops)) for flow in (self._compiled, self._lowered))
        computing = [op for op in self._lowered.ops if op in self._families]
        self._lost = {op for op in computing if not kept[self._identity(op)]}
        self._perhaps_lost = {op for op in computing if kept[self._identity(op)] < written[self._identity(op)]}
        """Ops may share a record, as the two derivatives of a convolution do, and XLA may keep only one of them."""
        self._between = self._neighbours(self._compiled) | self._neighbours(self._lowered)
        self._read_by: dict[Hashable, list[Op]] = {}
        for op in self._lowered.ops:
            if op.node and op in self._records:
                for record in {self._records[op], *self._between[op].after}:
                    self._read_by.setdefault(record, []).append(op)

    def _identity(self, op: Op) -> Hashable:
        return self._records.get(op), self._families.get(op)

    def ancestors(self) -> dict[Op, Op]:
        users = self._compiled.users
        unrecorded = [op for op in self._compiled.ops if _is_unrecorded(op)]
        found: dict[Op, Op] = {}
        for group in components(unrecorded, lambda op: (*op.sources, *users[op])):
            if any(op in self._families for op in group):
                found |= self._of_group(group)
        return found

    def _of_group(self, group: list[Op]) -> dict[Op, Op]:
        """Its compound ops are placed first. The others go with those that they read, or else that read them."""
        compound = {op: self._of_its_family(op) for op in group if op in self._families and _is_compound(op)}
        before = _nearest_among(compound, group, lambda op: op.sources)
        after = _nearest_among(compound, group[::-1], self._compiled.users.__getitem__)
        found = {}
        for op in group:
            if op.node and (ancestor := compound.get(op) or self._of_a_part(op, before[op] or after[op])):
                found[op] = ancestor
        return found

    def _of_its_family(self, op: Op) -> Op | None:
        """One that is still there may have had a part split off, as a reduction of a long row has."""
        alike = [each for each in self._fitting(op) if self._families[each] == self._families[op]]
        lost = [each for each in alike if each in self._perhaps_lost]
        split = [each for each in alike if self._between[op].after == {self._records[each]}]
        return self._only(op, lost or split)

    def _of_a_part(self, op: Op, around: set[Op | None]) -> Op | None:
        """`around` are the ancestors of the compound ops next to it. Only such an op is expanded into other kinds."""
        lost = [each for each in self._fitting(op) if each in self._lost]
        if None not in around and around:
            return self._only(op, [each for each in lost if each in around], may_narrow=False)
        expanded = [each for each in lost if _is_compound(each)]
        remade = [each for each in lost if self._families[each] == self._families.get(op)]
        return self._only(op, expanded + remade, may_narrow=False)

    def _fitting(self, op: Op) -> list[Op]:
        """The lowered ops that lie between the same ops."""
        before, after = self._between[op]
        if not after or _TOO_MANY in (before, after):
            return []
        fitting = []
        for each in min((self._read_by.get(record, []) for record in after), key=len):
            own, around = {self._records[each]}, self._between[each]
            if before - own <= around.before and after - own <= around.after:
                fitting.append(each)
        return fitting

    def _only(self, op: Op, choices: list[Op], may_narrow: bool = True) -> Op | None:
        """Of a chain of products, it is the one that reads the same values, or else the one of its size."""
        tests: list[Callable[[Op], bool]] = [lambda each: True]
        if may_narrow and op.kind == Kind.CONTRACTION:
            tests.append(lambda each: self._kept_before(each) == self._between[op].before)
            tests.append(lambda each: size_of(each.type) == size_of(op.type))
        for test in tests:
            choices = list(filter(test, choices))
            if len({self._records[each] for each in choices}) == 1:
                return choices[0]
        return None

    def _kept_before(self, op: Op) -> _Records:
        return self._between[op].before & self._kept_records

    @cached_property
    def _kept_records(self) -> _Records:
        return frozenset(self._records[op] for op in self._compiled.ops if op in self._records)

    def _neighbours(self, flow: Flow) -> dict[Op, _Between]:
        before = self._nearest(flow.ops, lambda op: op.sources)
        after = self._nearest(flow.ops[::-1], flow.users.__getitem__)
        return {op: _Between(before[op], after[op]) for op in flow.ops}

    def _nearest(self, ops: Sequence[Op], step: Callable[[Op], Iterable[Op]]) -> dict[Op, _Records]:
        """A lost op is passed through. Its record counts as well, since what it became may have that."""
        nearest: dict[Op, _Records] = {}
        for op in ops:
            records: set[Hashable] = set()
            for other in step(op):
                if other in self._records:
                    records.add(self._records[other])
                if other not in self._records or other in self._lost:
                    records |= nearest[other]
            nearest[op] = _TOO_MANY if len(records) > _MAX_NEIGHBOURS or records >= _TOO_MANY else frozenset(records)
        return nearest


def _nearest_among(
    placed: dict[Op, Op | None], group: list[Op], step: Callable[[Op], Iterable[Op]]
) -> dict[Op, set[Op | None]]:
    nearest: dict[Op, set[Op | None]] = {}
    for op in group:
        nearest[op] = {placed[op]} if op in placed else set().union(*(nearest.get(each, ()) for each in step(op)))
    return nearest


def _flow_of(module: Module) -> Flow:
    return inline(Program(describe_control_flow(module)).main, False, True)


def _place(op: Op) -> _Place:
    return op.instance.invocation.computation.name, op.instance.node.name


def _computes(node: Node) -> bool:
    if any(call.role in _RUNS_ITS_OPS for call in node.calls):
        return False
    return not only_rearranges(node) and kind_of(node) not in (Kind.CONSTANT, Kind.COLLECTIVE)


def _is_compound(op: Op) -> bool:
    return op.kind != Kind.ELEMENTWISE


def _is_unrecorded(op: Op) -> bool:
    """A loop's ports count, so that a loop that XLA made is one group with what it reads."""
    if op.node is None:
        return op.kind not in (INPUT, OUTPUT)
    return not op.origin.stack and op.kind not in (Kind.CONSTANT, Kind.COLLECTIVE)


def _family(op: Op) -> Hashable:
    """Equal for ops that XLA makes from one another."""
    node = op.instance.node
    if is_plain_reduction(node):
        return "reduce"
    if node.op != "reduce-window":
        return node.op
    reducer = op.instance.invocation.program.module.computations[node.calls[0].computation]
    return node.op, reducer.nodes[-1].op if reducer.nodes else ""


def _record_of(op: Op) -> Hashable | None:
    """What is equal for an op and for all that XLA has copied its metadata to. None for one that places no other."""
    if op.kind == INPUT:
        return op.instance.invocation.wiring.makers[op.instance.node.name][0]
    if op.kind == OUTPUT:
        return _RESULT
    if not (op.node and _computes(op.node) and (origin := _origin_once_inlined(op)).stack):
        return None
    primitive = lookup(origin.metadata, "op_name").partition(";")[0].rpartition("/")[2]
    lines = frozenset(frame for frame in origin.stack if not frame.library)
    return lines, frozenset(origin.layers), origin.phase, primitive


def _origin_once_inlined(op: Op) -> Origin:
    """As XLA would record it when it inlines the calls around it."""
    origin = op.origin
    for caller in op.instance.invocation.callers():
        outer = caller.node.origin
        if caller.node.op != "call":
            break
        outer_name, name = lookup(outer.metadata, "op_name"), lookup(origin.metadata, "op_name")
        if outer_name and not name.startswith(outer_name):
            name = f"{outer_name}/{name}".rstrip("/")
        layers = tuple(dict.fromkeys((*outer.layers, *origin.layers)))
        origin = Origin(*read_op_name(name), origin.stack + outer.stack, (), (("op_name", name),), layers)
    return origin
