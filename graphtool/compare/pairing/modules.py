"""Which call in one side's tree of modules is which call in the other's. Loops and conditionals are passed over."""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import cache

from graphtool.compare.pairing.matching import by_key
from graphtool.compare.pairing.sides import Provenance, Side, Vertex
from graphtool.ir import Layer, LayerForm
from graphtool.program.graph import InlinedGraph
from graphtool.program.module_calls import ModuleCall
from graphtool.program.phases import BACKWARD, UPDATE

_NUMBER = re.compile(r"\d+")
_PROGRAM = Layer("", "", LayerForm.FUNCTION)

_Key = Callable[[ModuleCall], Hashable]


def unnumbered(text: str) -> str:
    return _NUMBER.sub("", text)


def layer_of(call: ModuleCall) -> Layer:
    return call.layer or _PROGRAM


def is_function(call: ModuleCall) -> bool:
    """The program counts as one."""
    return layer_of(call).form == LayerForm.FUNCTION


def family_of(call: ModuleCall) -> Hashable:
    """What the layers of one list share."""
    return unnumbered(layer_of(call).name), call.kind


def upwards(call: ModuleCall) -> Iterator[ModuleCall]:
    return (each for each in call.upwards() if not each.control)


def caller_of(call: ModuleCall) -> ModuleCall | None:
    return next(upwards(call.parent)) if call.parent else None


class ModulePairs:
    """A side table on the calls of both trees."""

    def __init__(self, old: Side, new: Side) -> None:
        self.partners: dict[ModuleCall, ModuleCall] = {}
        self.weights = cache(self._weights)
        self._content, self._rough_content = cache(self._hash_of_ops), cache(self._hash_of_names)
        self._graphs: dict[ModuleCall, InlinedGraph] = {}
        self._ops: dict[ModuleCall, list[Vertex]] = {}
        for side in (old, new):
            tree = side.graph.modules
            self._graphs |= dict.fromkeys([tree.root, *tree.walk()], side.graph)
            for each in side.vertices:
                if each.op.node and each.op.phase not in (BACKWARD, UPDATE):
                    self._ops.setdefault(each.call, []).append(each)
        self._pair(old.graph.modules.root, new.graph.modules.root)

    def children(self, call: ModuleCall) -> list[ModuleCall]:
        return self._graphs[call].modules.calls_in(call)

    def walk(self, call: ModuleCall) -> list[ModuleCall]:
        """It, and every call below it."""
        return [call, *self._graphs[call].modules.walk(call)]

    def path(self, call: ModuleCall) -> str:
        return self._graphs[call].modules.path(call)

    def _weights(self, call: ModuleCall) -> list[str]:
        graph = self._graphs[call]
        return graph.weights.names(graph.modules.ops_in(call)) if call.layer else []

    def _hash_of_ops(self, call: ModuleCall) -> int:
        ops = sorted(hash((each.label, *(use.value.type for use in each.op.uses))) for each in self._ops.get(call, ()))
        return hash((*ops, *map(self._content, self.children(call))))

    def _hash_of_names(self, call: ModuleCall) -> int:
        """Blind to types, to settings, and to what is only saved for the backward pass."""
        names = sorted(each.name for each in self._ops.get(call, ()) if each.provenance == Provenance.OWN)
        return hash((*names, *map(self._rough_content, self.children(call))))

    def _label(self, call: ModuleCall) -> Hashable:
        """A call that has no name is known by its weights."""
        layer = layer_of(call)
        return (layer.name, layer.number) if layer.is_named else (layer.kind, *self.weights(call)[:1])

    def _pair(self, old: ModuleCall, new: ModuleCall) -> None:
        self.partners |= {old: new, new: old}
        ones, others = self.children(old), self.children(new)
        while ones and others:
            self._pair_siblings(ones, others)
            ones, others = self._unpaired(ones), self._unpaired(others)
            if not any(map(self.children, (*ones, *others))):
                break
            # What is left may only wrap calls that the other side makes directly.
            ones, others = self._unwrapped(ones), self._unwrapped(others)

    def _unwrapped(self, calls: list[ModuleCall]) -> list[ModuleCall]:
        return [inner for each in calls for inner in self.children(each) or [each]]

    def _pair_siblings(self, ones: list[ModuleCall], others: list[ModuleCall]) -> None:
        for before, after in by_key(ones, others, family_of, family_of):
            if set(map(self._label, before)) == set(map(self._label, after)):
                self._pair_by(before, after, self._label)
            # With as many as before, a new number is only a new place in a list.
            if len(before) != len(after):
                self._pair_by(before, after, lambda call: (self._label(call), self._content(call)))
                self._pair_by(before, after, self._content)
                self._pair_by(before, after, lambda call: (self._label(call), self._rough_content(call)))
                self._pair_by(before, after, self._rough_content)
                self._pair_by(before, after, self._label)
            self._pair_by(before, after, family_of)
        self._pair_by(ones, others, self._content)
        self._pair_by(ones, others, lambda call: (call.kind, self._rough_content(call)))
        self._pair_by(ones, others, self._name_and_parts)

    def _name_and_parts(self, call: ModuleCall) -> Hashable:
        """For another class under one name. A call with no parts is like no other."""
        parts = frozenset(layer_of(each).name for each in self.children(call))
        return (layer_of(call).name, parts) if parts else call

    def _pair_by(self, ones: list[ModuleCall], others: list[ModuleCall], key: _Key) -> None:
        for before, after in by_key(self._unpaired(ones), self._unpaired(others), key, key):
            for one, other in zip(before, after, strict=False):
                self._pair(one, other)

    def _unpaired(self, calls: list[ModuleCall]) -> list[ModuleCall]:
        return [each for each in calls if each not in self.partners]
