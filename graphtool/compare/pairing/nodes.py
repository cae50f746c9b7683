"""Carry the pairing of vertices back to the nodes as they are written.

Calls, tuples and constants are no vertices. A call goes with the ops in it, and any other node with its reader:

    jit { sin }      jit { sin, neg }       the two calls are partners, since the two sines are
    mul(x, const)    mul(x, const)          and so are the constants, since the products are
"""

from collections import Counter, deque
from collections.abc import Hashable, Iterator, Sequence

from graphtool.compare.pairing.matching import by_key
from graphtool.compare.pairing.ops import Pairing
from graphtool.compare.pairing.sides import Vertex
from graphtool.ir import Call, Literal, Operand
from graphtool.ir.dialects.attributes import called_function
from graphtool.program.flow import OUTPUT, PORT
from graphtool.program.invocations import Instance, Invocation

_Key = tuple[Invocation, str]


def key_of(instance: Instance) -> _Key:
    """Quicker to hash than the whole node."""
    return instance.invocation, instance.node.name


def maker_of(invocation: Invocation, value: str) -> Instance:
    return Instance(invocation, invocation.wiring.nodes[invocation.wiring.makers[value][0]])


class NodePairs:
    def __init__(self, pairing: Pairing) -> None:
        self._old, self._new = pairing.old, pairing.new
        self.invocations: dict[Invocation, Invocation] = {self._new.graph.start: self._old.graph.start}
        """From new to old."""
        self.vertices: dict[_Key, Vertex] = {}
        self._closed: dict[_Key, Sequence[Call]] = {}
        self._partners: dict[_Key, Instance] = {}
        self._holders: set[_Key] = set()
        # Pairs whose operands are yet to be followed, and guesses that wait until nothing surer is left.
        self._fresh: deque[tuple[Instance, Instance]] = deque()
        self._unlike: deque[tuple[Instance, Instance]] = deque()
        self._unswept = deque(self.invocations)
        for side in (self._old, self._new):
            self.vertices |= {key_of(each.op.instance): each for each in side.vertices if _has_node(each)}
            self._closed |= {key_of(op.instance): op.closed for op in side.graph.ops if op.closed}
        pairs = [(each.partner, each) for each in self._new.vertices if each.partner]
        pairs += [(old, new) for new, old in pairing.replaced.items()]
        for old, new in pairs:
            if _has_node(new) and _has_node(old):
                self._pair(old.op.instance, new.op.instance)
        self._pair_calls(Counter((old.op.instance.invocation, new.op.instance.invocation) for old, new in pairs))
        self._pair_the_rest()

    def partner(self, instance: Instance) -> Instance | None:
        return self._partners.get(key_of(instance))

    def closed_calls(self, instance: Instance) -> Sequence[Call]:
        """Those that are not inlined, such as a reducer."""
        return self._closed.get(key_of(instance), ())

    def walk(self, invocation: Invocation) -> Iterator[Instance]:
        """Each node in each inlined call, but for the inside of a call that came or went as a whole."""
        for node in invocation.computation.nodes:
            yield (instance := Instance(invocation, node))
            if node.calls and (self.partner(instance) or self.is_wrapper(instance)):
                for callee in self._callees(instance):
                    yield from self.walk(callee)

    def is_wrapper(self, instance: Instance) -> bool:
        """Whether it is a call that only one side makes, around ops that both have."""
        return key_of(instance) in self._holders and not self.partner(instance)

    def _callees(self, instance: Instance) -> list[Invocation]:
        invocation, node = instance
        return [invocation.enter(node, call) for call in node.calls if call not in self.closed_calls(instance)]

    def _pair(self, old: Instance, new: Instance) -> None:
        self._partners[key_of(old)], self._partners[key_of(new)] = new, old
        self._fresh.append((old, new))
        if new.node.calls:
            callees = dict(zip(self._callees(new), self._callees(old), strict=False))
            self.invocations |= callees
            self._unswept += callees

    def _are_free(self, old: Instance, new: Instance) -> bool:
        keys = key_of(old), key_of(new)
        return not any(key in self._partners or key in self.vertices for key in keys)

    def _pair_calls(self, shared: Counter[tuple[Invocation, Invocation]]) -> None:
        """The two calls that share most ops go first."""
        votes: Counter[tuple[_Key, _Key]] = Counter()
        calls: dict[_Key, Instance] = {}
        for (old, new), times in shared.items():
            calls |= {key_of(each): each for each in (*old.callers(), *new.callers())}
            for one, other in _aligned_callers(old, new):
                votes[key_of(one), key_of(other)] += times
        self._holders.update(calls)
        for (old_key, new_key), _ in votes.most_common():
            if self._are_free(calls[old_key], calls[new_key]):
                self._pair(calls[old_key], calls[new_key])

    def _pair_the_rest(self) -> None:
        while self._fresh or self._unlike or self._unswept:
            if self._fresh:
                old, new = self._fresh.popleft()
                self._follow(old.invocation, old.node.operands, new.invocation, new.node.operands)
            elif not self._unlike:
                self._sweep(self._unswept.popleft())
            elif self._are_free(*(guess := self._unlike.popleft())):
                self._pair(*guess)

    def _follow(self, old: Invocation, before: Sequence[Operand], new: Invocation, after: Sequence[Operand]) -> None:
        if len(before) != len(after):
            return
        for was, now in zip(before, after, strict=True):
            if isinstance(was, Literal) or isinstance(now, Literal):
                continue
            one, other = maker_of(old, was), maker_of(new, now)
            if one.node.op == other.node.op and self._are_free(one, other):
                if self._old_label(one) == self._new_label(other):
                    self._pair(one, other)
                else:
                    self._unlike.append((one, other))

    def _sweep(self, new: Invocation) -> None:
        """For the nodes that no pair reads."""
        old = self.invocations[new]
        self._follow(old, old.computation.outputs, new, new.computation.outputs)
        for ones, others in by_key(self._left_in(old), self._left_in(new), self._old_label, self._new_label):
            for one, other in zip(ones, others, strict=False):
                self._pair(one, other)

    def _left_in(self, invocation: Invocation) -> list[Instance]:
        instances = (Instance(invocation, node) for node in invocation.wiring.nodes)
        return [each for each in instances if self._are_free(each, each)]

    def _old_label(self, instance: Instance) -> Hashable:
        return self._old.canonical.reading(instance.node)[0]

    def _new_label(self, instance: Instance) -> Hashable:
        return self._new.canonical.reading(instance.node)[0]


def _has_node(vertex: Vertex) -> bool:
    """An input has its parameter."""
    return vertex.op.kind not in (OUTPUT, PORT)


def _aligned_callers(old: Invocation, new: Invocation) -> Iterator[tuple[Instance, Instance]]:
    """Outwards. Where one lies deeper, its callers are passed over until one calls the same function."""
    while (one := old.caller) and (other := new.caller):
        is_same_function = called_function(one.node) == called_function(other.node)
        if one.node.op == other.node.op and (old.depth == new.depth or is_same_function):
            yield one, other
            old, new = one.invocation, other.invocation
        elif old.depth > new.depth:
            old = one.invocation
        else:
            new = other.invocation
